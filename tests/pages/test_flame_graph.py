"""The flame graph, with a real mouse and keyboard."""

import pytest
from playwright.sync_api import expect

from ghc_common.render.pages.flame_graph import FlameFrame, flame_graph_page

HOSTILE = "</script><img src=x onerror=alert(1)>"
STACKS = {
    "Main.main Main.serve Codec.parse": 600,
    "Main.main Main.serve Codec.render": 290,
    "Main.main Main.serve": 100,
    "Main.main Main.report Codec.render Codec.escape": 9,
    "Main.main hostile": 1,
}


def write(path, stacks):
    def frame(name):
        return FlameFrame(HOSTILE if name == "hostile" else name, "src/Main.hs:7", name.partition(".")[0])

    weighed = [([*map(frame, names.split())], weight) for names, weight in stacks.items()]
    path.write_text(flame_graph_page(f"Profile of {HOSTILE}", ["A note"], weighed, "samples"))
    return path


@pytest.fixture
def page(visit, tmp_path):
    return visit(write(tmp_path / "flames.html", STACKS))


def box(page, name):
    return page.get_by_role("treeitem", name=name).first


def share_of_width(page, name):
    return box(page, name).bounding_box()["width"] / box(page, "all").bounding_box()["width"]


def test_widths_are_weights_and_a_click_zooms_until_back(page):
    expect(page.get_by_role("heading")).to_have_text(f"Profile of {HOSTILE}")
    assert share_of_width(page, "Codec.parse") == pytest.approx(0.6, abs=0.01)
    assert box(page, "Codec.parse").bounding_box()["y"] < box(page, "Main.main").bounding_box()["y"]
    expect(box(page, "Main.report")).to_have_text("")
    box(page, "Main.report").click()
    expect(box(page, "Codec.escape")).to_have_text("Codec.escape  9 samples  src/Main.hs:7")
    expect(box(page, "Codec.parse")).to_have_count(0)
    page.go_back()
    assert share_of_width(page, "Codec.parse") == pytest.approx(0.6, abs=0.01)


def test_the_keyboard_searches_moves_and_zooms(page):
    selected = page.get_by_role("treeitem", selected=True)
    page.keyboard.press("Tab")
    page.keyboard.type("RENDER")
    expect(page.get_by_role("status")).to_have_text("2 found: 299 samples, 29.9%")
    for key in ("Tab", "Tab", "n", "n", "ArrowUp"):
        page.keyboard.press(key)
    expect(selected).to_contain_text("Codec.escape")
    for key in ("Home", "ArrowUp", "ArrowUp", "ArrowUp", "ArrowRight", "Enter"):
        page.keyboard.press(key)
    expect(page.locator("#flames .details")).to_contain_text(
        "Codec.render src/Main.hs:7 · 290 samples, 29.0%"
    )
    assert share_of_width(page, "Codec.render") == 1
    page.keyboard.press("Escape")
    assert share_of_width(page, "Codec.render") == pytest.approx(290 / 990, abs=0.01)
    expect(page.get_by_role("tree")).to_be_focused()

    page.keyboard.press("/")
    page.keyboard.press("Control+a")
    page.keyboard.type("<img")
    page.keyboard.press("Enter")
    expect(selected).to_contain_text(HOSTILE)
    page.go_back()
    page.go_back()
    expect(page.get_by_role("searchbox")).to_have_value("RENDER")
    expect(page.get_by_role("status")).to_contain_text("2 found")


def test_callers(page):
    box(page, "Codec.render").click()
    expect(page.locator("#flames .details")).to_contain_text("Called by Main.serve 97.0%, Main.report 3.0%.")
    page.get_by_role("combobox").select_option("callers")
    assert box(page, "Codec.parse").bounding_box()["y"] < box(page, "Main.main").bounding_box()["y"]
    assert share_of_width(page, "Codec.render") == pytest.approx(0.29, abs=0.01)
    page.go_back()
    expect(page.get_by_role("tree")).to_have_accessible_name("Flame graph")


@pytest.mark.slow
def test_a_huge_or_empty_profile_still_draws(visit, tmp_path):
    stacks = {" ".join(["Main.loop"] * 5000): 50_000, **{f"Main.f{n}": 1 for n in range(21_000)}}
    page = visit(write(tmp_path / "huge.html", stacks))
    expect(page.locator("#notes")).to_contain_text("The lightest 2,001 boxes")
    expect(box(page, "all")).to_be_in_viewport()
    expect(box(visit(write(tmp_path / "empty.html", {})), "all")).to_have_text("all  0 samples")
