"""Constructors, from the `$tc'Name` closures that GHC makes so that they can be promoted to types.

Each is a `TyCon` whose kind is the constructor's type, with synonyms expanded. Newer releases leave out
its constraints.
"""

from __future__ import annotations

import re
from itertools import islice
from typing import TYPE_CHECKING

from .. import log
from ..closure_decode import Closures
from ..errors import DamageError
from .declarations import DataCon, DeclaredField, assumed_fixity
from .syntax import FUNCTION, LIST, UNKNOWN, Type

if TYPE_CHECKING:
    from collections.abc import Iterator

    from ..binary.info_tables import InfoTables
    from ..closure_decode import Closure
    from ..discovery.runtime import Runtime
    from .static_data import StaticData

_MAX_FIELDS = 1000
_MAX_NODES = 20_000  # in one constructor's type
_MAX_DEPTH = 40
_MAX_NAMESAKES = 16
_RENAMED = {"List": LIST, "Unit": "()", "FUN": FUNCTION}


class Typeables:
    def __init__(self, runtime: Runtime, tables: InfoTables, data: StaticData) -> None:
        self._runtime, self._tables, self._data = runtime, tables, data
        self._header = runtime.layout.sizes["StgHeader"]
        self._closures = Closures(runtime, tables)
        self._names: dict[int, tuple[Type, int]] = {}
        self._nodes = 0  # that have been read of one constructor's type

    def constructors(self, module: str, unit: str) -> dict[str, DataCon]:
        found = {}
        for closure in self._type_constructors(module, unit):
            with log.skipping(f"the Typeable data at {closure.address:#x}", DamageError):
                name = self._string(closure.pointers[1])
                if name.startswith("'") and name[1:]:
                    found[name[1:]] = self._constructor(name[1:], closure.pointers[2])
        return found

    def _type_constructors(self, module: str, unit: str) -> Iterator[Closure]:
        """From the module's name to its `TrNameS`, its `Module`, and each `TyCon` that points to that."""
        strings = self._data.find_constant(module.encode() + b"\0")
        for string in islice(strings, _MAX_NAMESAKES):
            for name in self._holders(string, "TrNameS", 0):
                for home in self._holders(name.address + 1, "Module", 1, name.address):
                    if not unit or self._string(home.pointers[0]) == unit:
                        yield from self._holders(home.address + 1, "TyCon", 0, home.address)
                        return

    def _holders(self, word: int, constructor: str, field: int, near: int = 0) -> Iterator[Closure]:
        for at in self._data.find_word(word, near):
            address = at - self._header - field * self._runtime.word_size
            if self._tables.find(self._runtime.memory.word_at(address) or 0):
                with log.skipping(f"the {constructor} at {address:#x}", DamageError):
                    yield self._expect(address, constructor)

    def _expect(self, pointer: int, name: str) -> Closure:
        closure = self._closures.value_at(pointer)
        pointers = {"TrNameS": 0, "Module": 2, "TyCon": 3}[name]
        if not closure.constructor or closure.constructor.name != name or closure.table.pointers != pointers:
            raise DamageError(pointer, f"{pointer:#x} is not a {name}")
        return closure

    def _string(self, name: int) -> str:
        return self._runtime.memory.c_string(sum(self._expect(name, "TrNameS").words[:1]), 512) or "_"

    def _constructor(self, name: str, kind: int) -> DataCon:
        fields: list[DeclaredField] = []
        self._nodes = dictionaries = 0
        while (node := self._node(kind))[0] == "KindRepFun" and len(fields) < _MAX_FIELDS:
            argument, kind = node[1].pointers
            if not fields and self._is_constraint(argument):
                dictionaries += 1
            else:
                fields.append(DeclaredField(self._type(argument, 0)))
        fixity = assumed_fixity(name, len(fields))
        return DataCon(name, tuple(fields), self._type(kind, 0), dictionaries or None, fixity)

    def _is_constraint(self, pointer: int) -> bool:
        name, closure = self._node(pointer)
        if name != "KindRepTyConApp":
            return False
        kind = self._type(self._expect(closure.pointers[0], "TyCon").pointers[2], 0)
        while kind.name == FUNCTION and kind.arguments:
            kind = kind.arguments[-1]
        return kind.name in ("Constraint", "CONSTRAINT")

    def _node(self, pointer: int) -> tuple[str, Closure]:
        closure = self._closures.value_at(pointer)
        name = closure.constructor.name if closure.constructor else ""
        self._nodes += 1
        has_two = name in ("KindRepFun", "KindRepApp", "KindRepTyConApp", ":")
        if self._nodes > _MAX_NODES or (has_two and closure.table.pointers != 2):
            raise DamageError(pointer, f"{pointer:#x} is not part of a type")
        return name, closure

    def _type(self, pointer: int, depth: int) -> Type:
        name, closure = self._node(pointer)
        if depth > _MAX_DEPTH:
            return UNKNOWN
        if name == "KindRepVar":
            index = self._closures.value_at(closure.pointers[0]) if closure.pointers else closure
            return Type("t" + "".join(map(str, index.words)))
        if name in ("KindRepFun", "KindRepApp"):
            left, right = (self._type(each, depth + 1) for each in closure.pointers)
            applied = left._replace(arguments=(*left.arguments, right))
            return Type(FUNCTION, (left, right)) if name == "KindRepFun" else applied
        if name == "KindRepTypeLitS" and closure.words:
            return Type(self._runtime.memory.c_string(closure.words[0], 512) or "_")
        if name != "KindRepTyConApp":
            return UNKNOWN
        (head, kinds), rest, arguments = self._named(closure.pointers[0]), closure.pointers[1], []
        while (cell := self._node(rest))[0] == ":":
            argument, rest = cell[1].pointers
            arguments.append(self._type(argument, depth + 1))
        return head._replace(arguments=tuple(arguments[kinds:]))

    def _named(self, pointer: int) -> tuple[Type, int]:
        """With the number of its arguments that are kinds."""
        if pointer not in self._names:
            closure = self._expect(pointer, "TyCon")
            unit, module = map(self._string, self._expect(closure.pointers[0], "Module").pointers)
            name = self._string(closure.pointers[1])
            if module.startswith("GHC."):
                size = re.fullmatch(r"Tuple(\d\d?)", name)
                name = f"({',' * (int(size[1]) - 1)})" if size else _RENAMED.get(name, name)
            self._names[pointer] = Type(name, (), module, unit), sum(closure.words[-1:])
        return self._names[pointer]
