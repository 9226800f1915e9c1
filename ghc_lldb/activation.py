"""Hooking into lldb's own commands. Other programs pay for one look at each file."""

from __future__ import annotations

import lldb

from ghc_common.native.recognise import holds_runtime

_PROVIDER = "ghc_lldb.frame_provider.HaskellFrameProvider"
_CLOSURE_POINTER = "^(const )?(struct )?StgClosure_? [*](const)?$"
HAS_PROVIDERS = hasattr(lldb.SBTarget, "RegisterScriptedFrameProvider")
_providers: list[tuple[lldb.SBTarget, int]] = []
_wanted = True


def set_frames(target: lldb.SBTarget, wanted: bool) -> None:
    global _wanted
    _wanted = wanted
    while _providers and not wanted:
        owner, number = _providers.pop()
        owner.RemoveScriptedFrameProvider(number)
    if wanted and target:
        _register(target)


def _register(target: lldb.SBTarget) -> None:
    if not any(owner == target for owner, _ in _providers):
        target.GetDebugger().HandleCommand("command script import ghc_lldb.frame_provider")
        number = target.RegisterScriptedFrameProvider(_PROVIDER, lldb.SBStructuredData(), lldb.SBError())
        _providers.append((target, number))


class FrameHook:
    """A provider belongs to one target, but each new target inherits the stop hooks."""

    def __init__(self, target: lldb.SBTarget, _arguments: object, _namespace: object) -> None:
        self._modules_seen: dict[str, int] = {}

    def handle_stop(self, context: lldb.SBExecutionContext, _stream: lldb.SBStream) -> None:
        """None leaves it to others whether to stop."""
        target = context.GetTarget()
        executable, modules = target.GetExecutable().fullpath, target.GetNumModules()
        if _wanted and self._modules_seen.get(executable) != modules:
            self._modules_seen[executable] = modules
            _consider(target)


def _consider(target: lldb.SBTarget) -> None:
    paths = (module.GetFileSpec().fullpath for module in target.module_iter())
    if any(holds_runtime(path, is_executable=not index) for index, path in enumerate(paths)):
        _register(target)


def watch_for_haskell(debugger: lldb.SBDebugger) -> list[str]:
    """The commands that install the hooks."""
    lines = [
        f"type summary add -w ghc -F ghc_lldb.summaries.closure_summary -x '{_CLOSURE_POINTER}'",
        "type category enable ghc",
    ]
    if HAS_PROVIDERS:
        lines.append(f"target stop-hook add -P {__name__}.FrameHook")
        for target in debugger:
            _consider(target)
    return lines
