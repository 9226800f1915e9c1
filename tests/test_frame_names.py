"""Frames carry the names in the program's source, whatever GHC has inlined or floated."""

import re
from array import array

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ghc_common.binary import written_names
from ghc_common.binary.closure_types import ClosureType
from ghc_common.binary.code_name import Author, Name
from ghc_common.stacks.annotations import annotation_at
from ghc_common.stacks.folding import USERS, FrameRole, fold_plumbing
from tests.support import REPO, build, ipe_flags, make_core, run_json, session
from tests.synthetic import Process

FOLDER = REPO / "tests/programs/names"
CALLS = ["open", "settle", "total", "audit", "repeated", "main"]


def crashed(*flags, ghc="9.10.3"):
    return make_core(build(FOLDER, ghc, ["-O", *flags]))


def returns(core):
    frames = run_json("cli", core, "stack --no-fold")["frames"]
    return [frame for frame in frames if frame["kind"] in ("running", "return")]


def lines_of(function):
    lines = (FOLDER / "Main.hs").read_text().splitlines()
    first = next(number for number, line in enumerate(lines, 1) if line.startswith(f"{function} ::"))
    return range(first, first + [*lines[first:], ""].index("") + 1)


@pytest.mark.parametrize("ghc", ["9.10.3", pytest.param("9.6.6", marks=pytest.mark.slow)])
def test_frames_are_named_for_the_enclosing_top_level_binding(ghc):
    frames = returns(crashed(*ipe_flags(ghc), ghc=ghc))
    by_name = {frame["name"]: frame for frame in frames}
    assert [*by_name] == [name for name in by_name if name in CALLS]
    assert [name for name in by_name if name != "main"] == CALLS[:-1]
    for frame in frames:
        home = "twice" if frame.get("inlined") == "twice" else frame["name"]
        assert int(frame["location"].split(":")[1]) in lines_of(home), frame
    assert by_name["settle"]["description"] == "Main.settle (inlined balance)"
    assert by_name["audit"]["description"] == "Main.audit (inlined twice)"
    assert by_name["repeated"]["description"] == "Main.repeated (local go)"
    assert by_name["total"]["description"] == "Main.total (inferred)"


def test_internal_symbols_name_what_is_not_exported():
    names = [frame["name"] for frame in returns(crashed("-fexpose-internal-symbols"))]
    assert [name for name in names if name in CALLS and name != "main"] == [
        "open",
        "settle",
        "audit",
        "repeated",
    ]


@pytest.mark.slow
@pytest.mark.parametrize(
    "extra", [("-g",), ("-fexpose-internal-symbols",), ("-g", "-fexpose-internal-symbols")], ids=str
)
@pytest.mark.parametrize("flags", [(), ipe_flags()], ids=["plain", "provenance"])
def test_more_information_takes_nothing_away(flags, extra):
    for less, more in zip(returns(crashed(*flags)), returns(crashed(*flags, *extra)), strict=True):
        assert less["module"] in (None, more["module"])
        assert less["name"] in (None, more["name"])
        assert not less["location"] or int(more["location"].split(":")[1]) in [
            *lines_of(more["name"]),
            *lines_of("twice"),
        ]


def test_a_short_view_folds_plumbing_to_show_the_users_frame():
    with session("cli", crashed(*ipe_flags())) as opened:
        waiting = opened.json("threads --blocked")["threads"][0]
        whole = opened.json(f"stack --thread {waiting['id']}")["frames"]
        assert [frame["name"] for frame in whole].index("serve") > 5
        short = waiting["stack"]["frames"]
        assert len(short) <= 5
        assert "serve" in [frame["name"] for frame in short]
        assert all(frame == {**whole[frame["index"]], **frame} for frame in short)
        assert sum(1 + frame.get("omitted_after", 0) for frame in short) == len(whole)
        assert re.search(r"\d frames folded: .*catch, mask", opened.text("threads"))


@given(st.lists(st.sampled_from(FrameRole), min_size=1, max_size=60), st.integers(2, 30), st.booleans())
def test_the_users_innermost_frame_is_always_shown(roles, limit, both_ends):
    runs = fold_plumbing(
        array("Q", range(len(roles))), roles.__getitem__, limit, both_ends=both_ends, keep_first=True
    )
    shown = [run.start for run in runs]
    assert shown == sorted({0, *shown})
    assert len(shown) <= limit
    assert next((at for at, role in enumerate(roles) if role in USERS), 0) in shown


def test_a_backtrace_gives_no_address_twice():
    with session("gdb", crashed("-fexpose-internal-symbols")) as gdb:
        text = gdb.execute("bt").text
    assert "Main.settle" in text
    assert not re.search(r"in 0x", text)


def test_a_long_linear_type_is_one_plain_line():
    part = "(Maybe Integer, Either String Double, [Maybe Ordering], Either Bool Integer)"
    with session("cli", crashed(*ipe_flags())) as opened:
        for command in ("closure Main.chosen", "info Main.chosen", "ipe chosen"):
            assert f"{part} -> {part}" in opened.text(command)


def test_a_full_stack_shows_the_frames_inside_a_continuation():
    with session("cli", crashed(*ipe_flags())) as opened:
        fields = [
            field for frame in opened.json("stack --full")["frames"] for field in frame.get("fields", ())
        ]
        (inside,) = [field["stack"]["frames"] for field in fields if "stack" in field]
        assert inside[0]["name"] == "capture"
        assert re.search(r"\n {8,}#0  Main.capture", opened.text("stack --full"))


@pytest.mark.parametrize(
    ("compiled", "written"),
    [
        ("$wgo_s1x", "go"),
        ("go_slow", "go_slow"),
        ("$w$sinsert_r2Ab", "insert"),
        ("$fShowItem_$cshowsPrec", "showsPrec"),
        *((name, None) for name in ("sat_s2sj", "lvl12_r4Sb", "_sat_s1x", "go_outer_sat_s9Zq", "r2vq")),
    ],
)
def test_what_the_compiler_adds_to_a_name_is_removed(compiled, written):
    binding = written_names.from_local(compiled)
    assert (binding and binding.name) == written


@pytest.mark.parametrize(
    ("label", "parts"),
    [
        ("f.go.step", ("f", "go.step")),
        (".:", (".:", None)),
        ("<.>.go", ("<.>", "go")),
        ("f'.<+>", ("f'", "<+>")),
    ],
)
def test_a_label_is_a_binding_and_its_locals(label, parts):
    assert written_names.from_label(label)[:2] == parts


@pytest.mark.parametrize(
    ("unit", "location", "author"),
    [
        ("shop-0.1-inplace", None, Author.USER),
        ("containers-0.7-inplace", "Data/Map.hs:1:1", Author.GHC),
        (f"warp-3.4.3-{'5e' * 32}", "Warp.hs:1:1", Author.PACKAGE),
        ("shop-0.1-Bc1kQm8PzX47hTnW2yRvLd", "Shop.hs:1:1", Author.USER),
        ("warp-3.4.3-Bc1kQm8PzX47hTnW2yRvLd", None, Author.PACKAGE),
    ],
)
def test_whose_code_a_unit_is(unit, location, author):
    assert Name("f", "Some.Module", location, unit=unit).author is author


def test_an_annotation_is_found_inside_its_wrappers():
    """No compiler here has annotation frames, so this stack is made by hand."""
    process = Process(version=(9, 14, 0))

    def constructor(description, *fields):
        text = process.put(description + b"\0")
        slot = process.put(process.words(0), 0x400000)
        info = process.closure_table(ClosureType.CONSTR, len(fields))
        process.write(slot, process.integers(4, text - info))
        return process.put(process.header(info) + process.words(*fields)) + 1

    value, dictionary = constructor(b"main:Main.Checkout"), constructor(b"main:Main.C:Show")
    shown = constructor(b"ghc-experimental:GHC.Stack.ShowAnnotation", dictionary, value)
    some = constructor(b"ghc-internal:GHC.Stack.SomeStackAnnotation", dictionary, dictionary, shown)
    frame = process.put(process.words(process.frame_table(ClosureType.ANN_FRAME, 1, 0), some))
    assert annotation_at(process.runtime(), process.decoders().closures, frame) == value
