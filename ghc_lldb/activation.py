"""Hooking into lldb's own commands, for Haskell programs only. Others pay for one look at each file."""

from __future__ import annotations

import re

import lldb

from ghc_common.native.recognise import holds_runtime

HAS_PROVIDERS = hasattr(lldb.SBTarget, "RegisterScriptedFrameProvider")
_PROVIDER_MODULE = "ghc_lldb.frame_provider"
_ADD_HOOK = f"target stop-hook add -P {__name__}.FrameHook"
_OUR_HOOK = rf"Hook: (\d+)\n(?:(?!Hook: ).*\n)*?.*{__name__}"
_CLOSURE_POINTER = "^(const )?(struct )?StgClosure_? [*](const)?$"

_providers: list[tuple[lldb.SBTarget, int]] = []
_wanted = True


def quietly(debugger: lldb.SBDebugger, line: str) -> str:
    result = lldb.SBCommandReturnObject()
    debugger.GetCommandInterpreter().HandleCommand(line, result)
    return result.GetOutput() or ""


def set_frames(target: lldb.SBTarget, wanted: bool) -> None:
    global _wanted
    _wanted = wanted
    while _providers and not wanted:
        owner, number = _providers.pop()
        owner.RemoveScriptedFrameProvider(number)
    if target:
        _register(target)


def _register(target: lldb.SBTarget) -> None:
    if _wanted and not any(owner == target for owner, _ in _providers):
        quietly(target.GetDebugger(), f"command script import {_PROVIDER_MODULE}")
        name = f"{_PROVIDER_MODULE}.HaskellFrameProvider"
        _providers.append(
            (target, target.RegisterScriptedFrameProvider(name, lldb.SBStructuredData(), lldb.SBError()))
        )


def _is_haskell(target: lldb.SBTarget) -> bool:
    paths = (module.GetFileSpec().fullpath for module in target.module_iter())
    return any(holds_runtime(path, is_executable=not index) for index, path in enumerate(paths))


class FrameHook:
    """A provider belongs to one target, but each new target inherits the stop hooks.

    The hook soon deletes itself, since it would keep the user's own hooks from continuing.
    """

    def __init__(self, target: lldb.SBTarget, _arguments: object, _namespace: object) -> None:
        pass

    def handle_stop(self, context: lldb.SBExecutionContext, _stream: lldb.SBStream) -> None:
        target = context.GetTarget()
        debugger = target.GetDebugger()
        for number in re.findall(_OUR_HOOK, quietly(debugger, "target stop-hook list")):
            quietly(debugger, f"target stop-hook delete {number}")
        if not _is_haskell(target):
            return
        # Registering makes lldb print the thread again, which at a launch would look like a stop.
        if context.GetProcess().GetStopID() <= 1 and not context.GetFrame().GetFP():
            quietly(debugger, _ADD_HOOK)
        else:
            _register(target)


def watch_for_haskell(debugger: lldb.SBDebugger) -> None:
    quietly(
        debugger, f"type summary add -w ghc -F ghc_lldb.summaries.closure_summary -x '{_CLOSURE_POINTER}'"
    )
    quietly(debugger, "type category enable ghc")
    if not HAS_PROVIDERS:
        return
    for target in filter(_is_haskell, debugger):
        _register(target)
    if not debugger.GetNumTargets():
        # lldb prints a heading for each thread that a hook runs on.
        quietly(debugger, f"{_ADD_HOOK} --thread-index 1")
