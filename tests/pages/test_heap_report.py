"""The heap report, read as a user reads it: in a narrow window, with a real mouse and keyboard."""

import re
import time

import pytest
from playwright.sync_api import expect

from tests.service import SESSIONS, place_of, service_core
from tests.support import run_json

VIEWS = ["Suspects", "Retained", "Census", "Blocks", "Duplicates"]


def write_report(path, *options, interface="cli", core=None):
    run_json(interface, core or service_core(), " ".join(["heap report -o", f'"{path}"', *options]))
    return path


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    return write_report(tmp_path_factory.mktemp("report") / "heap report.html", "--values")


@pytest.fixture
def page(visit, report):
    return visit(report)


def go_to(page, view):
    page.get_by_role("navigation").get_by_role("button", name=view).click()


def column(page, number):
    return page.locator(f"section:visible tbody tr:not(.opened) td:nth-child({number})").all_inner_texts()


def tab_to(page, text):
    for _ in range(30):
        page.keyboard.press("Tab")
        if page.evaluate(
            "(document.activeElement.labels?.[0] ?? document.activeElement).innerText"
        ).startswith(text):
            return
    raise AssertionError(f"Tab never reaches {text}")


def test_it_opens_on_the_suspect_and_leads_to_its_box(page, report):
    assert report.stat().st_size < 1_000_000
    expect(page.get_by_role("heading", level=1)).to_have_text("Heap of prog")
    written = time.localtime(service_core().path.stat().st_mtime)
    expect(page.get_by_role("banner")).to_contain_text(time.strftime("%Y-%m-%d %H:%M:%S", written))
    suspect = page.get_by_role("article").first
    expect(suspect).to_be_in_viewport()
    for fact in ('"server"', "Main.serve", "Main.Session", place_of("open n")):
        expect(suspect).to_contain_text(fact)

    tab_to(page, "Show what it retains")
    page.keyboard.press("Enter")
    expect(page.get_by_role("tree")).to_be_focused()
    expect(page.get_by_role("treeitem", selected=True)).to_contain_text("Data.Map.Internal.Bin")
    page.go_back()
    expect(page.get_by_role("button", name="Show what it retains").first).to_be_focused()


def test_a_deep_culprit_shows_with_no_zoom_under_its_frame(page):
    go_to(page, "Retained")
    culprit = page.get_by_role("treeitem", name="Main.Session").first
    assert int(culprit.get_attribute("aria-level")) > 12
    expect(culprit).to_be_in_viewport(ratio=0.99)
    expect(page.get_by_role("treeitem", name="frame Main.serve")).to_contain_text("Service.hs:")
    culprit.hover()
    expect(page.locator(".details")).to_contain_text(place_of("open n"))
    expect(page.locator(".details")).to_contain_text(
        re.compile('Held by thread 2 "server".*frame #1 Main.serve')
    )
    assert page.locator(".details").bounding_box()["y"] >= sum(
        page.get_by_role("tree").bounding_box()[key] for key in ("y", "height")
    )
    boxes = page.get_by_role("treeitem").evaluate_all(
        "boxes => boxes.map(box => [box.innerText, box.scrollWidth - box.clientWidth])"
    )
    assert {bool(label) for label, _ in boxes} == {True, False}
    assert all(overflow <= 0 and (len(label) >= 14 or "…" not in label) for label, overflow in boxes if label)


def test_a_census_row_leads_to_its_holders_and_sites_by_keyboard(page):
    tab_to(page, "Census")
    page.keyboard.press("Enter")
    tab_to(page, "Filter")
    page.keyboard.type("session")
    tab_to(page, "Main.Session")
    page.keyboard.press("Enter")
    expect(page.get_by_role("button", name="Main.Session", expanded=True)).to_be_focused()
    assert column(page, 3) == [f"{SESSIONS:,}"]
    assert re.fullmatch(r"\d+\.\d%", column(page, 2)[0])
    expect(page.locator(".opened")).to_contain_text(
        re.compile('100% are held by thread 2 "server".*Main.Store')
    )

    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    expect(page.get_by_label("Group by")).to_have_value("site")
    site = page.get_by_role("button", name=place_of("open n"), expanded=True)
    expect(site).to_be_focused()
    page.go_back()
    expect(page.get_by_label("Group by")).to_have_value("constructor")
    expect(page.get_by_label("Filter")).to_have_value("session")
    expect(page.locator(".opened")).to_contain_text("Allocated at")


def test_tables_keep_their_order_and_say_when_they_are_empty(page):
    go_to(page, "Census")
    for _ in range(2):
        page.get_by_role("button", name="objects").click()
    expect(page.get_by_role("button", name="objects")).to_be_focused()
    page.get_by_label("Filter").fill("Main.")
    counts = [int(text.replace(",", "")) for text in column(page, 3)]
    assert counts == sorted(counts) and counts[0] == 1 and counts[-1] > SESSIONS
    # These would end the script or open a tag, if they were not kept as text.
    assert "Main.:</" in column(page, 4)
    page.get_by_label("Filter").fill("no such thing")
    expect(page.get_by_text("No row matches.")).to_be_visible()
    page.reload()
    expect(page.get_by_label("Filter")).to_have_value("no such thing")
    go_to(page, "Duplicates")
    assert any("</script> a secret" in value for value in column(page, 6))


def test_the_block_map_has_the_colours_of_the_figures_beside_it(page):
    go_to(page, "Blocks")
    table, picture = page.locator("#uses").bounding_box(), page.get_by_role("img").bounding_box()
    assert table["x"] + table["width"] <= picture["x"] and abs(table["y"] - picture["y"]) < 100
    drawn = page.get_by_role("img").evaluate("""map => {
        const { buffer } = map.getContext("2d").getImageData(0, 0, map.width, map.height).data;
        const colours = [...new Set(new Uint32Array(buffer))].filter(Boolean);
        return colours.map(rgb => `rgb(${rgb & 255}, ${rgb >> 8 & 255}, ${rgb >> 16 & 255})`);
    }""")
    legend = page.locator(".swatch").evaluate_all("all => all.map(each => each.style.backgroundColor)")
    assert {"rgb(255, 255, 255)"} >= set(drawn) - set(legend) and len(drawn) > 4
    page.get_by_role("img").focus()
    for _ in range(4):
        page.keyboard.press("ArrowRight")
    expect(page.locator("#map-block")).to_have_text(re.compile(r"0x\w+04000: (?!block descriptors)"))
    for view in VIEWS:
        go_to(page, view)
        assert page.evaluate("document.documentElement.scrollWidth") <= 800, view


@pytest.mark.parametrize("interface", ["gdb", pytest.param("lldb", marks=pytest.mark.slow)])
def test_by_default_the_page_holds_none_of_the_programs_data(tmp_path, interface, report):
    text = write_report(tmp_path / "heap.html", interface=interface).read_text()
    for private in ("a secret", "203.0.113.9"):
        assert private in report.read_text() and private not in text
    assert "Main.Session" in text and "Core written" in text
