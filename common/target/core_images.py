"""Finding the executable and the libraries of a process, or of a core that may come from another machine."""

from __future__ import annotations

import os
import re
from itertools import groupby
from typing import TYPE_CHECKING, Protocol

from ..errors import DamageError, InspectError
from .core_file import CoreFile
from .core_memory import CoreMemory
from .elf_file import open_elf
from .elf_image import ElfImage
from .local_process import locate, regions_of
from .matching import difference

if TYPE_CHECKING:
    from collections.abc import Callable, Iterable, Iterator

    from .backend import Bytes, Mapping
    from .machine import Machine

_LOADER = re.compile(r"ld(-.*|64)\.so")
_PROC_LINK = re.compile(r"/proc/\d+/(exe|(map_files|fd)/[^/]+)")
_DT_DEBUG = 21
_MAX_LIBRARIES = 4096
_MAX_LINKS = 40


class MappedFiles(Protocol):
    """What a core, or /proc, says about a process's files."""

    path: str
    pid: int
    machine: Machine
    entry_point: int | None
    started_as: str
    files: list[Mapping]

    def dumped(self, address: int, size: int) -> Bytes: ...


def loaded_files(files: Iterable[Mapping], read: Callable[[int, int], Bytes]) -> dict[str, int]:
    """Where each file starts. One with a single mapping was mapped as data, and not loaded."""
    starts: dict[str, int] = {}
    for path, run in groupby(files, key=lambda file: file.path):
        first, *rest = run
        if rest and first.offset == 0 and bytes(read(first.start, 4)) in (b"", b"\x7fELF"):
            starts.setdefault(path, first.start)
    return starts


def is_loader(path: str) -> bool:
    """The kernel and the debuggers take the dynamic loader for the program of `ld.so PROGRAM`."""
    return bool(_LOADER.match(os.path.basename(path)))


def program_among(paths: Iterable[str]) -> str | None:
    return next((path for path in paths if ".so" not in os.path.basename(path)), None)


class CoreImages:
    """`known` holds files that a debugger has found. `remedy` says how to point this front-end at others."""

    def __init__(
        self,
        core: MappedFiles,
        executable: str | None,
        sysroot: str | None,
        known: Iterable[str],
        remedy: str,
    ) -> None:
        if sysroot and not os.path.isdir(sysroot):
            raise InspectError(f"the sysroot {sysroot} is not a folder")
        self._core = core
        self._sysroot = sysroot
        self._known = {os.path.basename(name): p for p in known for name in (p, os.path.realpath(p))}
        self._folders = [os.path.dirname(path) for path in (executable, core.path) if path]
        self._folders += [sysroot] if sysroot else []
        # While the process lives, its files can be had even if they were deleted or lie in a container.
        self._live = {region.path: region for region in regions_of(core.pid)}
        mapped = loaded_files(core.files, core.dumped)
        named = self._executable_name(mapped)
        self.all = [self._executable(executable, named, mapped.pop(named, None))]
        problems: dict[str, list[str]] = {}
        by_bias = not core.files
        for path, place in self._linked_libraries() if by_bias else mapped.items():
            found = self._library(path, place, by_bias)
            if isinstance(found, ElfImage):
                self.all.append(found)
            elif found:
                problems.setdefault(found, []).append(path)
        self.caveats = [f"{_some(paths)} {problem}; {remedy}" for problem, paths in problems.items()]

    def _executable_name(self, mapped: dict[str, int]) -> str:
        entry = self._core.entry_point or 0
        named = next((file.path for file in self._core.files if file.start <= entry < file.end), "")
        return (is_loader(named) and program_among(mapped)) or named or self._core.started_as

    def _candidates(self, named: str) -> list[str]:
        live = locate(self._core.pid, self._live[named]) if named in self._live else None
        path = named.removesuffix(" (deleted)")
        name = os.path.basename(path)
        own = _under(self._sysroot, path) if self._sysroot else path
        beside = (os.path.join(folder, name) for folder in self._folders)
        places = [self._known.get(name) or (own if self._sysroot else live), own, live, *beside, path]
        return list(filter(os.path.isfile, dict.fromkeys(filter(None, places))))

    def _executable(self, given: str | None, named: str, start: int | None) -> ElfImage:
        refusals = []
        for path in [given] if given else self._candidates(named):
            if open_elf(path).header.type == "ET_CORE":
                raise InspectError(f"{path} is a core, where the program that made it is needed")
            for image in self._placements(path, start):
                reason = difference(image, self._core.machine, self._core.dumped)
                if reason is None:
                    return _named(image, named)
                refusals.append(f"{path} is not the program that made the core: {reason}")
        if refusals:
            raise InspectError(f"{refusals[0]}; use the very build that crashed, stripped or not")
        what = f"the core was made by {named}, which is not here" if named else "the core names no program"
        raise InspectError(f"{what}; name the program as well as the core (--exe, in the shell)")

    def _placements(self, path: str, start: int | None) -> Iterator[ElfImage]:
        file = open_elf(path)
        if start is not None:
            yield ElfImage(file, start - file.base)
        elif file.header.type != "ET_DYN":
            yield ElfImage(file, 0)
        elif self._core.entry_point is not None:
            yield ElfImage(file, self._core.entry_point - file.header.entry)
        elif isinstance(self._core, CoreFile):
            yield from (ElfImage(file, header - file.base) for header in self._core.elf_headers())

    def _library(self, path: str, place: int, is_bias: bool) -> ElfImage | str | None:
        """The image, or what is wrong, or None for a file that may not be a library at all."""
        problem = "could not be found"
        for candidate in self._candidates(path):
            try:
                file = open_elf(candidate)
            except InspectError:
                continue
            image = ElfImage(file, place if is_bias else place - file.base)
            if difference(image, self._core.machine, self._core.dumped) is None:
                return _named(image, path)
            problem = "here is not the build that the process loaded"
        return problem if is_bias or ".so" in path or self._core.dumped(place, 4) else None

    def _linked_libraries(self) -> Iterator[tuple[str, int]]:
        """The dynamic loader's own list, of names and load biases, for a core that names no files."""
        if not isinstance(self._core, CoreFile):
            return
        executable, machine = self.all[0], self._core.machine
        memory = CoreMemory(self._core, [executable])

        def words(address: int, count: int) -> list[int]:
            return list(machine.words(memory.read(address, count * machine.word_size)))

        seen: set[int] = set()
        try:
            for header in executable.file.program_headers:
                if header.type == "PT_DYNAMIC":
                    tags = words(header.address + executable.bias, header.file_size // machine.word_size)
                    debug = dict(zip(tags[::2], tags[1::2])).get(_DT_DEBUG)
                    link = words(debug, 2)[1] if debug else 0
                    while link and link not in seen and len(seen) < _MAX_LIBRARIES:
                        seen.add(link)
                        bias, name, _, link = words(link, 4)
                        if "/" in (path := memory.path_at(name)) and bias != executable.bias:
                            yield path, bias
        except DamageError:
            return


def _named(image: ElfImage, name: str) -> ElfImage:
    """A link in /proc does not say what the file was called."""
    if name and _PROC_LINK.fullmatch(image.path):
        image.path = name.removesuffix(" (deleted)")
    return image


def _under(root: str, path: str) -> str:
    """A path as a process with that root would resolve it: absolute links stay inside."""
    done: list[str] = []
    pending, links = path.split("/")[::-1], 0
    while pending:
        part = pending.pop()
        here = os.path.join(root, *done, part)
        if part == "..":
            del done[-1:]
        elif part and links < _MAX_LINKS and os.path.islink(here):
            target, links = os.readlink(here), links + 1
            done = [] if target.startswith("/") else done
            pending += target.split("/")[::-1]
        elif part not in ("", "."):
            done.append(part)
    return os.path.join(root, *done)


def _some(paths: list[str]) -> str:
    """A runtime library comes first, since nothing can be read without it."""
    first = min(paths, key=lambda path: "libHSrts" not in path)
    return first if len(paths) == 1 else f"{first} (like {len(paths) - 1} more)"
