"""The runtime's code that every exception passes through (`rts/Exception.cmm`, `rts/RaiseAsync.c`)."""

from __future__ import annotations

from itertools import pairwise
from typing import TYPE_CHECKING, NamedTuple

from .. import log
from ..binary.closure_types import ClosureType
from ..errors import InspectError
from ..target.cpu import code_in

if TYPE_CHECKING:
    from collections.abc import Iterator

    from ..binary.info_tables import InfoTable, InfoTables
    from ..discovery.reader import Reader

_SYMBOLS = ("stg_raisezh", "raiseAsync", "stg_raiseIOzh", "stg_maskAsyncExceptionszh")
_FILE_REACH = 4096  # of the code of Exception.cmm, on each side of the catch frame's table
_LEAST_RAISE_ASYNC_BYTES = 768
_SEARCH_STEP = 1 << 20


class ThrowSites(NamedTuple):
    synchronous: int  # stg_raisezh, with the exception in R1
    asynchronous: int | None  # raiseAsync, for throwTo and the runtime's own exceptions
    in_io: int | None  # stg_raiseIOzh, which only jumps to the first
    mask: int | None  # stg_maskAsyncExceptionszh, with which `bracket` and `finally` start


def throw_sites(runtime: Reader, tables: InfoTables) -> ThrowSites:
    """The runtime need not have started, but its library must be loaded."""
    found = [symbol.address if (symbol := runtime.image.symbol_named(name)) else None for name in _SYMBOLS]
    if None in found and runtime.machine.cpu in ("x86_64", "i386"):
        candidates = (_beside(runtime, tables, table) for table in _catch_frames(runtime, tables))
        by_code = next(filter(None, candidates), None)
        log.found("where exceptions are thrown", "beside the catch frame: %s", by_code)
        found = [named or unnamed for named, unnamed in zip(found, by_code or found)]
    synchronous, *others = found
    if synchronous is None:
        raise InspectError(
            "cannot find where this program throws exceptions; use a copy that is not stripped"
        )
    return ThrowSites(synchronous, *others)


def _catch_frames(runtime: Reader, tables: InfoTables) -> Iterator[InfoTable]:
    """From the end of the code, since the runtime is linked last."""
    last_word = runtime.layout.constants["CATCH_FRAME"]  # of its table: the type, and no SRT
    for start, end, permissions in reversed(runtime.image.segments):
        for low in reversed(range(start, end, _SEARCH_STEP)) if "x" in permissions else ():
            for slot in runtime.memory.find_word(last_word, range(low, min(end, low + _SEARCH_STEP))):
                table = tables.find(slot + runtime.word_size)
                if table and table.type == ClosureType.CATCH_FRAME:
                    yield table


def _beside(runtime: Reader, tables: InfoTables, catch: InfoTable) -> ThrowSites | None:
    """In order: frames that restore the mask, mask#, killThread#, the catch frame, a thunk that throws."""
    code, word = code_in(runtime.memory), runtime.word_size

    def nearest(step: int, kind: ClosureType) -> int | None:
        addresses = range(catch.address + step, catch.address + _FILE_REACH * step // word, step)
        return next((at for at in addresses if (table := tables.find(at)) and table.type == kind), None)

    def procedures(start: int, end: int) -> Iterator[int]:
        """Where code starts that the code before it cannot run into."""
        listing = (each for each in code.listing(range(start, end)) if each[2] not in ("nop", "int3", "xchg"))
        return (this[0] for last, this in pairwise(listing) if last[2] == "jmp")

    thunk, frame = nearest(word, ClosureType.THUNK_1_0), nearest(-word, ClosureType.RET_SMALL)
    synchronous = next(code.jumps(range(thunk, thunk + 256)), None) if thunk else None
    if not (synchronous and frame and 0 < synchronous - catch.address < _FILE_REACH):
        return None
    after = procedures(synchronous, synchronous + _FILE_REACH)
    # Tables lie among that code, so it cannot be decoded from its start.
    callees = (code.callee(at) for at in range(catch.address, frame, -1) if code.follows_call(at))
    functions = (
        at for at in callees if at and (around := runtime.image.function_around(at)) and around.start == at
    )
    return ThrowSites(
        synchronous,
        _raise_async(runtime, next(functions, None)),
        next((start for start in after if code.jump_at(start) == synchronous), None),
        next(procedures(frame, catch.address), None),
    )


def _raise_async(runtime: Reader, thrower: int | None) -> int | None:
    """throwToSingleThreaded, with which a thread kills itself, is a small wrapper in the same file."""
    code, function = code_in(runtime.memory), runtime.image.function_around(thrower) if thrower else None
    for _ in range(3):
        if function is None or len(function) >= _LEAST_RAISE_ASYNC_BYTES:
            return function.start if function else None
        targets = [*code.jumps(function), *map(code.callee, code.calls(function))]
        same_file = (
            at for at in targets if at and at not in function and abs(function.start - at) < 2 * _FILE_REACH
        )
        callees = map(runtime.image.function_around, same_file)
        function = max(filter(None, callees), key=len, default=None)
    return None
