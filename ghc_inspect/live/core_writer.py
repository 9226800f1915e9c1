"""A core of a live process, like the one that the kernel writes.

The kernel's own depends on limits and on core_pattern, and a debugger's takes seconds of the program's time.
"""

import os
import struct
import tempfile
from collections.abc import Callable, Container, Iterator
from contextlib import ExitStack, contextmanager
from typing import IO, NamedTuple

from ghc_common.errors import InspectError, UnreadableError
from ghc_common.target import proc
from ghc_common.target.core_file import OWN_NOTE
from ghc_common.target.elf_file import open_elf
from ghc_common.target.local_process import MappedRegion
lazy from ghc_common.target.observations import Observations

from .backend import PausedProcess
from .mirror import PAGE, Mirror, RegionCopy
from .ptrace import FLOATING_REGISTERS, GENERAL_REGISTERS

_PRPSINFO, _AUXV, _SIGINFO, _FILE = 3, 6, 0x53494749, 0x46494C45
_ET_CORE, _PT_LOAD, _PT_NOTE, _MAX_SEGMENTS = 4, 1, 4, 0xFFFE
_MAX_FOR_UNWINDING = 256 << 20
_REGISTER_BYTES = {"x86_64": 216, "i386": 68, "aarch64": 272, "s390x": 216}  # elf_gregset_t


class OsThreads(NamedTuple):
    registers: dict[int, bytes]  # the faulting thread's first
    floating: dict[int, bytes]
    signal: bytes | None = None  # the siginfo_t of the fault
    seen: Observations | None = None  # what they were doing, and what the process had open


def nameless_core(process: PausedProcess, release: Callable[[], None], without: range | None) -> IO[bytes]:
    """A core for a debugger. What is only to unwind can do `without` the Haskell heap."""
    release()
    mirror = process.mirror
    doubtful, left_out = set(mirror.doubtful), []
    for copy in mirror.with_contents:
        if without and (copy.region.start in without or copy.written > _MAX_FOR_UNWINDING):
            left_out.append(copy)
        elif not copy.whole:
            mirror.complete(copy)
    mirror.doubtful = doubtful
    core = tempfile.TemporaryFile()  # noqa: SIM115
    write_core(core, process.running.pid, mirror, OsThreads(process.raw_registers, {}), left_out)
    return core


def write_core(
    core: IO[bytes], pid: int, mirror: Mirror, threads: OsThreads, left_out: Container[RegionCopy] = ()
) -> None:
    """Write what the mirror holds. Pages that the process never wrote become holes in the file."""
    copies = [copy for copy in mirror.copies if copy not in left_out][:_MAX_SEGMENTS]
    executable = open_elf(f"/proc/{pid}/exe")
    identity = executable.data[:24]
    wide = identity[4] == 2
    size = _REGISTER_BYTES[executable.machine.cpu]
    padded = {thread: values.ljust(size, b"\0") for thread, values in threads.registers.items()}
    notes = _notes(pid, threads._replace(registers=padded), [copy.region for copy in mirror.copies], wide)

    head, segment = ("=16sHH4sQQQIHHH6x", "=IIQQQQQQ") if wide else ("=16sHH4sIIIIHHH6x", "=IIIIIIII")
    head_size, segment_size, count = struct.calcsize(head), struct.calcsize(segment), len(copies) + 1

    def header(kind: int, flags: int, offset: int, address: int, saved: int, size: int, align: int) -> bytes:
        place = (offset, address, 0, saved, size)
        return struct.pack(segment, kind, *((flags, *place) if wide else (*place, flags)), align)

    (machine,) = struct.unpack_from("=H", identity, 18)
    parts = [
        struct.pack(
            head,
            identity[:7],
            _ET_CORE,
            machine,
            identity[20:],
            0,
            head_size,
            0,
            0,
            head_size,
            segment_size,
            count,
        ),
        header(_PT_NOTE, 0, head_size + count * segment_size, 0, len(notes), 0, 4),
    ]
    offset = -(-(head_size + count * segment_size + len(notes)) // PAGE) * PAGE
    for copy in copies:
        region, saved = copy.region, _write_region(core, offset, mirror, copy)
        flags = sum(bit for bit, letter in zip((4, 2, 1), "rwx") if letter in region.permissions)
        parts.append(header(_PT_LOAD, flags, offset, region.start, saved, region.size, PAGE))
        offset += saved
    core.seek(0)
    core.write(b"".join([*parts, notes]))
    core.truncate(offset)
    core.flush()


def _write_region(core: IO[bytes], offset: int, mirror: Mirror, copy: RegionCopy) -> int:
    """The result is how much of the region the core holds. Of a file that was only read, its head."""
    region = copy.region
    if copy.whole and copy.runs:
        for run in [range(region.start, copy.end)] if copy.file else copy.runs:
            core.seek(offset + run.start - region.start)
            core.write(copy.view(run.start, run.stop))
        return region.size
    if region.path and region.offset == 0 and not region.shared and copy.dumpable:
        try:
            core.seek(offset)
            core.write(mirror.read(region.start, PAGE))
            return PAGE
        except UnreadableError:
            pass
    return 0


def _notes(pid: int, threads: OsThreads, regions: list[MappedRegion], wide: bool) -> bytes:
    signal = threads.signal
    word = "Q" if wide else "I"
    size = struct.calcsize(word)
    (number,) = struct.unpack_from("=i", signal or bytes(4))
    files = [region for region in regions if region.path]
    table = [
        len(files),
        PAGE,
        *(n for f in files for n in (f.start, f.end, f.offset // PAGE)),
    ]
    name = proc.read(pid, "comm").strip()
    # elf_prpsinfo, without the arguments.
    shared = [(_PRPSINFO, struct.pack("=24xi12x16s80s" if wide else "=12xi12x16s80s", pid, name, name))]
    if signal:
        # A 64-bit tracer gets four bytes of padding that a 32-bit process would not have.
        padded = not wide and struct.calcsize("P") == 8
        shared.append((_SIGINFO, signal[:12] + signal[16:] + bytes(4) if padded else signal))
    shared.append((_AUXV, proc.read(pid, "auxv")))
    shared.append(
        (
            _FILE,
            struct.pack(f"={len(table)}{word}", *table)
            + b"".join(os.fsencode(f.path) + b"\0" for f in files),
        )
    )

    notes = []
    for thread, values in threads.registers.items():
        # elf_prstatus: the signal twice, two masks, four ids, four times, the registers, a flag.
        status = (
            struct.pack(f"=i8xh2x{2 * size}xi12x{8 * size}x", number, number, thread) + values + bytes(size)
        )
        notes += [(GENERAL_REGISTERS, status), *shared]
        if floating := threads.floating.get(thread):
            notes.append((FLOATING_REGISTERS, floating))
        shared, number = [], 0
    owned = [(b"CORE", *note) for note in notes] + (
        [(*OWN_NOTE, threads.seen.to_note())] if threads.seen else []
    )
    return b"".join(
        struct.pack("=III8s", len(owner) + 1, len(body), kind, owner) + body + bytes(-len(body) % 4)
        for owner, kind, body in owned
    )


@contextmanager
def new_core(path: str) -> Iterator[IO[bytes]]:
    """A file that its owner alone can read. It gets its name only when whole, and replaces no other."""
    if os.path.lexists(path):
        raise InspectError(f"{path} exists; remove it, or choose another name")
    folder = os.path.dirname(path) or "."
    try:
        os.makedirs(folder, exist_ok=True)
        try:
            descriptor, named = os.open(folder, os.O_RDWR | os.O_TMPFILE, 0o600), False
        except OSError:  # NFS has no nameless files.
            descriptor, named = os.open(path, os.O_RDWR | os.O_CREAT | os.O_EXCL, 0o600), True
        with open(descriptor, "w+b") as core, ExitStack() as on_failure:
            if named:
                on_failure.callback(os.unlink, path)
            yield core
            on_failure.pop_all()
            if not named:
                os.link(f"/proc/self/fd/{descriptor}", path, follow_symlinks=True)
    except OSError as error:
        raise InspectError(f"cannot write {path}: {error.strerror}") from None
