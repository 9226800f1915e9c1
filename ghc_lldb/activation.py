"""Hooking into lldb's own commands, for Haskell programs only. Others pay for one look at each file."""

from __future__ import annotations

import lldb

from ghc_common.debugger.recognise import holds_runtime

HAS_PROVIDERS = hasattr(lldb.SBTarget, "RegisterScriptedFrameProvider")
_PROVIDER_MODULE = "ghc_lldb.frame_provider"
_BACKTRACE = "_regexp-bt"
_CLOSURE_POINTER = "^(const )?(struct )?StgClosure_? [*](const)?$"

_providers: list[tuple[lldb.SBTarget, int]] = []
_wanted = True


def quietly(debugger: lldb.SBDebugger, line: str) -> None:
    debugger.GetCommandInterpreter().HandleCommand(line, lldb.SBCommandReturnObject())


def set_frames(target: lldb.SBTarget, wanted: bool) -> None:
    global _wanted
    _wanted = wanted
    while _providers and not wanted:
        owner, number = _providers.pop()
        owner.RemoveScriptedFrameProvider(number)
    _consider(target)


def _consider(target: lldb.SBTarget) -> None:
    if not _wanted or any(owner == target for owner, _ in _providers):
        return
    paths = (module.GetFileSpec().fullpath for module in target.module_iter())
    if any(holds_runtime(path, is_executable=not index) for index, path in enumerate(paths)):
        quietly(target.GetDebugger(), f"command script import {_PROVIDER_MODULE}")
        name = f"{_PROVIDER_MODULE}.HaskellFrameProvider"
        number = target.RegisterScriptedFrameProvider(name, lldb.SBStructuredData(), lldb.SBError())
        _providers.append((target, number))


class ScriptCommand:
    def __init__(self, debugger: lldb.SBDebugger, _namespace: dict[str, object]) -> None:
        pass


class BacktraceCommand(ScriptCommand):
    """`bt`, which first gives a Haskell target its provider.

    lldb does not announce new targets. A stop hook would serve, but prints headings for every program.
    """

    def __call__(
        self,
        debugger: lldb.SBDebugger,
        line: str,
        context: lldb.SBExecutionContext,
        result: lldb.SBCommandReturnObject,
    ) -> None:
        _consider(context.GetTarget())
        debugger.GetCommandInterpreter().HandleCommand(f"{_BACKTRACE} {line}", context, result)

    def get_short_help(self) -> str:
        return f"Show the current thread's call stack, with its Haskell frames. See `help {_BACKTRACE}`."


def watch_for_haskell(debugger: lldb.SBDebugger) -> None:
    summary = "ghc_lldb.summaries.closure_summary"
    quietly(debugger, f"type summary add -w ghc -F {summary} -x '{_CLOSURE_POINTER}'")
    quietly(
        debugger, f"type synthetic add -w ghc -l ghc_lldb.summaries.ClosureChildren -x '{_CLOSURE_POINTER}'"
    )
    quietly(debugger, "type category enable ghc")
    if not HAS_PROVIDERS:
        return
    for target in debugger:
        if not target.GetProcess():  # With threads, lldb would print each of them again.
            _consider(target)
    meaning = lldb.SBCommandReturnObject()
    debugger.GetCommandInterpreter().ResolveCommand("bt", meaning)
    if (meaning.GetOutput() or "").strip() == _BACKTRACE:  # The user's own `bt` stays.
        quietly(debugger, "command unalias bt")
        quietly(debugger, f"command script add -c {__name__}.BacktraceCommand bt")
