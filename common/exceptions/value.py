"""What was thrown: a `SomeException`, which holds a value and the `Exception` dictionary of its type."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

from .. import log
from ..binary.closure_types import FUNCTIONS, THUNKS, ClosureType
from ..closure_decode import name_of
from ..errors import DamageError
from ..target.cpu import code_in

if TYPE_CHECKING:
    from collections.abc import Iterator

    from ..closure_decode import Closure
    from ..stop import Stop

_MAX_WRAPPERS = 8
_MAX_SEARCHED = 200
_CAF_CODE_BYTES = 160


class ExceptionType(NamedTuple):
    name: str
    module: str | None = None

    def matches(self, wanted: str) -> bool:
        """`wanted` may be qualified. base's own modules are matched without their `Internal`."""
        module, _, name = {"IOError": "IOException"}.get(wanted, wanted).rpartition(".")
        modules = ("", self.module, (self.module or "").replace(".Internal.", "."), "Control.Exception")
        return name == self.name and module in modules


class Thrown(NamedTuple):
    # From the outside in: `SomeAsyncException`, say, and then `AsyncException`. Empty if they are not known.
    types: tuple[ExceptionType, ...] = ()
    payload: int | None = None  # the value itself, which may be a thunk
    constructor: str | None = None  # the payload's
    is_inferred: bool = False  # the SomeException is still a thunk, and its code refers to that type

    @property
    def type(self) -> str | None:
        return self.types[-1].name if self.types else None

    def matches(self, wanted: str) -> bool:
        """By the name of a type, of one of its hierarchy, or of the constructor."""
        return wanted in ("SomeException", self.constructor) or any(t.matches(wanted) for t in self.types)


def thrown_value(stop: Stop, pointer: int) -> Thrown:
    with log.skipping("the exception", DamageError):
        dictionaries, payload = unwrap(stop, pointer)
        if payload is None:
            return _of_thunk(stop, stop.closures.value_at(pointer))
        constructor = stop.closures.value_at(payload).constructor
        types = filter(None, (_type_of(stop, dictionary) for dictionary in dictionaries))
        return Thrown(tuple(types), payload, constructor.name if constructor else None)
    return Thrown()


def unwrap(stop: Stop, pointer: int) -> tuple[list[Closure], int | None]:
    """The dictionaries and the payload, through wrappers like `SomeAsyncException`. None for a thunk."""
    dictionaries: list[Closure] = []
    payload = None
    for _ in range(_MAX_WRAPPERS):
        closure = stop.closures.value_at(pointer)
        # Since GHC 9.10 a SomeException has its context between the two.
        sizes = (2, 3) if _is(closure, "SomeException") else (2,)
        fields = closure.pointers if closure.constructor else []
        dictionary = stop.closures.value_at(fields[0]) if len(fields) in sizes else None
        if dictionary is None or not (_is(dictionary, "C:Exception") or len(sizes) > 1):
            break
        dictionaries.append(dictionary)
        pointer = payload = fields[-1]
    return dictionaries, payload


def _is(closure: Closure, name: str) -> bool:
    return name_of(closure) == name


def _type_of(stop: Stop, dictionary: Closure) -> ExceptionType | None:
    """From its Typeable superclass, which needs neither symbols nor provenance."""
    return _represented(stop, dictionary.pointers[0]) if _is(dictionary, "C:Exception") else None


def _represented(stop: Stop, pointer: int) -> ExceptionType | None:
    at = stop.closures.value_at
    with log.skipping("an evaluated TypeRep", DamageError):
        representation = at(pointer)
        for _ in range(_MAX_WRAPPERS):
            if _is(representation, "TyCon"):
                return _named(stop, list(map(at, representation.pointers)))
            if _is(representation, "TrApp") or _is(representation, "TrTyCon"):
                representation = at(representation.pointers[0])
    # It is a CAF that has not run, or that has been collected. Its code has the type's name at hand.
    constants = _constants(stop, stop.closures.at(pointer))
    return _named(stop, [*constants, *(at(p) for c in constants if _is(c, "TyCon") for p in c.pointers)])


def _constants(stop: Stop, caf: Closure) -> list[Closure]:
    """The static closures that a CAF's code starts with. Those that need no collection are in no SRT."""
    table = caf.table if caf.type == ClosureType.THUNK_STATIC else stop.closures.caf_code(caf.address)
    code = range(table.address, table.address + _CAF_CODE_BYTES) if table else range(0)
    return list(filter(None, map(stop.closures.find_value, code_in(stop.memory).addresses_loaded(code))))


def _constant_of(stop: Stop, thunk: Closure, known: ExceptionType) -> str | None:
    """The runtime throws a CAF for each of AsyncException's constructors."""
    constants = _constants(stop, thunk) if known.name == "AsyncException" else ()
    constructors = (each.constructor for each in constants if not each.pointers)
    return next((each.name for each in constructors if each and each.module == known.module), None)


def _named(stop: Stop, parts: list[Closure]) -> ExceptionType | None:
    """Among them are a TyCon's module and name."""

    def text(name: Closure) -> str | None:
        return stop.memory.c_string(name.words[0], 256) if _is(name, "TrNameS") else None

    modules = (text(stop.closures.value_at(part.pointers[1])) for part in parts if _is(part, "Module"))
    name = next(filter(None, map(text, parts)), None)
    return ExceptionType(name, next(modules, None)) if name else None


def _of_thunk(stop: Stop, thunk: Closure) -> Thrown:
    """It will call `toException`, so the nearest dictionary that it refers to is that of the type."""
    rethrown = None
    for level in _levels(stop, thunk):
        types = {_type_of(stop, closure) for closure in level} - {None}
        if stop.runtime.version < (9, 2, 0):  # Its code refers to the TypeRep, and not to the dictionary.
            cafs = (each for each in level if each.type == ClosureType.THUNK_STATIC or _is(each, "TrTyCon"))
            types |= {each for caf in cafs if (each := _represented(stop, caf.address)) and each.module}
        own = [each for each in types if each and each.name != "SomeException"]
        if own:
            return (
                Thrown(tuple(own), None, _constant_of(stop, thunk, own[0]), True)
                if len(own) == 1
                else Thrown()
            )
        rethrown = rethrown or next((closure for closure in level if _is(closure, "SomeException")), None)
        if rethrown and types:
            break
    return thrown_value(stop, rethrown.address)._replace(is_inferred=True) if rethrown else Thrown()


def _levels(stop: Stop, thunk: Closure) -> Iterator[list[Closure]]:
    """What its code can reach, nearest first: free variables and static references, but no data."""
    level, seen = [thunk], {thunk.address}
    while level and len(seen) < _MAX_SEARCHED:
        pointers = []
        for closure in level:
            is_srt = name_of(closure).startswith("SRT")
            if is_srt or closure.type in THUNKS | FUNCTIONS:
                pointers += [*closure.pointers, stop.tables.srt(closure.table)]
        level = []
        for pointer in filter(None, pointers):
            with log.skipping("what a thunk refers to", DamageError):
                closure = stop.closures.value_at(pointer)
                level += [closure] * (closure.address not in seen)
                seen.add(closure.address)
        yield level


def makers(stop: Stop, pointer: int) -> list[Closure]:
    """The thunk that was thrown, the thunks that it holds, and the call stack that `error` was given."""
    with log.skipping("what made an exception", DamageError):
        thunk = stop.closures.value_at(pointer)
        parts = map(stop.closures.value_at, thunk.pointers[:_MAX_WRAPPERS] if thunk.type in THUNKS else ())
        return [each for each in (thunk, *parts) if each.type in THUNKS or _is(each, "PushCallStack")]
    return []


def call_sites(stop: Stop, closure: Closure) -> Iterator[tuple[str, str]]:
    """Each function of a `CallStack`, innermost first, with where it was called."""

    def text(pointer: int) -> str | None:
        """From GHC 9.6, the address of a literal follows its CAF's fields."""
        literal = stop.memory.word(pointer + stop.runtime.layout.sizes["StgIndStatic"])
        segment = stop.runtime.images.segment_at(pointer) and stop.runtime.images.segment_at(literal)
        return stop.memory.c_string(literal, 256) if segment and segment.permissions == "r" else None

    with log.skipping("a call stack", DamageError):
        for _ in range(_MAX_WRAPPERS):
            if not _is(closure, "PushCallStack"):
                return
            name, place, rest = closure.pointers
            source = stop.closures.value_at(place)
            if _is(source, "SrcLoc") and (function := text(name)) and (file := text(source.pointers[2])):
                line, column = (stop.closures.value_at(each).words[:1] for each in source.pointers[3:5])
                yield function, ":".join(map(str, (file, *line, *column)))
            closure = stop.closures.value_at(rest)
