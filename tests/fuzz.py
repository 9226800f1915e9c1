"""Damage real cores and run every command on them: python -m tests.fuzz [--seconds N] [--cases N] [--seed N]

A command may answer or refuse. A traceback, a hang or a runaway allocation is a fault, printed with the
case that reproduces it.
"""

import argparse
import io
import itertools
import random
import resource
import shutil
import signal
import sys
import tempfile
import time
import traceback
from collections import Counter
from pathlib import Path
from unittest import mock

from ghc_common.commands import dispatch
from ghc_common.commands.table import BY_NAME
from ghc_common.errors import InspectError
from ghc_common.program import Program
from ghc_common.target.core_backend import CoreBackend
from ghc_common.target.memory import Memory
from ghc_inspect.session import ShellSession
from tests import crash_cases
from tests.support import Core, check_output

CPU_SECONDS = 20
MEMORY_BYTES = 3 << 30
SUBJECTS = (
    "coerce_apply",
    "mvar_deadlock",
    "linker_ccs_init",
    "retainer_profile",
    "callback_crash",
    "bytearray_overrun",
)
COMMANDS = (
    *("stack --full", "threads --all", "runtime", "triage --values", "ipe Main", "mappings", "ccs {address}"),
    *("closure {address}", "closure --raw {address}", "info {address}", "where {address}", "block {address}"),
    *("block-chain {address}", "heap census", "heap verify", "heap dominators", "heap fragmentation"),
    *("heap retainers {address}", "heap graph {address}"),
)


class Hang(BaseException):
    pass


class DamagedCore(CoreBackend):
    def __init__(self, core, damage):
        self.damage = damage
        super().__init__(str(core.path), str(core.exe))

    def read(self, address, size):
        data = super().read(address, size)
        hits = [
            (at - address, word) for at, word in self.damage.items() if address <= at <= address + size - 8
        ]
        if hits:
            data = bytearray(data)
            for offset, word in hits:
                data[offset : offset + 8] = self.machine.pack(word)
            data = bytes(data)
        return data


def run(core, damage, line):
    session = ShellSession(output=io.StringIO())
    words = line.split()
    length = 2 if words[0] == "heap" else 1
    command = BY_NAME[" ".join(words[:length])]
    try:
        session._program = Program(DamagedCore(core, damage))
        options = dispatch.parse(command, words[length:], "ghc")
        dispatch.present(command, options, session, dispatch.answer(command, options, session))
    except InspectError:
        return "refused"
    return "answered"


def words_read(core, line):
    """The words that a command looks at in the healthy core, which are the ones worth damaging."""
    touched, read, word = set(), Memory.read, Memory.word

    def noting_read(memory, address, size):
        touched.update(range(address & ~7, address + min(size, 256), 8))
        return read(memory, address, size)

    def noting_word(memory, address):
        touched.add(address & ~7)
        return word(memory, address)

    with mock.patch.multiple(Memory, read=noting_read, word=noting_word):
        run(core, {}, line)
    memory = Memory(DamagedCore(core, {}))
    return {at: memory.word(at) for at in sorted(touched) if memory.is_readable(at)}


def damage_to(words, chance):
    places, values = list(words), list(words.values())
    damage = {}
    for at in chance.sample(places, min(len(places), chance.choice((1, 2, 4, 16, 64)))):
        damage[at] = (
            chance.choice(
                (
                    *(
                        0,
                        1,
                        2**31,
                        2**32 - 1,
                        2**40,
                        2**63,
                        2**64 - 1,
                        2**64 - 8,
                    ),  # absurd counts and wild pointers
                    *(at, at - 8, at - 16, chance.choice(places)),  # cycles
                    *(
                        chance.choice(values),
                        chance.choice(values),
                        chance.choice(values),
                    ),  # the wrong kind of object
                    *(
                        words[at] ^ 1 << chance.randrange(64),
                        words[at] ^ 1 << chance.randrange(12),
                        words[at] + 8,
                    ),
                )
            )
            % 2**64
        )
    return damage


class Subject:
    def __init__(self, name, stripped, folder):
        self.core = crash_cases.core(name)
        if stripped:
            check_output(["strip", "-o", folder / name, self.core.exe])
            self.core = Core(self.core.path, folder / name)
        program = Program(DamagedCore(self.core, {}))
        stack = program.backtrace().stack
        fields = (field for index in range(len(stack)) for field in program.frames.fields(stack[index]))
        self.addresses = [thread.address for thread in program.threads.all[:2]]
        self.addresses += [field.value for field in fields if field.is_pointer][:3]
        self._words = {}

    def words(self, line):
        if line not in self._words:
            self._words[line] = words_read(self.core, line)
        return self._words[line]


def with_damaged_headers(core, chance, folder):
    """A copy of the core's start, with its ELF headers and notes damaged."""
    with core.path.open("rb") as whole:
        data = bytearray(whole.read(chance.choice((100, 3000, 20_000, 400_000))))
    for _ in range(chance.choice((1, 4, 30))):
        at = chance.randrange(min(len(data), chance.choice((64, 4000, 12_000))))
        data[at : at + 4] = chance.choice((b"\xff" * 4, bytes(4), b"\0\0\0\x7f", chance.randbytes(4)))
    path = Path(tempfile.mkstemp(dir=folder)[1])
    path.write_bytes(data)
    return Core(path, core.exe)


def run_case(number, subjects, names, folder):
    chance = random.Random(number)
    key = (chance.choice(names), chance.random() < 0.3)
    if key not in subjects:
        subjects[key] = Subject(*key, folder)
    subject = subjects[key]
    line = chance.choice(COMMANDS).format(address=hex(chance.choice(subject.addresses)))
    if chance.random() < 0.1:
        core = with_damaged_headers(subject.core, chance, folder)
        try:
            return run(core, {}, line)
        finally:
            core.path.unlink()
    return run(subject.core, damage_to(subject.words(line), chance), line)


def _hang(*_):
    raise Hang


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=1200, help="of CPU time")
    parser.add_argument("--cases", type=int)
    parser.add_argument("--seed", type=int, default=0, help="the number of the first case")
    parser.add_argument("--subjects", type=int, default=len(SUBJECTS))
    options = parser.parse_args()
    names = SUBJECTS[: options.subjects]
    for name in names:
        crash_cases.core(name)  # The compiler must not run under the memory cap.
    resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_BYTES, MEMORY_BYTES))
    signal.signal(signal.SIGPROF, _hang)
    folder, subjects, outcomes, reported = Path(tempfile.mkdtemp()), {}, Counter(), set()
    for number in itertools.islice(itertools.count(options.seed), options.cases):
        if time.process_time() > options.seconds:
            break
        signal.setitimer(signal.ITIMER_PROF, CPU_SECONDS)
        try:
            outcomes[run_case(number, subjects, names, folder)] += 1
        except (Exception, Hang) as error:
            outcomes["faults"] += 1
            place = (type(error), *traceback.extract_tb(error.__traceback__)[-1][:2])
            if place not in reported:
                reported.add(place)
                print(f"--seed {number} --cases 1\n{traceback.format_exc(limit=-6)}", flush=True)
    signal.setitimer(signal.ITIMER_PROF, 0)
    shutil.rmtree(folder)
    print(dict(outcomes), f"in {time.process_time():.0f} s")
    return 1 if outcomes["faults"] or not outcomes["answered"] else 0


if __name__ == "__main__":
    sys.exit(main())
