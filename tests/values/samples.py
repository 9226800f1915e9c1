"""The values program, and what it says about each of its values."""

from functools import cache
from pathlib import Path
from typing import NamedTuple

from ghc_inspect import open_core
from tests.support import build, ipe_flags, make_core

SOURCES = Path(__file__).parents[1] / "programs/values"


class Sample(NamedTuple):
    pointer: int
    shown: str  # by `show`
    # By ghc-heap:
    closure_type: str
    constructor: str
    pointers: str
    words: str


@cache
def values_core(ghc, *flags):
    return make_core(build(SOURCES, ghc, [*ipe_flags(ghc), *flags]))


def open_program(core):
    return open_core(str(core.path), str(core.exe))


def samples_of(core, program):
    memory = program.memory
    table = memory.word(program.runtime.variable("stable_ptr_table"))
    rows = {name: rest for name, *rest in (line.split("\t") for line in core.stdout.splitlines())}

    def pointer(index):
        return memory.word(table + index * memory.word_size)

    # Some releases number stable pointers from 1.
    south = program.closure(pointer(int(rows["nullary"][0]))).constructor.name == "South"
    return {name: Sample(pointer(int(root) - (not south)), *rest) for name, (root, *rest) in rows.items()}
