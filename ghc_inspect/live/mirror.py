"""A copy of a process's memory, which holds only pages that the process has written."""

import ctypes
import mmap
import os
import re
import sys
from bisect import bisect_right
from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import batched, groupby
lazy import shutil
lazy import tempfile

from ghc_common.errors import InspectError, UnreadableError
from ghc_common.target import proc
from ghc_common.target.backend import Bytes
from ghc_common.target.local_process import MappedRegion, locate, parse_regions

from . import ptrace

PAGE = mmap.PAGESIZE
_SCAN_PAGES = 1 << 18
_STEP_PAGES = 256
_LARGEST_READ = 1 << 30  # the kernel stops at 2 GiB
_QUICKLY_SCANNED = 256 << 20
_GROWTH = 32 << 20
_DETAILS = re.compile(
    rb"^(\w+)-.*?^Anonymous: +(\d+).*?^Swap: +(\d+).*?^VmFlags:([^\n]*)", re.MULTILINE | re.DOTALL
)
_RUN = re.compile(b"\1+")
_TOP_BYTE = 7 if sys.byteorder == "little" else 0
# The top byte of a pagemap entry: present or swapped; a file's page, or shared; a guard.
_EXISTS, _OF_FILE, _GUARD = 0xC0, 0x20, 0x04
_PRIVATE, _SHARED = (
    bytes(bool(top & _EXISTS and not top & excluded) for top in range(256))
    for excluded in (_OF_FILE | _GUARD, _GUARD)
)


class RegionCopy:
    """One mapping. Pages that were never written are zeros, or come from the mapped file."""

    def __init__(self, pid: int, region: MappedRegion) -> None:
        self._pid = pid
        self.region = region
        self.capacity = region.size + region.size // 4 + _GROWTH
        self.written = 0  # bytes
        self.dumpable = True
        self.on_disk = False
        self.runs: list[range] = []  # the addresses that the last whole copy found written
        # What was read for the present answer, and for an earlier one.
        self.whole = self.was_whole = False
        self.pages: set[int] = set()
        self.earlier_pages: set[int] = set()

    @property
    def is_constant(self) -> bool:
        return not self.written and "w" not in self.region.permissions and self.file is not None

    @property
    def has_contents(self) -> bool:
        """Whether a core holds it: by the kernel's default choice, or as it may just have been written."""
        region = self.region
        no_file = region.name == "[vdso]" or (region.shared and region.path.endswith(" (deleted)"))
        writable = "w" in region.permissions and not region.shared and region.size <= _QUICKLY_SCANNED
        return self.dumpable and "r" in region.permissions and (self.written > 0 or no_file or writable)

    @cached_property
    def file(self) -> str | None:
        """The file that supplies the unwritten pages."""
        region = self.region
        path = locate(self._pid, region) if region.path and not region.shared else None
        return path if path and os.path.getsize(path) > region.offset else None

    @cached_property
    def buffer(self) -> mmap.mmap:
        region = self.region
        if self.file:
            with open(self.file, "rb") as file:
                size = min(region.size, os.path.getsize(self.file) - region.offset)
                return mmap.mmap(
                    file.fileno(), size, access=mmap.ACCESS_COPY, offset=region.offset, trackfd=False
                )
        if self.on_disk:
            with tempfile.TemporaryFile() as file:
                file.truncate(self.capacity)
                return mmap.mmap(file.fileno(), self.capacity)
        buffer = mmap.mmap(-1, self.capacity, mmap.MAP_PRIVATE | mmap.MAP_NORESERVE)
        buffer.madvise(mmap.MADV_DONTDUMP)
        if self.written > max(_GROWTH, region.size // 2):
            ptrace.libc.madvise(_address_of(buffer), ctypes.c_size_t(len(buffer)), mmap.MADV_HUGEPAGE)
        return buffer

    @cached_property
    def shift(self) -> int:
        """From an address in the process to that of its copy."""
        return (_address_of(self.buffer).value or 0) - self.region.start

    @property
    def end(self) -> int:
        """A mapping can reach beyond the end of its file, where nothing can be read."""
        return min(self.region.end, self.region.start + len(self.buffer))

    @property
    def is_sparse(self) -> bool:
        """Whether the pages that the process has not written are known without reading them."""
        region = self.region
        return region.name != "[vdso]" and bool(self.file or region.shared or not region.path)

    def view(self, start: int, end: int) -> memoryview:
        return memoryview(self.buffer)[start - self.region.start : end - self.region.start]

    def clear(self, start: int, end: int) -> None:
        if start < end:
            advice = mmap.MADV_REMOVE if self.on_disk and not self.file else mmap.MADV_DONTNEED
            self.buffer.madvise(advice, start - self.region.start, end - start)

    def contents(self, start: int, end: int) -> bytes:
        return self.buffer[start - self.region.start : end - self.region.start]


def _address_of(buffer: mmap.mmap) -> ctypes.c_void_p:
    return ctypes.c_void_p(ctypes.addressof(ctypes.c_char.from_buffer(buffer)))


class Mirror:
    """Pages are copied when asked for. One that is read after the pause counts only if it has not changed
    since before the pause; the others are `doubtful`.
    """

    def __init__(self, pid: int) -> None:
        self._pid = pid
        self._pagemap = open(f"/proc/{pid}/pagemap", "rb", buffering=0)  # noqa: SIM115
        self._listing = b""
        self.copies: list[RegionCopy] = []
        self._starts: list[int] = []
        self.paused = False
        self.doubtful: set[int] = set()
        self.list_regions()

    def __del__(self) -> None:
        if hasattr(self, "_pagemap"):
            self._pagemap.close()

    def list_regions(self) -> None:
        listing = proc.read(self._pid, "maps")
        if not listing:
            raise InspectError(f"process {self._pid} has exited; if it left a core, use --core")
        if listing == self._listing:
            return
        known = {copy.region.start: copy for copy in self.copies}
        self._listing, self.copies = listing, []
        for region in parse_regions(listing):
            copy = known.get(region.start)
            if copy and copy.region != region:
                grew = copy.region._replace(end=region.end) == region and not region.path
                if grew and region.size <= copy.capacity:
                    copy.region, copy.whole, copy.was_whole = region, False, False
                else:
                    copy = None
            self.copies.append(copy or RegionCopy(self._pid, region))
        self._starts = [copy.region.start for copy in self.copies]

    def measure(self) -> None:
        """Find how much of each region is written. The kernel walks every page table for this."""
        self.list_regions()
        for start, anonymous, swapped, flags in _DETAILS.findall(proc.read(self._pid, "smaps")):
            if copy := self.copy_at(int(start, 16)):
                copy.written = (int(anonymous) + int(swapped)) << 10
                copy.dumpable = not {b"dd", b"io"} & set(flags.split())

    def make_room(self, copies: list[RegionCopy]) -> None:
        """A copy must not be what makes the kernel kill the program for lack of memory."""
        size = sum(copy.written for copy in copies)
        if size > _spare_memory() // 2:
            if size > shutil.disk_usage(tempfile.gettempdir()).free:
                raise InspectError(f"no room for a copy of {size >> 20:,} MB; set TMPDIR to a larger disk")
            for copy in copies:
                copy.on_disk |= "buffer" not in vars(copy)

    def forget(self) -> None:
        """What has been read so far is from before the next pause."""
        for copy in self.copies:
            copy.was_whole |= copy.whole
            copy.earlier_pages |= copy.pages
            copy.whole, copy.pages = False, set()
        self.doubtful = set()

    @property
    def with_contents(self) -> list[RegionCopy]:
        return [copy for copy in self.copies if copy.has_contents]

    def copy_at(self, address: int) -> RegionCopy | None:
        index = bisect_right(self._starts, address) - 1
        return self.copies[index] if index >= 0 and address < self.copies[index].region.end else None

    def copy_whole(self, copy: RegionCopy) -> None:
        copy.runs = self._copy(copy, copy.region.start, copy.end, _SHARED if copy.region.shared else _PRIVATE)
        copy.whole = True

    def copy_all(self) -> None:
        """Of a process that is being held."""
        self.measure()
        wanted = self.with_contents
        self.make_room(wanted)
        for copy in wanted:
            self.copy_whole(copy)

    def complete(self, copy: RegionCopy) -> None:
        """Add the rest of a region as it is now, to the pages that were copied before."""
        kept = {page: copy.contents(page, page + PAGE) for page in copy.pages}
        self.copy_whole(copy)
        for page, data in kept.items():
            copy.view(page, page + len(data))[:] = data

    def copy_range(self, start: int, end: int) -> None:
        if (copy := self.copy_at(start)) and not copy.whole and "w" in copy.region.permissions:
            end = min(end, copy.end)
            self._copy(copy, start, end, _PRIVATE)
            copy.pages.update(range(start, end, PAGE))

    def copy_pages(self, pages: Iterable[int]) -> None:
        """Pages that are known to exist, without a look at the page tables."""
        found = [
            (page, c)
            for page in pages
            if (c := self.copy_at(page)) and not c.whole and page not in c.pages and page < c.end
        ]
        missed = self._transfer([(page + copy.shift, page, PAGE) for page, copy in found])
        for page, copy in found:
            if page not in missed:
                copy.pages.add(page)

    def _copy(
        self, copy: RegionCopy, start: int, end: int, wanted: bytes | None, *, strict: bool = False
    ) -> list[range]:
        """`wanted` says which pages, by the top byte of their pagemap entries; None for all."""
        runs = list(self._runs(start, end, wanted)) if wanted and copy.is_sparse else [range(start, end)]
        if copy.was_whole or copy.earlier_pages:  # The process may have given pages back.
            for gap in zip([start, *(run.stop for run in runs)], [*(run.start for run in runs), end]):
                copy.clear(*gap)
        parts = (range(at, min(at + _LARGEST_READ, r.stop)) for r in runs for at in r[::_LARGEST_READ])
        missed = self._transfer([(part.start + copy.shift, part.start, len(part)) for part in parts])
        if missed and strict:
            raise UnreadableError(min(missed))
        return runs

    def _runs(self, start: int, end: int, wanted: bytes) -> Iterator[range]:
        for first in range(start // PAGE, -(-end // PAGE), _SCAN_PAGES):
            count = min(_SCAN_PAGES, -(-end // PAGE) - first)
            tops = os.pread(self._pagemap.fileno(), 8 * count, 8 * first)[_TOP_BYTE::8].translate(wanted)
            for run in _RUN.finditer(tops):
                yield range((first + run.start()) * PAGE, (first + run.end()) * PAGE)

    def _transfer(self, parts: list[tuple[int, int, int]]) -> set[int]:
        """Copy each (to, from, size). The result is where reading stopped short."""
        missed = set()
        while parts:
            batch = parts[: ptrace.MAX_PARTS]
            ours, theirs = ([n for part in batch for n in (part[side], part[2])] for side in (0, 1))
            count, done = ptrace.read_into(self._pid, ours, theirs), 0
            while done < len(batch) and count >= batch[done][2]:
                count, done = count - batch[done][2], done + 1
            if done < len(batch):
                to, source, size = batch[done]
                if count:
                    parts[done] = (to + count, source + count, size - count)
                else:
                    missed.add(source)
                    done += 1
            parts = parts[done:]
        return missed

    def read(self, address: int, size: int) -> Bytes:
        parts, end = [], address + size
        while address < end:
            copy = self.copy_at(address)
            if copy is None or "r" not in copy.region.permissions or address >= copy.end:
                raise UnreadableError(address)
            stop = min(end, copy.end)
            if not copy.whole and not copy.is_constant:
                wanted = [p for p in range(address - address % PAGE, stop, PAGE) if p not in copy.pages]
                for run in _consecutive(wanted):
                    self._fetch(copy, run)
            parts.append(copy.view(address, stop))
            address = stop
        return parts[0] if len(parts) == 1 else b"".join(parts)

    def _fetch(self, copy: RegionCopy, pages: tuple[int, ...]) -> None:
        start, end, region = pages[0], min(pages[-1] + PAGE, copy.end), copy.region
        before = copy.contents(start, end) if copy.was_whole or copy.earlier_pages else b""
        # Without its file, a page that the process has not touched can only be had from the process.
        self._copy(copy, start, end, None if region.path and not copy.file else _PRIVATE, strict=True)
        copy.pages.update(pages)
        if not self.paused and "w" in region.permissions:
            now = copy.contents(start, end) if before else b""
            self.doubtful.update(
                page
                for page, at in zip(pages, range(0, end - start, PAGE))
                if not (copy.was_whole or page in copy.earlier_pages)
                or now[at : at + PAGE] != before[at : at + PAGE]
            )


def _consecutive(pages: list[int]) -> Iterator[tuple[int, ...]]:
    for _, run in groupby(enumerate(pages), key=lambda each: each[1] - each[0] * PAGE):
        yield from batched((page for _, page in run), _STEP_PAGES, strict=False)


def _spare_memory() -> int:
    """The bytes that this process can take before the machine, or the container it is in, runs short."""
    available = re.search(rb"MemAvailable: +(\d+)", proc.read(".", "meminfo"))
    room = [int(available[1]) << 10 if available else 0]
    group = os.fsdecode(proc.read("self", "cgroup").rpartition(b"0::")[2].strip())
    while True:
        folder = f"../sys/fs/cgroup{group}"
        most, used = (proc.read(folder, name).strip() for name in ("memory.max", "memory.current"))
        if most.isdigit() and used.isdigit():
            room.append(int(most) - int(used))
        if group == os.path.dirname(group):
            return min(room)
        group = os.path.dirname(group)
