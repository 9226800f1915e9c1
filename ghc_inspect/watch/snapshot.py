"""A core of a traced process, like the one that the kernel writes.

The kernel's own depends on limits and on core_pattern. A debugger cannot make it either: a process has one
tracer at a time, and Yama lets only its ancestors attach.
"""

from __future__ import annotations

import mmap
import os
import re
import struct
import time
from functools import partial
from typing import NamedTuple

from ghc_common.errors import InspectError

from ..sparse import create_private, write_sparse
from . import proc, ptrace

_PRSTATUS, _FPREGSET, _PRPSINFO, _AUXV, _SIGINFO, _FILE = 1, 2, 3, 6, 0x53494749, 0x46494C45
_ET_CORE, _PT_LOAD, _PT_NOTE, _MAX_SEGMENTS = 4, 1, 4, 0xFFFE
_PATIENCE = 5  # seconds, for a thread that is in an uninterruptible call
_REGION = re.compile(
    rb"^(\w+)-(\w+) (\S{4}) (\w+) \S+ \d+ *([^\n]*)\n.*?"
    rb"^Anonymous: +(\d+).*?^Swap: +(\d+).*?^VmFlags:([^\n]*)",
    re.MULTILINE | re.DOTALL,
)


class Region(NamedTuple):
    start: int
    end: int
    permissions: bytes
    offset: int
    path: bytes
    saved: int  # how many bytes the core holds


def regions_of(pid: int) -> list[Region]:
    """The kernel's default choice: what was written to, what has no file, and the head of each file."""
    regions = []
    for match in _REGION.finditer(proc.read(pid, "smaps")):
        start, end, offset = (int(match[index], 16) for index in (1, 2, 4))
        path, flags = match[5], match[8].split()
        written = int(match[6]) or int(match[7])
        no_file = path == b"[vdso]" or (b"sh" in flags and path.endswith(b" (deleted)"))
        saved = end - start if written or no_file else 0
        if not saved and offset == 0 and path.startswith(b"/") and b"rd" in flags:
            saved = mmap.PAGESIZE
        if b"dd" in flags or b"io" in flags:
            saved = 0
        regions.append(Region(start, end, match[3], offset, path, saved))
    return regions


def write_core(path: str, pid: int, faulting: int | None) -> None:
    """`faulting` is a thread that is stopped on its way to a signal. The others stop here, until resumed."""
    threads = _stop_threads(pid, faulting)
    identity = _read_head(pid)
    if not threads:
        raise InspectError("it ended before it could be read")
    wide = identity[4] == 2
    regions = regions_of(next(iter(threads)))[:_MAX_SEGMENTS]
    notes = _notes(pid, threads, ptrace.signal_info(faulting) if faulting else None, regions, wide)

    head, segment = ("=16sHH4sQQQIHHH6x", "=IIQQQQQQ") if wide else ("=16sHH4sIIIIHHH6x", "=IIIIIIII")
    head_size, segment_size, count = struct.calcsize(head), struct.calcsize(segment), len(regions) + 1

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
    first = offset = -(-(head_size + count * segment_size + len(notes)) // mmap.PAGESIZE) * mmap.PAGESIZE
    for region in regions:
        flags = sum(bit for bit, letter in zip((4, 2, 1), b"rwx") if letter in region.permissions)
        size = region.end - region.start
        parts.append(header(_PT_LOAD, flags, offset, region.start, region.saved, size, mmap.PAGESIZE))
        offset += region.saved

    with create_private(path) as core, open(f"/proc/{next(iter(threads))}/mem", "rb", buffering=0) as memory:
        core.write(b"".join([*parts, notes]).ljust(first, b"\0"))
        for region in regions:
            write_sparse(core, region.saved, partial(_read_memory, memory.fileno(), region.start))


def _read_memory(descriptor: int, start: int, offset: int, size: int) -> bytes:
    """Unreadable pages read as zeros. glibc puts guard pages inside the mapping of a thread's stack."""
    data = b""
    while len(data) < size:
        try:
            part = os.pread(descriptor, size - len(data), start + offset + len(data))
        except OSError, OverflowError:
            part = b""
        data += part or bytes(mmap.PAGESIZE)
    return data


def _read_head(pid: int) -> bytes:
    with open(f"/proc/{pid}/exe", "rb") as executable:
        return executable.read(24)


def _stop_threads(pid: int, faulting: int | None) -> dict[int, bytes]:
    """The general registers of each thread, the faulting one first."""
    found: dict[int, bytes] = {}
    deadline = time.monotonic() + _PATIENCE
    while time.monotonic() < deadline:
        living = [t for t in proc.threads_of(pid) if proc.status_of(t).get("State", "Z")[0] not in "ZX"]
        waiting = [thread for thread in living if thread not in found]
        if not waiting:
            break
        for thread in waiting:
            if values := ptrace.registers(thread, _PRSTATUS):
                found[thread] = values
            else:
                ptrace.interrupt(thread)
        time.sleep(0.001)
    return dict(sorted(found.items(), key=lambda item: item[0] != faulting))


def _notes(
    pid: int, threads: dict[int, bytes], signal: bytes | None, regions: list[Region], wide: bool
) -> bytes:
    word = "Q" if wide else "I"
    size = struct.calcsize(word)
    (number,) = struct.unpack_from("=i", signal or bytes(4))
    files = [region for region in regions if region.path.startswith(b"/")]
    table = [
        len(files),
        mmap.PAGESIZE,
        *(n for f in files for n in (f.start, f.end, f.offset // mmap.PAGESIZE)),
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
        (_FILE, struct.pack(f"={len(table)}{word}", *table) + b"".join(f.path + b"\0" for f in files))
    )

    notes = []
    for thread, values in threads.items():
        # elf_prstatus: the signal twice, two masks, four ids, four times, the registers, a flag.
        status = (
            struct.pack(f"=i8xh2x{2 * size}xi12x{8 * size}x", number, number, thread) + values + bytes(size)
        )
        notes += [(_PRSTATUS, status), *shared]
        if floating := ptrace.registers(thread, _FPREGSET):
            notes.append((_FPREGSET, floating))
        shared, number = [], 0
    return b"".join(
        struct.pack("=III8s", 5, len(body), kind, b"CORE") + body + bytes(-len(body) % 4)
        for kind, body in notes
    )
