"""A core of a live process, like the one that the kernel writes.

The kernel's own depends on limits and on core_pattern, and a debugger's takes seconds of the program's time.
"""

import os
import struct
from collections.abc import Container, Iterator
from contextlib import ExitStack, contextmanager
from typing import IO, NamedTuple

from ghc_common import log
from ghc_common.errors import InspectError, UnreadableError
from ghc_common.target import proc
from ghc_common.target.core_file import OWN_NOTE
from ghc_common.target.elf_file import open_elf
from ghc_common.target.local_process import MappedRegion
from ghc_common.target.machine import Machine
from ghc_common.target.observations import Observations

from .mirror import PAGE, Mirror, RegionCopy
from .ptrace import FLOATING_REGISTERS, GENERAL_REGISTERS

_PRPSINFO, _AUXV, _SIGINFO, _FILE = 3, 6, 0x53494749, 0x46494C45
_ET_CORE, _PT_LOAD, _PT_NOTE, _MAX_SEGMENTS = 4, 1, 4, 0xFFFE
_REGISTER_BYTES = {"x86_64": 216, "i386": 68, "aarch64": 272, "s390x": 216}  # elf_gregset_t


class OsThreads(NamedTuple):
    registers: dict[int, bytes]  # the faulting thread's first
    floating: dict[int, bytes]
    signal: bytes | None = None  # the siginfo_t of the fault
    seen: Observations | None = None  # what they were doing, and what the process had open


def write_core(
    core: IO[bytes], pid: int, mirror: Mirror, threads: OsThreads, left_out: Container[RegionCopy] = ()
) -> None:
    """Write what the mirror holds. Pages that the process never wrote become holes in the file."""
    copies = [copy for copy in mirror.copies if copy not in left_out][:_MAX_SEGMENTS]
    executable = open_elf(f"/proc/{pid}/exe")
    wide = executable.machine.word_size == 8
    notes = _notes(pid, threads, [copy.region for copy in mirror.copies], executable.machine)

    # What follows e_ident, e_type, e_machine and e_version in the ELF header; and a program header.
    head, segment = ("=QQQIHHH6x", "=IIQQQQQQ") if wide else ("=IIIIHHH6x", "=IIIIIIII")
    identity = struct.pack("=16sH6s", executable.data[:7], _ET_CORE, executable.data[18:24])
    head_size, segment_size = len(identity) + struct.calcsize(head), struct.calcsize(segment)

    def header(kind: int, flags: int, offset: int, address: int, saved: int, size: int, align: int) -> bytes:
        place = (offset, address, 0, saved, size)
        return struct.pack(segment, kind, *((flags, *place) if wide else (*place, flags)), align)

    count = len(copies) + 1
    notes_at = head_size + count * segment_size
    parts = [
        identity + struct.pack(head, 0, head_size, 0, 0, head_size, segment_size, count),
        header(_PT_NOTE, 0, notes_at, 0, len(notes), 0, 4),
    ]
    offset = -(-(notes_at + len(notes)) // PAGE) * PAGE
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
        with log.skipping(f"the head of {region.path}", UnreadableError):
            core.seek(offset)
            core.write(mirror.read(region.start, PAGE))
            return PAGE
    return 0


def _notes(pid: int, threads: OsThreads, regions: list[MappedRegion], machine: Machine) -> bytes:
    size, signal = machine.word_size, threads.signal
    (number,) = struct.unpack_from("=i", signal or bytes(4))
    files = [region for region in regions if region.path]
    table = [len(files), PAGE, *(n for f in files for n in (f.start, f.end, f.offset // PAGE))]
    paths = [os.fsencode(file.path) + b"\0" for file in files]
    name = proc.read(pid, "comm").strip()
    # elf_prpsinfo, without the arguments.
    shared = _note(_PRPSINFO, struct.pack(f"={3 * size}xi12x16s80s", pid, name, name))
    if signal:
        # A 64-bit tracer gets four bytes of padding that a 32-bit process would not have.
        is_padded = size < struct.calcsize("P")
        shared += _note(_SIGINFO, signal[:12] + signal[16:] + bytes(4) if is_padded else signal)
    shared += _note(_AUXV, proc.read(pid, "auxv"))
    shared += _note(_FILE, b"".join([*map(machine.pack, table), *paths]))

    notes = []
    for thread, values in threads.registers.items():
        # elf_prstatus: the signal twice, two masks, four ids, four times, the registers, a flag.
        form = f"=i8xh2x{2 * size}xi12x{8 * size}x{_REGISTER_BYTES[machine.cpu]}s{size}x"
        notes += [_note(GENERAL_REGISTERS, struct.pack(form, number, number, thread, values)), shared]
        if floating := threads.floating.get(thread):
            notes.append(_note(FLOATING_REGISTERS, floating))
        shared, number = b"", 0
    if threads.seen:
        owner, kind = OWN_NOTE
        notes.append(_note(kind, threads.seen.to_note(), owner))
    return b"".join(notes)


def _note(kind: int, body: bytes, owner: bytes = b"CORE") -> bytes:
    return struct.pack("=III8s", len(owner) + 1, len(body), kind, owner) + body + bytes(-len(body) % 4)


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
