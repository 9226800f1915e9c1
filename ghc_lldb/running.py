"""Breakpoints that ask Python whether to stop."""

from __future__ import annotations

from typing import TYPE_CHECKING

import lldb

from ghc_common import log
from ghc_common.errors import InspectError

if TYPE_CHECKING:
    from collections.abc import Callable, Iterable

    Test = Callable[[lldb.SBFrame], bool]

_tests: dict[int, Test] = {}  # by the number that a breakpoint passes to `on_hit`


class AddressResolver:
    """Gives one breakpoint many locations. They follow the code if its file is loaded elsewhere."""

    def __init__(self, _point: object, _arguments: object, _namespace: object) -> None:
        pass

    def __callback__(self, _context: object) -> None:
        pass


def breakpoint_at(target: lldb.SBTarget, addresses: Iterable[int]) -> lldb.SBBreakpoint:
    files = lldb.SBFileSpecList()
    point = target.BreakpointCreateFromScript(
        f"{__name__}.AddressResolver", lldb.SBStructuredData(), files, files
    )
    resolve = target.ResolveLoadAddress if target.GetProcess().is_alive else target.ResolveFileAddress
    for address in addresses:
        point.AddLocation(resolve(address))
    return point


def stop_only_if(point: lldb.SBBreakpoint, test: Test) -> None:
    _tests[id(test)] = test
    arguments = lldb.SBStructuredData()
    arguments.SetFromJSON(f'{{"test": {id(test)}}}')
    point.SetScriptCallbackFunction(f"{__name__}.on_hit", arguments)


def on_hit(
    frame: lldb.SBFrame, _location: object, arguments: lldb.SBStructuredData, _namespace: object
) -> bool:
    with log.skipping("a stop on the way", InspectError):
        return _tests[arguments.GetValueForKey("test").GetIntegerValue()](frame)
    return False


def run_until(target: lldb.SBTarget, addresses: Iterable[int], is_wanted: Test) -> str | None:
    """What lldb has to say, if the program stopped for another reason."""
    debugger, process = target.GetDebugger(), target.GetProcess()
    point = breakpoint_at(target, addresses)
    arrived: list[int] = []

    def test(frame: lldb.SBFrame) -> bool:
        if not arrived and is_wanted(frame):
            arrived.append(frame.GetThread().GetThreadID())
            return True
        return False

    was_async = debugger.GetAsync()
    debugger.SetAsync(False)
    try:
        stop_only_if(point, test)
        if (error := process.Continue()).Fail():
            raise InspectError(f"lldb cannot run the program: {error.GetCString()}")
    finally:
        debugger.SetAsync(was_async)
        _tests.pop(id(test), None)
        target.BreakpointDelete(point.GetID())
    if arrived:
        process.SetSelectedThreadByID(arrived[0])
        return None
    said = lldb.SBCommandReturnObject()
    debugger.GetCommandInterpreter().HandleCommand("process status", said)
    return str(said.GetOutput() or "")
