"""The on-disk forms of `-finfo-table-map` data (`rts/IPE.h`). A node holds one module's entries."""

from __future__ import annotations

import re
import struct
from abc import ABC, abstractmethod
from functools import cache, cached_property
from typing import TYPE_CHECKING

from ..errors import DamageError
from ..target.scan import SMALLEST_ADDRESS, find_pattern, word_classes
from .provenance import Provenance

if TYPE_CHECKING:
    from collections.abc import Iterator, Sequence

    from ..discovery.runtime import Runtime
    from ..target.image import Image

_MAX_ENTRIES = 1 << 21
_MAX_STRING_BYTES = 1 << 28
_ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"
_BLOCK_MAGIC = 0x4950450049504500
_NODE = "IpeBufferListNode"
_STRINGS = ("table_name", "ty_desc", "label", "unit_id", "module_name", "src_file", "src_span", "srcloc")


class IpeNode(ABC):
    """Constructing one raises DamageError unless there really is a node at the address."""

    # What the node looks like to `target.scan`, and how far into the node that pattern starts.
    pattern: bytes
    pattern_field: str | None = None
    keys: Sequence[int]  # info pointers
    keys_extent: range  # the memory that holds them

    def __init__(self, runtime: Runtime, address: int) -> None:
        self._runtime = runtime
        self._memory = runtime.memory
        self.address = address

    @classmethod
    def places(cls, runtime: Runtime, image: Image, data: range) -> Iterator[int]:
        """The addresses in an image's data whose words look like a node's."""
        before = runtime.layout.offset(cls.pattern_field) if cls.pattern_field else 0
        found = find_pattern(runtime.memory, data.start, data.stop, _fitted(cls.pattern, image))
        return (address - before for address in found)

    @abstractmethod
    def entry(self, index: int) -> Provenance: ...

    def candidates(self, text: str) -> Sequence[int]:
        """The indices of the entries with `text` in a string other than their unit, and perhaps of others."""
        return range(len(self.keys))

    def _require(self, condition: bool) -> None:
        if not condition:
            raise DamageError(self.address, f"the IPE data at {self.address:#x} is damaged")


class SingleEntry(IpeNode):
    """GHC 9.2 to 9.4.2: no nodes, but a static record of C strings for each info table."""

    pattern = b"P{7,}"

    @classmethod
    def places(cls, runtime: Runtime, image: Image, data: range) -> Iterator[int]:
        """Most static closures fit the pattern too, so runs of pointers are sifted by their third word."""
        memory, word = runtime.memory, runtime.word_size
        limit = max((each.end for each in image.segments if "w" not in each.permissions), default=0)
        is_number = cache(lambda string: memory.bytes_at(string, 3).partition(b"\0")[0].isdigit())
        for base, piece in memory.pieces(data.start + -data.start % word, data.stop):
            whole = bytes(piece[: len(piece) - len(piece) % word])
            whole += memory.bytes_at(base + len(whole), 6 * word)  # A record may reach into the next piece.
            words = runtime.machine.words(whole)
            for run in re.finditer(_fitted(cls.pattern, image), word_classes(whole, runtime.machine)):
                for at in range(run.start(), run.end() - 6):
                    if words[at + 2] < limit and words[at + 1] < limit and is_number(words[at + 2]):
                        yield base + at * word

    def __init__(self, runtime: Runtime, address: int) -> None:
        super().__init__(runtime, address)
        info, *self._strings = self._memory.words(address, 7)
        self._require(self._memory.c_bytes(self._strings[1], 3).isdigit())  # the closure type, in decimal
        self._require(self._memory.c_bytes(self._strings[0]).endswith(b"_info"))
        # GHC 9.2's stock runtime has entries for its own Cmm, which say nothing about the program.
        self._require(not self._memory.c_bytes(self._strings[4]).startswith(b"Cmm$"))
        self.keys, self.keys_extent = [info], range(address, address + runtime.word_size)

    def entry(self, index: int) -> Provenance:
        name, _, kind, label, module, location = map(self._memory.c_string, self._strings)
        file, span = _split_location(location)
        return Provenance(self.keys[index], name, kind, label, "", module, file, span)


class _StringTableNode(IpeNode):
    def _field(self, name: str) -> int:
        return self._runtime.field(self.address, f"{_NODE}.{name}")

    def _read_keys(self, start: int, count: int, stride: int) -> None:
        self.keys = self._memory.words(start, count * stride)[::stride]
        self.keys_extent = range(start, start + count * stride * self._runtime.word_size)

    @abstractmethod
    def _entry_bytes(self, index: int, size: int) -> bytes: ...

    @abstractmethod
    def _string(self, offset: int) -> str: ...

    @cached_property
    def _string_places(self) -> tuple[dict[str, int], dict[str, str]]:
        """Where an entry has the offsets of its own strings; and the strings that all entries share."""
        layout = self._runtime.layout
        own = {n: layout.offset(f"IpeBufferEntry.{n}") for n in _STRINGS if layout.has(f"IpeBufferEntry.{n}")}
        shared = {n: self._string(self._field(n)) if layout.has(f"{_NODE}.{n}") else "" for n in _STRINGS}
        return own, shared

    def entry(self, index: int) -> Provenance:
        data = self._entry_bytes(index, self._runtime.layout.sizes["IpeBufferEntry"])
        (own, shared), order = self._string_places, self._runtime.machine.byte_order
        strings = shared | {
            n: self._string(int.from_bytes(data[at : at + 4], order)) for n, at in own.items()
        }
        name, kind, label, unit, module, file, span, location = strings.values()
        file, span = _split_location(location) if location else (file, span)
        return Provenance(self.keys[index], name, kind, label, unit, module, file, span)


class InlineNode(_StringTableNode):
    """GHC 9.4.3 to 9.6: the entries, each with its info pointer, follow the node."""

    pattern = b"[0P]PsP"

    def __init__(self, runtime: Runtime, address: int) -> None:
        super().__init__(runtime, address)
        self._entries = address + runtime.layout.offset(f"{_NODE}.entries")
        self._strings = self._field("string_table")
        name = runtime.field(self._entries, "IpeBufferEntry.table_name")
        count, stride = self._field("count"), runtime.layout.sizes["IpeBufferEntry"] // runtime.word_size
        self._require(0 < count <= _MAX_ENTRIES and name < _MAX_STRING_BYTES)
        self._require(self._memory.c_bytes(self._strings + name, 1024).endswith(b"_info"))
        self._read_keys(self._entries, count, stride)

    def _entry_bytes(self, index: int, size: int) -> bytes:
        return self._memory.read(self._entries + index * size, size)

    def _string(self, offset: int) -> str:
        return self._memory.c_string(self._strings + offset)


class BlobNode(_StringTableNode):
    """GHC 9.8 and later: the node points to its keys, and to entries and strings that may be compressed."""

    pattern = b"[0s]sPP[sP]P[sP]"
    pattern_field = f"{_NODE}.compressed"

    def __init__(self, runtime: Runtime, address: int) -> None:
        super().__init__(runtime, address)
        count = self._field("count")
        self._require(self._field("entries_size") == count * runtime.layout.sizes["IpeBufferEntry"])
        self._require(0 < count <= _MAX_ENTRIES and self._field("compressed") <= 1)
        self._require(self._field("string_table_size") <= _MAX_STRING_BYTES)
        self._read_keys(self._field("tables"), count, 1)

    def _blob(self, name: str) -> bytes:
        size = self._field(f"{name}_size")
        if self._runtime.layout.has(f"{_NODE}.node_id"):
            # These blobs have a section of their own, which may have been stripped.
            start = self._field(f"{name}_block") + 8
            self._require(self._memory.integer(start - 8, 8) == _BLOCK_MAGIC)
        else:
            start = self._field(name)
        # The runtime clears `compressed` before it expands a blob, so only the bytes can be trusted.
        if self._memory.c_bytes(start, 4) == _ZSTD_MAGIC:
            return self._expand(start, size)
        return self._memory.read(start, size)

    def _expand(self, start: int, size: int) -> bytes:
        from ..target.zstd import ZstdDecompressor, ZstdError

        stream = ZstdDecompressor()
        plain = bytearray()
        try:
            while not stream.eof:
                # The compressed length is not recorded. Small steps also bound what a bomb can produce.
                step = 256 - start % 256
                plain += stream.decompress(self._memory.read(start, step))
                start += step
                self._require(len(plain) <= size)
        except ZstdError:
            plain.clear()
        self._require(len(plain) == size)
        return bytes(plain)

    @cached_property
    def _entries(self) -> bytes:
        return self._blob("entries")

    @cached_property
    def _strings(self) -> bytes:
        return self._blob("string_table")

    def _entry_bytes(self, index: int, size: int) -> bytes:
        return self._entries[index * size : (index + 1) * size]

    def _string(self, offset: int) -> str:
        end = self._strings.find(b"\0", offset)
        self._require(end >= 0)
        return self._strings[offset:end].decode(errors="replace")

    def candidates(self, text: str) -> Sequence[int]:
        strings, needle = self._strings, text.encode(errors="replace")
        if needle not in strings:
            return ()
        if not needle or text in self.entry(0).module:
            return range(len(self.keys))
        starts = {strings.rfind(b"\0", 0, at.start()) + 1 for at in re.finditer(re.escape(needle), strings)}
        prefix = self._runtime.machine.struct_prefix
        offsets = struct.unpack(f"{prefix}{len(self._entries) // 4}I", self._entries)
        each = len(offsets) // len(self.keys)
        return list(dict.fromkeys(at // each for at, offset in enumerate(offsets) if offset in starts))


def _fitted(pattern: bytes, image: Image) -> bytes:
    """A position-independent file that has not been loaded lies at 0, where pointers look like counts."""
    return pattern if image.start >= SMALLEST_ADDRESS else re.sub(rb"\[([^]]*P)]|(P)", rb"[s\1\2]", pattern)


def node_class(runtime: Runtime) -> type[IpeNode] | None:
    """None before GHC 9.2, which has no IPE."""
    if runtime.layout.has(f"{_NODE}.tables"):
        return BlobNode
    if runtime.layout.has(f"{_NODE}.string_table"):
        return InlineNode
    return SingleEntry if runtime.version >= (9, 2, 0) else None


def _split_location(location: str) -> tuple[str, str]:
    """`File.hs:3:1-9` or `File.hs:(3,1)-(4,9)`. The file may hold colons of its own."""
    file, *span = location.rsplit(":", 1 if location.endswith(")") else 2)
    return file, ":".join(span)
