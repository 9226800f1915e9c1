"""Values in real programs, against `show` and against what the program put there."""

import re
import shutil
import subprocess

import pytest

from ghc_common.values import Limits, show
from tests.support import DEFAULT_GHC, Core

from .samples import Values, open_program, values_core

THUNK = r"<thunk .*>"
EXACT = {
    "unicode": '"naïve λ 日本 🙂"',
    "unicode-text": '"naïve λ 日本 🙂"',
    "unboxed": 'Item 1000# "word" 1.5##',
    "one-word": "Count 1000#",
    "static-word": "Count 7#",
    "nullary": "South",
    "ring": 'x1@("ab" ++ x1)',
    "lasso": "1000 : x1@(1 : 2 : x1)",
    "knot": "x1@(Node x1 Leaf)",
    "shared": '(x1@(Just 1000),x1,1000,1000,"word","word")',
    "huge-integer": "<about -3.000000000000e100000>",
    "enum-array": "listArray (North,South) ['w','o']",
    "unboxed-array": "listArray (1,3) <raw 8-byte elements [1000,1001,1002]>",
    "exception": "SomeException DivideByZero",
    "newtype-exception": 'SomeException @AssertionFailed "word"',
    "ioref": "<IORef 'k'>",
    "cyclic-ioref": "x1@<IORef (Held x1)>",
    "mvar": "<MVar (Just 1000)>",
    "empty-mvar": "<empty MVar>",
    "tvar": '<TVar "word">',
    "weak": "<Weak x1@<IORef 'k'> with key x1>",
    "dead-weak": "<dead Weak>",
    "array#": "Boxed <Array# [1000,1000,1000]>",
    "small-array#": 'Small <SmallArray# ["word","word"]>',
    "bytecode": "Held <bytecode of arity 0>",
    "ap": "Held <thunk applying <bytecode of arity 0>>",
}
PATTERNS = {
    "lazy-tail": f"1001 : 1002 : {THUNK}",
    "lazy-string": rf'"ab" \+\+ {THUNK}',
    "lazy-field": f"Just {THUNK}",
    "lazy-chunks": rf'"word" \+\+ {THUNK}',
    "lazy-seq": rf"fromList \[{THUNK}\]",
    "unboxed-vector": r"<unboxed vector of 2 elements .*1001 1002>>",
    "thunk": r"<thunk .*\{(1000|<raw 1000>)\}>",
    "caf": r"<thunk Objects\.unevaluated\b.*>",
    "literal": r'<thunk (for "not unpacked yet"|Objects\.literal)>',
    "function": r"<function Objects\.add3\b.*>",
    "closure": r'<function .*"word".*\}>',
    "pap": r"<partial application of <function Objects\.add3\b.*> to 1000>",
    "selector": f"<thunk selecting field 2 of {THUNK}>",
    "ap-stack": r"<interrupted thunk with \d+ words of frames>",
}
EVERYTHING = {"depth": 10**6, "elements": 10**6, "characters": 10**7}


def test_values_print_as_show_prints_them(built):
    expected = {name: sample.shown for name, sample in built.samples.items() if sample.shown}
    assert len(expected) > 140
    assert {name: built.show(name, **EVERYTHING) for name in expected} == expected


def test_values_that_show_cannot_print(built):
    assert {name: built.show(name) for name in EXACT} == EXACT
    shown = {name: built.show(name) for name in PATTERNS}
    assert not {name: text for name, text in shown.items() if not re.fullmatch(PATTERNS[name], text)}


def test_a_black_hole_names_its_thread(built):
    number = built.show("thread").removeprefix("ThreadId ")
    assert built.show("black-hole") == f"<thunk under evaluation by thread {number}>"
    thread = show(built.program, built.inner("thread"))
    assert re.fullmatch(rf'<thread {number}( "holder")?, blocked reading an MVar>', thread)


def test_thunks_give_their_source_line(values):
    line = re.fullmatch(
        r"<thunk in Objects\.\S+ at \S*Objects\.hs:(\d+):\S+ :: Int \{1000\}>", values.show("thunk")
    )
    source = (values.core.exe.parent / "Objects.hs").read_text(encoding="utf-8").splitlines()
    assert 'named "thunk"' in source[int(line[1]) - 1]


def test_a_stripped_program_has_the_same_values(values, tmp_path):
    subprocess.run(["strip", shutil.copy(values.core.exe, tmp_path)], check=True)
    program = open_program(Core(values.core.path, tmp_path / "prog"))
    names = ["enumerations", "namesakes", "expr-5", "nullary", "static-word", "empty-mvar", "map-3"]
    assert [show(program, values.pointer(name)) for name in names] == [values.show(name) for name in names]


@pytest.mark.parametrize(
    ("name", "limits", "expected"),
    [
        ("big-map", {"elements": 2}, "fromList [(1,()),(2,()),... <20,000 elements>]"),
        ("powers", {"elements": 1}, "[5.0e-324,... <300 elements>]"),
        ("full-hashmap", {"elements": 1}, "fromList [(0,()),... <64 elements>]"),
        ("matrix", {"elements": 1}, "array ((0,'a'),(1,'c')) [((0,'a'),1),... <6 elements>]"),
        ("million", {"elements": 2}, "[1,2,... <at least 128,081 elements>]"),
        ("lazy-tail", {"elements": 1}, "[1001,... <at least 2 elements>]"),
        ("big-text", {"elements": 100}, f'"{"word" * 25}"... <4,000 bytes>'),
        ("deep", {"depth": 2}, "Nest (Nest (Nest ...))"),
        ("nested", {"depth": 1}, "[[...],[],[...]]"),
        ("int", {"depth": 0}, "(...)"),
    ],
)
def test_limits(values, name, limits, expected):
    assert values.show(name, **limits) == expected


@pytest.mark.parametrize("characters", [0, 2, 40, 300])
def test_no_value_is_longer_than_the_limit(values, characters):
    assert max(len(values.show(name, characters=characters)) for name in values.samples) <= characters


def test_the_size_survives_a_cut_by_length(values):
    assert values.show("big-map", characters=300).endswith("... <20,000 elements>]")


def test_deep_values_need_no_recursion(values):
    assert values.show("deep", **EVERYTHING) == "Nest (" * 99_999 + "Nest Core" + ")" * 99_999


def test_sharing_keeps_an_exponential_tree_small(values):
    text = values.show("doubled", **EVERYTHING)
    assert text.count("Node") == 100
    assert text.endswith(" x2) x1")


def test_huge_integers_print_in_full_if_there_is_room(values):
    assert values.show("huge-integer", **EVERYTHING) == "-3" + "0" * 100_000


def test_contents_can_be_hidden(built):
    secrets = re.compile("word(?!s)|world|short|naïve|unpacked|'[a-z]'|\"ab")
    leaking = {name for name in built.samples if secrets.search(built.show(name))}
    assert {"unicode-text", "text", "bytes", "short-bytes", "lazy-chunks", "ring", "chars"} <= leaking
    hidden = {name: show(built.program, built.pointer(name), Limits(contents=False)) for name in leaking}
    assert not {name: text for name, text in hidden.items() if secrets.search(text)}
    assert hidden["unboxed"] == "Item 1000# <string of 4 characters> 1.5##"


def test_a_threads_label_is_hidden_if_it_may_identify_someone():
    values = Values(values_core(DEFAULT_GHC))
    program, tso = values.program, values.inner("thread")
    assert show(program, tso, Limits(contents=False)) == '<thread 2 "holder", blocked reading an MVar>'
    label = program.closure(program.runtime.field(tso, "StgTSO.label"))
    values.overwrite(label.tail_address, int.from_bytes(b"a@b.cd", "little"))
    assert show(program, tso) == '<thread 2 "a@b.cd", blocked reading an MVar>'
    assert show(program, tso, Limits(contents=False)) == '<thread 2 "<hidden>", blocked reading an MVar>'
