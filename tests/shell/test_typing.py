"""What people type, and what a narrow terminal shows."""

from hypothesis import given
from hypothesis import strategies as st

from ghc_common.render.text import Display, render, render_all, table
from tests import crash_cases
from tests.native.program import executable
from tests.support import cli, make_core

words = st.lists(st.text("ab:.-0", min_size=1, max_size=30), min_size=1, max_size=40)


@given(words, st.integers(40, 120), st.integers(0, 4))
def test_wrapping_breaks_only_at_spaces(words, width, indent):
    line = [" " * indent, *((f"{word} ", "location") for word in words)]
    rows = render(line, Display(width=width)).split("\n")
    assert " ".join(rows).split() == words
    assert max(map(len, rows)) <= width
    assert all(row.startswith(" " * (indent + 1)) for row in rows[1:])


def test_files_may_be_given_as_to_gdb():
    core = crash_cases.core("ffi_unsafe_null")
    expected = cli("stack", "-n", 2, "--core", core.path).text
    for files in ([core.path], [core.exe, core.path], [core.path, core.exe]):
        assert cli("stack", *files, "-n", 2).text == expected
    other = make_core(executable(), ["3"], env={"CRASH": "1"})
    assert "function Main.area" in cli("closure", "area", other.path).text


def test_a_diff_says_when_the_builds_differ():
    core, other = (crash_cases.core(name).path for name in ("ffi_unsafe_null", "coerce_apply"))
    assert "another program or build" in cli("heap", "diff", other, core).text
    assert "another program or build" not in cli("heap", "diff", core, core).text


def test_mistakes_get_the_next_step():
    core = crash_cases.core("ffi_unsafe_null").path
    for arguments, advice in [
        (["heap", "--core", core], "leaks, census"),
        (["uninstall"], "setup --uninstall"),
        (["closure", "Main.mainn", core], "did you mean Main.main?"),
        (["stack", "--thread", 99, core], "`ghc-inspect threads`"),
    ]:
        assert advice in cli(*arguments).error


def test_a_terminal_gets_a_tree_whose_names_wrap_and_stay_text():
    rows = [["3 MB", "Shop [a] :cat: \x1b"], ["2 MB", "Order " * 20], ["1 MB", "Item"]]
    lines = list(table(["size", "what"], rows, right=[0], depths=[0, 1, 1]))
    assert list(render_all(lines, Display()))[:2] == ["size  what", "3 MB  Shop [a] :cat: \\x1b"]
    _, _, *shown = "\n".join(render_all(lines, Display(width=80))).split("\n")
    assert [row[:15] for row in shown] == [
        "3 MB  Shop [a] ",
        "2 MB  ├── Order",
        "      Order Ord",
        "1 MB  └── Item",
    ]
    assert shown[0].endswith(":cat: \\x1b")
