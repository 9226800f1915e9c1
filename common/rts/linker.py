"""The objects that the runtime's own linker has loaded, which debuggers and the system know nothing of."""

from __future__ import annotations

import io
from functools import cached_property
from itertools import takewhile
from typing import TYPE_CHECKING, NamedTuple, cast

from .. import log
from ..errors import DamageError, InspectError
from ..target.image import Image, ListedImage, Segment, Symbol

if TYPE_CHECKING:
    from collections.abc import Iterable, Iterator

    from elftools.elf.sections import SymbolTableSection

    from ..discovery.runtime import Runtime

_SECTIONS_COMPARED = 64
_MAX_PATH = 4096
_MAX_SECTION_BYTES = 1 << 30
_POOL_BYTES = 1 << 30
_MAX_ENTRIES = 10_000_000  # sections or symbols of one object
_PERMISSIONS = {"code_or_rodata": "rx", "rwdata": "rw"}
_NOT_LOADED = ("other", "debug")
_NAMED_TYPES = ("STT_NOTYPE", "STT_OBJECT", "STT_FUNC")


class Section(NamedTuple):
    number: int  # in the object file
    start: int
    end: int
    kind: str  # the runtime's SECTIONKIND_ name in lower case


class LinkedObject(ListedImage):
    """An ObjectCode of `rts/LinkerInternals.h`."""

    def __init__(self, runtime: Runtime, address: int) -> None:
        self._runtime = runtime
        self.address = address
        # A member of an archive is named `libfoo.a(member.o)`.
        name = self._field("archiveMemberName") or self._field("fileName")
        self.path = _path_at(runtime, name)
        self.sections = list(self._sections())
        if runtime.machine.system == "windows":
            # A section that is not loaded passes for code, but points into malloc's heap, far from the rest.
            self.sections = [s for s in self.sections if abs(s.start - self.sections[0].start) < _POOL_BYTES]
        self.start = min((section.start for section in self.sections), default=0)
        self.end = max((section.end for section in self.sections), default=0)

    @property
    def status(self) -> str:
        return _names_by_value(self._runtime, "OBJECT_").get(self._field("status"), "unknown")

    def _field(self, name: str) -> int:
        return self._runtime.field(self.address, f"ObjectCode.{name}")

    def _entries(self, table: str, struct: str) -> range:
        first, count, size = self._field(table), self._field(f"n_{table}"), self._runtime.layout.sizes[struct]
        if count > _MAX_ENTRIES:
            raise DamageError(self.address, f"the object at {self.address:#x} claims {count:,} {table}")
        return range(first, first + count * size if first else 0, size)

    def _is_mapped(self, start: int, size: int) -> bool:
        memory, last = self._runtime.memory, start + size - 1
        mapping = memory.mapping_at(last)
        is_there = bool(mapping.permissions) if mapping else memory.is_readable(last)
        return is_there and size <= _MAX_SECTION_BYTES

    def _sections(self) -> Iterator[Section]:
        field, kinds = self._runtime.field, _names_by_value(self._runtime, "SECTIONKIND_")
        for number, entry in enumerate(self._entries("sections", "Section")):
            start, size = field(entry, "Section.start"), field(entry, "Section.size")
            kind = kinds.get(field(entry, "Section.kind"), "other")
            if start and size and kind not in _NOT_LOADED and self._is_mapped(start, size):
                yield Section(number, start, start + size, kind)

    @cached_property
    def segments(self) -> list[Segment]:
        return sorted(Segment(s.start, s.end, _PERMISSIONS.get(s.kind, "r")) for s in self.sections)

    def distance_to(self, other: Image) -> int:
        """The furthest that a reference between the two may have to reach."""
        return max(self.end - other.start, other.end - self.start)

    def _exported(self) -> dict[str, Symbol]:
        """The linker's own record has no sizes and no local symbols."""
        runtime, symbols = self._runtime, {}
        with log.skipping(f"the linker's symbols for {self.path}", DamageError):
            for entry in self._entries("symbols", "Symbol_t"):
                if pointer := runtime.field(entry, "Symbol_t.name"):
                    name = runtime.memory.c_string(pointer)
                    symbols[name] = Symbol(name, runtime.field(entry, "Symbol_t.addr"), 0)
        return symbols

    def _object_file(self) -> bytes:
        """The linker keeps the file in memory. A core leaves it out if it is mapped and unchanged."""
        from ..target.elf_file import open_elf

        memory, image, size = self._runtime.memory, self._field("image"), self._field("fileSize")
        try:
            return bytes(memory.view(image, size))
        except DamageError:
            mapping = memory.mapping_at(image)
            data = open_elf(mapping.path).data[:] if mapping and mapping.path else b""
            return data if len(data) == size else b""

    def _file_symbols(self) -> Iterator[Symbol]:
        from elftools.elf.elffile import ELFFile

        starts = {section.number: section.start for section in self.sections}
        for table in ELFFile(io.BytesIO(self._object_file())).iter_sections("SHT_SYMTAB"):
            for entry in cast("SymbolTableSection", table).iter_symbols():
                start = starts.get(entry["st_shndx"])
                if (
                    start
                    and entry["st_info"]["type"] in _NAMED_TYPES
                    and entry.name[:1] not in ("", "$", ".")
                ):
                    yield Symbol(entry.name, start + entry["st_value"], entry["st_size"])

    def read_symbols(self) -> Iterable[Symbol]:
        from elftools.common.exceptions import ELFError

        # pyelftools lets all of these through when it meets a damaged header.
        errors = (ELFError, ValueError, OverflowError, LookupError, AssertionError, TypeError)
        with log.skipping(f"the symbol table of {self.path}", InspectError, *errors):
            if found := list(self._file_symbols()):
                return found
        return self._exported().values()


def _path_at(runtime: Runtime, address: int) -> str:
    if runtime.machine.system != "windows":
        return runtime.memory.c_string(address)
    characters = (runtime.memory.read(at, 2) for at in range(address, address + 2 * _MAX_PATH, 2))
    return b"".join(takewhile(b"\0\0".__ne__, characters)).decode("utf-16-le", "replace")


def _names_by_value(runtime: Runtime, prefix: str) -> dict[int, str]:
    constants = runtime.layout.constants.items()
    return {value: name[len(prefix) :].lower() for name, value in constants if name.startswith(prefix)}


def loaded_objects(runtime: Runtime) -> list[LinkedObject]:
    """Oldest first. A break in the list ends it; shared libraries have no sections here, and are left out."""
    objects: list[LinkedObject] = []
    variable = runtime.variable("objects")
    with log.skipping("the rest of the linker's objects", DamageError):
        first = runtime.memory.word(variable) if variable else 0
        objects.extend(LinkedObject(runtime, at) for at in runtime.linked(first, "ObjectCode.next"))
    return [found for found in reversed(objects) if found.sections]


def linker_state(runtime: Runtime) -> object:
    """Something cheap to read that changes whenever an object is loaded."""
    if variable := runtime.symbol("objects"):
        # The newest object may take the place of one that was unloaded, so its sections are compared too.
        with log.skipping("the newest of the linker's objects", DamageError):
            if newest := runtime.memory.word(variable):
                first, count = (
                    runtime.field(newest, f"ObjectCode.{name}") for name in ("sections", "n_sections")
                )
                size = min(count, _SECTIONS_COMPARED) * runtime.layout.sizes["Section"]
                return newest, runtime.memory.read(first, size)
        return None
    if not runtime.exports:  # The runtime was built without its linker.
        return None
    return [each for each in runtime.memory.mappings if "x" in each.permissions]
