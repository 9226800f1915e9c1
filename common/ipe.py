"""The program's IPE entries (`-finfo-table-map`), found whether or not the runtime has indexed them."""

from __future__ import annotations

from array import array
from bisect import bisect_right
from functools import cached_property
from itertools import accumulate
from typing import TYPE_CHECKING

from . import log
from .binary.ipe_nodes import IpeNode, SingleEntry, node_class
from .errors import DamageError
from .query import source_line

if TYPE_CHECKING:
    from collections.abc import Iterator

    from .binary.provenance import Provenance
    from .discovery.runtime import Runtime

_SEARCHES_BEFORE_INDEXING = 64


class IpeIndex:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._node_class = node_class(runtime)
        self._entries: dict[int, Provenance | None] = {}

    @cached_property
    def nodes(self) -> list[IpeNode]:
        runtime, kind = self._runtime, self._node_class
        if kind is None:
            return []
        pending, drained = runtime.image.symbol_named("ipeBufferList"), runtime.image.symbol_named("ipeMap")
        with log.skipping("the runtime's list of IPE nodes", DamageError):
            if kind is not SingleEntry and pending and drained and not runtime.memory.word(drained.address):
                runtime.record("IPE", "the runtime's list")
                return self._listed(kind, runtime.memory.word(pending.address))
        # The first lookup empties the list, but leaves the nodes in each file's data.
        runtime.record("IPE", "a scan of static data")
        return list(self._scanned(kind))

    def _listed(self, kind: type[IpeNode], address: int) -> list[IpeNode]:
        runtime = self._runtime
        nodes = runtime.linked(address, "IpeBufferListNode.next")
        return [kind(runtime, node) for node in nodes if runtime.field(node, "IpeBufferListNode.count")]

    def _scanned(self, kind: type[IpeNode]) -> Iterator[IpeNode]:
        runtime = self._runtime
        for image in runtime.images.all:
            for data in image.writable:
                for address in kind.places(runtime, image, data):
                    try:
                        node = kind(runtime, address)
                    except DamageError:
                        continue
                    if runtime.images.segment_at(node.keys[0]):
                        yield node

    def __len__(self) -> int:
        return self._node_ends[-1] if self.nodes else 0

    @cached_property
    def _node_ends(self) -> list[int]:
        return list(accumulate(len(node.keys) for node in self.nodes))

    @cached_property
    def _keys(self) -> bytes:
        return b"".join(array("Q", node.keys).tobytes() for node in self.nodes)

    @cached_property
    def _position_by_key(self) -> dict[int, int]:
        keys = memoryview(self._keys).cast("Q")
        return dict(zip(keys, range(len(keys))))

    def _position(self, info: int) -> int | None:
        # A few searches cost less than an index of half a million keys.
        if len(self._entries) > _SEARCHES_BEFORE_INDEXING:
            return self._position_by_key.get(info)
        needle = array("Q", [info]).tobytes()
        at = self._keys.rfind(needle)
        while at > 0 and at % 8:
            at = self._keys.rfind(needle, 0, at + 7)
        return at // 8 if at >= 0 else None

    def lookup(self, info: int) -> Provenance | None:
        """The entry for exactly this info pointer."""
        if info not in self._entries:
            position = self._position(info)
            self._entries[info] = None
            if position is not None:
                number = bisect_right(self._node_ends, position)
                node = self.nodes[number]
                with log.skipping("an IPE entry", DamageError):
                    self._entries[info] = node.entry(position - self._node_ends[number] + len(node.keys))
        return self._entries[info]

    def last_of_module(self, info: int) -> int | None:
        """The highest info pointer of the module that has this one, where nodes are by module."""
        position = None if self._node_class is SingleEntry else self._position(info)
        return None if position is None else max(self.nodes[bisect_right(self._node_ends, position)].keys)

    def entries(self, mentioning: str = "") -> Iterator[Provenance]:
        """Every readable entry, except some of those whose strings lack `mentioning`."""
        for node in self.nodes:
            self._runtime.backend.poll_interrupt()
            with log.skipping("a module's IPE entries", DamageError):
                yield from map(node.entry, node.candidates(mentioning))

    @cached_property
    def modules(self) -> set[str]:
        found = set()
        for node in self.nodes:
            with log.skipping("a module's IPE entries", DamageError):
                found.add(node.entry(0).module)
        return found

    def search(self, query: str) -> list[Provenance]:
        """The entries for a module, a binding (`insert`, `Data.Map.insert`), a file or `File.hs:LINE`."""
        if place := source_line(query):
            file, line = place
            found = [e for e in self.entries(file) if line in e.lines and _is_file(e, file)]
        else:
            found = [
                entry
                for entry in self.entries(query.rpartition(".")[2] or query)
                if query in (entry.module, entry.label, f"{entry.module}.{entry.label}", entry.table_name)
                or _is_file(entry, query)
            ]
        return sorted(found, key=lambda entry: (entry.module, not entry.lines, entry.lines.start, entry.info))


def _is_file(entry: Provenance, file: str) -> bool:
    return f"/{entry.file}".endswith(f"/{file.lstrip('/')}")
