"""All that is known of a program's types, from the binary and from interface files that agree with it."""

from __future__ import annotations

import re
from functools import cache, cached_property, partial
from itertools import islice
from typing import TYPE_CHECKING, NamedTuple

from .. import log
from ..binary import zencoding
from ..binary.closure_types import FUNCTIONS, THUNKS
from ..errors import DamageError
from .builtin import builtin, old_byte_string
from .declarations import HIDDEN, DataCon, Declaration, DeclaredField, Kind, parse_interface
from .freshness import contradiction
from .interface_files import InterfaceFiles, Settings
from .layout import DICTIONARY, Solver
from .primitives import BOXES, Primitives
from .provenance import describe
from .static_data import StaticData
from .syntax import UNKNOWN, Type
from .typeable import Typeables

if TYPE_CHECKING:
    from ..binary.info_tables import Constructor, InfoTable
    from ..binary.ipe_nodes import IpeNode
    from ..binary.provenance import Provenance
    from ..closure_decode import Closure, Closures
    from ..loaded import Binary
    from .storage import Record

_MAX_INTERFACES = 4  # that are tried for one module
_MAX_UNWRAPPING = 12
# A class with one method has that method for its dictionary.
_METHODS = ("TrTyCon", "TrApp", "TrFun", "TrType", "NS", "NB", "Eq#", "EmptyCallStack", "PushCallStack")
_C_TYPES = ("Foreign.C.Types", "System.Posix.Types")


class Module(NamedTuple):
    constructors: dict[str, DataCon]
    types: dict[str, Declaration]
    interface: str | None  # the file that was used


class DataTypes:
    """Use `binary.shared(DataTypes)`."""

    def __init__(self, binary: Binary) -> None:
        self._binary, self._runtime = binary, binary.reader
        self._data = StaticData(self._runtime)
        self._typeables = Typeables(self._runtime, binary.tables, self._data)
        self.primitives = Primitives.of_runtime(self._runtime)
        self._solver = Solver(self.primitives, self._runtime.layout.sizes["StgHeader"], self._to_unpack)
        self._homes: dict[str, tuple[str, str] | None] = {}  # by a type's bare name
        self._in_binary = cache(self._read_binary)
        self.files = binary.shared(InterfaceFiles)
        self._forget()

    def configure(self, settings: Settings) -> None:
        self.files.configure(settings)
        self._forget()

    def _forget(self) -> None:
        self.problems: dict[str, str] = {}  # by module: why an interface file that was found was not used
        self._modules: dict[tuple[str, str], Module] = {}
        self._units: dict[str, str] = {}  # of the modules that have been read
        self._declarations: dict[tuple[str, str], Declaration | None] = {}
        self._records: dict[Constructor, Record] = {}
        self._unsolved: set[tuple[object, ...]] = set()  # constructors, with what their fields led to

    def record(self, closure: Closure, closures: Closures) -> Record | None:
        """How a constructor lays out its fields. What this closure points to may settle a doubt."""
        constructor = self._binary.tables.constructor(closure.table)
        if constructor in self._records or not constructor.module:
            return self._records.get(constructor)
        ways = self._ways_to_declare(constructor)
        pointees = [*map(closures.find_value, closure.pointers)] if ways else []
        evidence = (constructor, *(each and (each.constructor or each.type) for each in pointees))
        if evidence in self._unsolved:
            return None

        def fits(index: int, type: Type) -> bool:
            """Merely to check an interface file, no other is read."""
            is_at_hand = builtin(type.name, type.module) or self.has_read(type.module) or not type.module
            is_costly = not is_at_hand and all(field.unpacked is not None for field in declared.fields)
            return index < len(pointees) and (is_costly or self._fits(type, pointees[index]))

        size = closure.table.pointers, closure.table.non_pointers
        for declared in ways:
            if record := self._solver.record(constructor, declared, size, None if declared.worker else fits):
                return self._records.setdefault(constructor, record)
            log.skipped(
                f"a declaration of {constructor.qualified}", "no single layout of it fits the closure"
            )
        self._unsolved.add(evidence)
        return None

    def _ways_to_declare(self, constructor: Constructor) -> list[DataCon]:
        """The best first: with an interface file, from the binary, and as its worker alone has it."""
        module, unit, name = constructor.module, constructor.unit, constructor.name
        best = self.module(module, unit).constructors.get(name)
        described, bare = self._in_binary(module, unit)[0].get(name), None
        if described and described.worker:
            held = tuple(DeclaredField(type, None, unpacked=False, written=type) for type in described.worker)
            bare = described._replace(fields=held, fixity=None)
        return list(dict.fromkeys(filter(None, (best, described, bare))))

    def _fits(self, type: Type, closure: Closure | None, depth: int = 0) -> bool:
        """False only if the closure cannot be of the type."""
        if closure is None or depth > _MAX_UNWRAPPING:
            return True
        found, is_code = closure.constructor, closure.type in THUNKS or closure.type in FUNCTIONS
        if type is DICTIONARY:
            return is_code if found is None else found.name.startswith("C:") or found.name in _METHODS
        if type.is_variable:
            return type is UNKNOWN or not (found and found.name.startswith("C:"))
        if type.name.endswith("#"):
            return found is None and not is_code
        if found is None:
            return True
        if found.name.startswith("C:") or type.name == "->":
            return False
        declaration = self.declaration(type)
        if declaration is None:
            return True
        is_librarys = builtin(type.name, type.module) and declaration.head.unit != "base"
        if not declaration.constructors or is_librarys:  # Libraries rename constructors.
            return found.name not in BOXES or declaration.kind is not Kind.DATA
        if any(each.name == found.name for each in declaration.constructors):
            return True
        if declaration.kind is not Kind.DATA:
            return self._fits(declaration.unwrapped(type), closure, depth + 1)
        # Some of a module's constructors may have left no trace.
        return found.module == declaration.head.module and not self.declares(found)

    def has_read(self, module: str) -> bool:
        return module in self._units

    def declares(self, constructor: Constructor) -> bool:
        return constructor.name in self.module(constructor.module, constructor.unit).constructors

    def declaration(self, type: Type) -> Declaration | None:
        key = type.name, type.module
        if key not in self._declarations:
            self._declarations[key] = None if type.is_variable else self._declaration(type)
        return self._declarations[key]

    def _to_unpack(self, type: Type) -> Declaration | None:
        """A bare name is sought in every module's provenance, since a worker's type will check the result."""
        if type.module or builtin(type.name, ""):
            return self.declaration(type)
        if type.name not in self._homes:
            result = re.compile(rf"-> {re.escape(type.name)}( \w+)*$")
            functions = (e for e in self._binary.ipe.entries(type.name) if e.table_name == f"{e.label}_info")
            found = {(e.module, e.unit) for e in functions if e.label[:1].isupper() and result.search(e.type)}
            self._homes[type.name] = found.pop() if len(found) == 1 else None
        home = self._homes[type.name]
        return home and self.declaration(Type(type.name, type.arguments, *home))

    def _declaration(self, type: Type) -> Declaration | None:
        known = builtin(type.name, type.module)
        if known is None:
            is_declared = type.module and not type.name.endswith("#")
            return self.module(type.module, type.unit).types.get(type.name) if is_declared else None
        if known.head.unit in ("text", "bytestring") and known.constructors:
            return self._of_this_version(known, type.unit)
        if known.constructors and (box := known.constructors[0]).name in BOXES:
            held = DeclaredField(Type(self.primitives.boxed_by(BOXES[box.name])), unpacked=False)
            return known._replace(constructors=(box._replace(fields=(held,)),))
        return known

    def _of_this_version(self, known: Declaration, unit: str) -> Declaration:
        """Without a trace of the package, it is taken to be the one that came with GHC."""
        version = self._runtime.version
        if known.head.name == "Text":
            unit = unit or self._data.unit_of("Data.Text.Internal.Text\0")
            return known._replace(head=known.head._replace(unit=unit or f"text-{1 + (version >= (9, 4))}"))
        if unit:
            is_old = "-0.10." in unit
        else:
            is_old = version < (9, 2) and not self._data.unit_of("Data.ByteString.Internal.Type.")
        return old_byte_string() if is_old and known.head.name == "ByteString" else known

    def module(self, name: str, unit: str) -> Module:
        if not unit:
            unit = self._units[name] if name in self._units else self._data.unit_of(f"{name}.")
        if (name, unit) not in self._modules:
            self._modules[name, unit] = self._read_module(name, unit)
            self._units.setdefault(name, unit)
        return self._modules[name, unit]

    @cached_property
    def _provenance(self) -> dict[str, list[IpeNode]]:
        nodes: dict[str, list[IpeNode]] = {}
        for node in self._binary.ipe.nodes:
            with log.skipping("a module's provenance", DamageError):
                nodes.setdefault(node.entry(0).module, []).append(node)
        return nodes

    def may_declare(self, module: str, unit: str, type: str) -> bool:
        """Without running a compiler."""
        known, _ = self._in_binary(module, unit)
        if known:
            return any(each.result.name == type for each in known.values())
        return self.files.mentions(module, unit, type)

    def _read_binary(self, name: str, unit: str) -> tuple[dict[str, DataCon], dict[str, str]]:
        """A module's constructors, and its newtypes' labels."""
        entries: list[Provenance] = []
        for node in self._provenance.get(name, ()):
            with log.skipping(f"the provenance of {name}", DamageError):
                if node.entry(0).unit in ("", unit) or not unit:
                    entries += map(node.entry, range(len(node.keys)))
        described, typed = describe(entries, self._binary.tables), self._typeables.constructors(name, unit)
        own = {each.result.name for each in described.constructors.values()}
        known = {}
        for each in dict.fromkeys([*described.constructors, *typed]):
            placed = described.constructors.get(each)
            merged = _merged(_at_home(placed, own, name, unit), typed.get(each)) if placed else typed[each]
            table = described.tables.get(each) or self._table(name, unit, each)
            known[each] = merged._replace(tag=table and table.srt_or_tag)
        return known, described.newtype_labels

    def _read_module(self, name: str, unit: str) -> Module:
        known, labels = self._in_binary(name, unit)
        declarations, path = self._interface(name, unit, known)
        if path is None:
            declarations = _declarations(known, labels)
        log.found(f"the types of {name}", "in %s", path or f"the binary: {len(known)} constructors")
        completed = [_completed(each, known if path else {}, name, unit) for each in declarations]
        return Module(
            known | {each.name: each for declaration in completed for each in declaration.constructors},
            {each.head.name: each for each in completed if all(a.is_variable for a in each.head.arguments)},
            path,
        )

    def _symbol(self, module: str, unit: str, suffix: str, name: str) -> int | None:
        parts = map(zencoding.encode, (unit, module, name)[unit in ("", "main") :])
        symbol = self._runtime.images.symbol_named("_".join([*parts, suffix]))
        return symbol and symbol.address

    def _table(self, module: str, unit: str, constructor: str) -> InfoTable | None:
        address = self._symbol(module, unit, "con_info", constructor)
        return self._binary.tables.find(address) if address else None

    def _interface(
        self, name: str, unit: str, known: dict[str, DataCon]
    ) -> tuple[list[Declaration], str | None]:
        for path, is_installed in islice(self.files.candidates(name, unit), _MAX_INTERFACES):
            text = self.files.show(path)
            if not text.startswith(f"interface {name} "):
                self.problems.setdefault(name, f"{path} needs GHC {self.files.release} to be read")
                continue
            declarations = parse_interface(text, name)
            why = contradiction(declarations, known, self._data, partial(self._symbol, name, unit, "closure"))
            is_confirmed = is_installed or self.files.is_named(path) or any(c.worker for c in known.values())
            if not why and not is_confirmed and self.files.is_newer_than_program(path):
                why = "it is newer than the program"
            if not why:
                self.problems.pop(name, None)
                return declarations, path
            log.skipped(path, why)
            self.problems.setdefault(name, f"{path} is from another build: {why}")
        return [], None


def _at_home(constructor: DataCon, own: set[str], module: str, unit: str) -> DataCon:
    """Provenance qualifies no name, but those that the module declares are its own."""

    def placed(type: Type) -> Type:
        home = (module, unit) if type.name in own else ()
        return Type(type.name, tuple(map(placed, type.arguments)), *home)

    fields = tuple(field._replace(type=placed(field.type)) for field in constructor.fields)
    return constructor._replace(fields=fields, result=placed(constructor.result))


def _merged(described: DataCon, typed: DataCon | None) -> DataCon:
    """Typeable's types are the better ones: qualified, and without synonyms."""
    if typed is None or len(described.fields) != len(typed.fields):
        return described
    fields = (field._replace(type=other.type) for field, other in zip(described.fields, typed.fields))
    return described._replace(fields=tuple(fields), result=typed.result)


def _completed(declaration: Declaration, known: dict[str, DataCon], module: str, unit: str) -> Declaration:
    """An interface file's declaration, with what the binary adds."""
    constructors = []
    for each in declaration.constructors:
        if found := known.get(each.name):
            typed = _merged(each, found) if all(_is_qualified(field.type) for field in found.fields) else each
            fields = (own._replace(written=other.written) for own, other in zip(typed.fields, found.fields))
            each = typed._replace(fields=tuple(fields), worker=found.worker)
        is_bare = declaration.kind is Kind.NEWTYPE and module.endswith(_C_TYPES)
        constructors.append(each._replace(name=HIDDEN) if is_bare else each)
    head = declaration.head._replace(module=module, unit=unit)
    return Declaration(declaration.kind, head, tuple(constructors))


def _is_qualified(type: Type) -> bool:
    has_home = bool(type.unit) or type.name == "->" or (type.is_variable and type.name[1:].isdigit())
    return has_home and all(map(_is_qualified, type.arguments))


def _declarations(known: dict[str, DataCon], labels: dict[str, str]) -> list[Declaration]:
    """From the binary alone."""
    by_type: dict[str, list[DataCon]] = {}
    for each in known.values():
        by_type.setdefault(each.result.name, []).append(each)
    declarations = []
    for name, constructors in by_type.items():
        first, kind = constructors[0], Kind.DATA
        tags = sorted(-1 if each.tag is None else each.tag for each in constructors)
        if tags == list(range(len(tags))):
            constructors.sort(key=lambda each: each.tag or 0)
        elif len(constructors) == len(first.fields) == 1 and first.tag is None:
            kind, field = Kind.WRAPPER, first.fields[0]._replace(label=labels.get(name) or None)
            constructors = [first._replace(fields=(field,))]
        else:
            constructors = [each._replace(tag=None) for each in constructors]
        head = first.result._replace(arguments=tuple(Type("_") for _ in first.result.arguments))
        declarations.append(Declaration(kind, head, tuple(constructors)))
    return declarations
