"""Generated declarations against derived `Show`, with each source of knowledge in turn."""

import re
import shutil
import subprocess
from collections import Counter

import pytest

from ghc_common.datatypes.catalogue import DataTypes
from ghc_common.datatypes.interface_files import Settings
from ghc_common.values import Limits, show
from tests.support import GHC_VERSIONS, Core, build, make_core
from tests.support.compilers import compiler

from . import generated
from .samples import open_program, stable_values

PROVENANCE = ("-finfo-table-map",)
TOKEN = re.compile(r"""(?:"[^"]*"|'.'|-?\d[\d.e-]*)#*|\w+ =|[A-Z]\w*|:[^\w\s()]+""")


def cases():
    yield from [("9.10.3", 0, 14, "-O", *PROVENANCE), ("9.6.6", 1, 10, "-O"), ("9.0.2", 2, 10, "-O")]
    yield pytest.param(("9.10.3", 3, 14, "-O", "-prof"), marks=pytest.mark.slow)
    yield pytest.param(("9.10.3", 4, 14, "-O", "-dynamic"), marks=pytest.mark.slow)
    for number, ghc in enumerate(GHC_VERSIONS):
        provenance = PROVENANCE * (ghc != "9.0.2")
        for seed, flags in enumerate(
            [("-O0", *provenance), ("-O",), ("-O", "-funbox-strict-fields", *provenance)]
        ):
            yield pytest.param((ghc, 10 * number + seed + 10, 40, *flags), marks=pytest.mark.slow)


class Run:
    def __init__(self, ghc, seed, types, *flags):
        self.ghc, self.flags = ghc, flags
        self.core = make_core(build(generated.program(seed, types), ghc, flags))
        first, *self.expected = self.core.stdout.splitlines()
        self.first = int(first)

    def shown(self, program):
        pointers = stable_values(program, range(self.first + 1, self.first + 1 + len(self.expected)))
        return [show(program, each, Limits(depth=100, characters=10**6)) for each in pointers]

    def with_interfaces(self):
        program = open_program(self.core)
        program.binary.shared(DataTypes).configure(Settings(ghc=str(compiler(self.ghc))))
        return self.shown(program)

    def stripped(self, folder):
        subprocess.run(["strip", shutil.copy(self.core.exe, folder)], check=True)
        return self.shown(open_program(Core(self.core.path, folder / "prog")))


@pytest.fixture(scope="module", params=cases(), ids=lambda case: "".join(map(str, case[:1] + case[3:])))
def run(request):
    return Run(*request.param)


def without_brackets(text):
    """What is in angle brackets claims nothing."""
    text = re.sub(r"<(raw|thunk) [^>]*>|\bx\d+\b(?! =)@?", "", text)
    while found := re.search(r"""<unpacked (?:"[^"]*"|<[^<>]*>|[^<>])*>""", text):
        text = text.replace(found[0], "")
    return re.sub(r"<\w+ dictionary>", "", text)


def is_literal(token):
    return token[0] in "\"'-" or token[0].isdigit()


def labelled(tokens):
    """Each field's name, with the first literal after it."""
    literals = [(at, token) for at, token in enumerate(tokens) if is_literal(token)]
    names = [(at, token) for at, token in enumerate(tokens) if token.endswith("=")]
    return {(name, next((token for at, token in literals if at > start), None)) for start, name in names}


def is_wrong(shown, expected):
    """Names and newtypes may be missing, and fields raw, but what is said must be so."""
    ours, theirs = (TOKEN.findall(text.replace('""', "[]")) for text in (without_brackets(shown), expected))
    is_whole = shown == without_brackets(shown)
    # A raw constructor shows what was unpacked into it, such as a ByteString's finalizer.
    if Counter(token for token in ours if is_whole or not re.fullmatch("[A-Z]\\w*", token)) - Counter(theirs):
        return True
    in_order = list(filter(is_literal, ours)) == list(filter(is_literal, theirs))
    return is_whole and not (in_order and labelled(ours) <= labelled(theirs))


def test_the_judge_of_wrong_answers():
    expected = 'A {x = B 1, y = -2, z = "s"}'
    assert not any(is_wrong(text, expected) for text in ['A 1 (-2) "s"', 'A "s" <raw 1 2>', expected])
    assert all(
        is_wrong(text, expected) for text in ['A (-2) 1 "s"', 'A {y = 1, x = -2, z = "s"}', "A 2 <raw 1>"]
    )


def test_all_are_exact_with_interface_files(run):
    assert run.with_interfaces() == run.expected


def test_none_is_wrong_from_a_stripped_binary(run, tmp_path):
    shown = run.stripped(tmp_path)
    assert [pair for pair in zip(shown, run.expected) if is_wrong(*pair)] == []
    raw = sum("<raw" in text for text in shown)
    assert raw == 0 if PROVENANCE[0] in run.flags else raw < len(shown) / 2
