"""`ghc catch throw` and `ghc catch uncaught`, and what is said at their stops."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

from ... import log
from ...binary.closure_types import THUNKS
from ...binary.code_name import nearest_users
from ...closure_decode import name_of
from ...debugger.catching import ANY_TYPE, Catch, catch_of_type, nearest_own_frame, throw_here
from ...errors import DamageError, InspectError
from ...exceptions.throw import is_uncaught, sites_of
from ...exceptions.value import makers, thrown_value
from ...values import Limits, show
from ..backtraces import name_json
from ..dispatch import write_lines
from .places import frame_words, source_json, source_lines

if TYPE_CHECKING:
    from argparse import Namespace
    from collections.abc import Iterator

    from ...exceptions.throw import Throw
    from ...render.text import Line, Report
    from ...stop import Stop
    from .session import DebuggerSession

_LIMITS = Limits(depth=5, elements=8, characters=300)
_MACHINERY = re.compile(r"C:.+|Backtraces|\w+CallStack")


def run(session: DebuggerSession, options: Namespace) -> Report:
    catch = catch_of_type(options.type) if "type" in options else Catch(only_uncaught=True)
    program, sites = session.program, None
    # Before the program starts, the runtime may be in a library that is not loaded yet.
    tolerated = () if program.backend.has_process else (InspectError,)
    with log.skipping("where exceptions are thrown", *tolerated):
        sites = program.binary.shared(sites_of)
    caveats = []
    if not sites or not sites.asynchronous:
        remedy = "" if sites else "; for those, set this once the program has started"
        caveats.append(
            f"this misses exceptions from other threads and from the runtime, such as <<loop>>{remedy}"
        )
    return {
        "number": session.set_catchpoint(catch, sites),
        "type": None if catch.type == ANY_TYPE else catch.type,
        "uncaught": catch.only_uncaught,
        "caveats": caveats,
    }


def text(report: Report, options: Namespace) -> Iterator[Line]:
    which = "an uncaught exception" if report["uncaught"] else report["type"] or "any exception"
    yield f"Breakpoint {report['number']}: where Haskell code throws {which}"


def announce_throw(session: DebuggerSession, stop: Stop) -> None:
    with log.skipping("the exception at a catchpoint", InspectError):
        if throw := throw_here(stop):
            write_lines(session, throw_lines(throw_json(session, stop, throw)), wrap=False)


def throw_json(session: DebuggerSession, stop: Stop, throw: Throw) -> Report:
    thrown, nearest = thrown_value(stop, throw.exception), nearest_own_frame(stop, throw)
    frame = nearest and {"description": nearest[1].text, **name_json(nearest[1].name)}
    maker = nearest_users(stop.names.of_table(each.table) for each in makers(stop, throw.exception))
    made = {"description": maker.frame_title(None), **name_json(maker)} if maker and maker.is_users else None
    return {
        "thread": throw.thread.id,
        "type": thrown.type,
        "type_inferred": thrown.is_inferred,
        "address": hex(throw.exception),
        "value": _value_text(stop, thrown.payload or throw.exception),
        "asynchronous": throw.is_async,
        "uncaught": is_uncaught(stop, throw),
        "made_in": made,
        "frame": frame,
        "source": source_json(session, made or frame),
    }


def _value_text(stop: Stop, pointer: int) -> str:
    """An exception is usually still a thunk, whose free variables say more than its code does."""
    with log.skipping("what an exception is made from", DamageError):
        thunk = stop.closures.value_at(pointer)
        parts = map(stop.closures.value_at, thunk.pointers if thunk.type in THUNKS else ())
        kept = [part for part in parts if not _MACHINERY.fullmatch(name_of(part))]
        if kept:
            return f"<unevaluated, from {', '.join(show(stop, part.address, _LIMITS) for part in kept[:3])}>"
    return show(stop, pointer, _LIMITS)


def throw_lines(report: Report) -> Iterator[Line]:
    thread, made, frame = report["thread"], report["made_in"], report["frame"]
    yield [
        (f"Thread {thread}", "heading"),
        " is thrown " if report["asynchronous"] else " throws ",
        (report["type"] or "an exception", "problem"),
        (" (inferred)" * report["type_inferred"], "note"),
        ", which it does not catch" * report["uncaught"],
    ]
    yield ["  exception: ", (report["address"], "address"), f" = {report['value']}"]
    if made:
        yield ["  made in ", *frame_words(made)]
    if frame:
        yield ["  under ", *frame_words(frame)]
    yield from source_lines(report["source"])
    if report["asynchronous"]:
        yield [(f"`ghc stack --thread {thread}` shows where it was.", "note")]
