"""The values program, and what it says about each of its values."""

from functools import cache
from pathlib import Path
from typing import NamedTuple

from ghc_common.commands.dispatch import run_line
from ghc_common.commands.inspect import COMMANDS
from ghc_common.commands.session import Session
from ghc_common.rts.stable_pointers import first_stable_number, stable_table
from ghc_common.values import Limits, show
from ghc_inspect import open_core
from tests.support import build, ipe_flags, make_core
from tests.support.results import Result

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
    # GHC 9.10 corrupts its own stacks with both -prof and -forig-thunk-info.
    return make_core(build(SOURCES, ghc, flags if "-prof" in flags else [*ipe_flags(ghc), *flags]))


def open_program(core):
    return open_core(str(core.path), str(core.exe))


def stable_values(program, numbers):
    """With their tags."""
    table, first = stable_table(program.runtime), first_stable_number(program.runtime)
    return [program.memory.word(table[int(number) - first]) for number in numbers]


def samples_of(core, program):
    rows = [line.split("\t") for line in core.stdout.splitlines()]
    pointers = stable_values(program, [row[1] for row in rows])
    return {name: Sample(pointer, *rest) for pointer, (name, _, *rest) in zip(pointers, rows)}


class InProcess(Session):
    """The command without the cost of a process for each question."""

    def __init__(self, program):
        self._program = program
        self._output = ""

    @property
    def program(self):
        return self._program

    def open_core(self, core, executable=None):
        raise NotImplementedError

    def write(self, text):
        self._output += text

    def wants_colour(self):
        return False

    def run(self, arguments):
        self._output = ""
        command = next(command for command in COMMANDS if command.name == "closure")
        error = run_line(command, arguments, self)
        return Result(f"closure {arguments}", error is None, self._output, error or "")

    def json(self, arguments):
        return self.run(f"{arguments} --json").json()


class Values(InProcess):
    def __init__(self, core):
        super().__init__(open_program(core))
        self.core = core
        self.samples = samples_of(core, self.program)

    def pointer(self, name):
        return self.samples[name].pointer

    def inner(self, name):
        """The first field of a sample that is only a box."""
        return self.program.closure(self.pointer(name)).pointers[0]

    def show(self, name, **limits):
        return show(self.program, self.pointer(name), Limits(**limits))

    def overwrite(self, address, word):
        overwrite(self.program, address, word)


def overwrite(program, address, word):
    """Change a word as the program sees it."""
    backend, data = program.backend, program.memory.machine.pack(word)
    read = backend.read

    def patched(start, size):
        if not start <= address <= start + size - len(data):
            return read(start, size)
        original = bytes(read(start, size))
        return original[: address - start] + data + original[address - start + len(data) :]

    backend.read = patched
    program.memory._pages.clear()
