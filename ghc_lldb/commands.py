"""The command table, as lldb commands."""

from __future__ import annotations

import lldb

from ghc_common.commands.spec import Command
from ghc_common.commands.table import BY_NAME, DEBUGGER_GROUPS, SUMMARY

from .activation import HAS_PROVIDERS, ScriptCommand, quietly, set_frames, watch_for_haskell

_SWITCHES = {
    "frames": "Turn Haskell frames in `bt` on or off (lldb 22 and later).",
    "verbose": "Turn on or off the log of which way each thing was found, and what was skipped.",
}


class _TableCommand(ScriptCommand):
    command: Command

    def __call__(
        self,
        debugger: lldb.SBDebugger,
        line: str,
        context: lldb.SBExecutionContext,
        result: lldb.SBCommandReturnObject,
    ) -> None:
        from ghc_common.commands.dispatch import run_line

        from .session import LldbSession

        try:
            failure = run_line(self.command, line, LldbSession(debugger, context, result))
        except KeyboardInterrupt:
            failure = "interrupted"
        if failure:
            result.SetError(failure)
        else:
            result.SetStatus(lldb.eReturnStatusSuccessFinishResult)

    def get_short_help(self) -> str:
        return self.command.summary

    def get_long_help(self) -> str:
        return self.command.help("ghc").partition("\n")[2]

    def get_repeat_command(self, _line: str) -> str | None:
        return None if self.command.repeats else ""


class _Switch(ScriptCommand):
    """lldb's `settings set` takes no names from scripts."""

    name: str

    def __call__(
        self, _: object, line: str, context: lldb.SBExecutionContext, result: lldb.SBCommandReturnObject
    ) -> None:
        wanted = line.strip() == "on"
        if line.strip() not in ("on", "off"):
            result.SetError(f"usage: ghc {self.name} on|off")
        elif self.name == "verbose":
            from ghc_common import log

            log.set_verbose(wanted)
        elif HAS_PROVIDERS:
            set_frames(context.GetTarget(), wanted)
        elif wanted:
            result.SetError("`bt` can show Haskell frames from lldb 22 on; use `ghc stack`")

    def get_short_help(self) -> str:
        return _SWITCHES[self.name]


def register_commands(debugger: lldb.SBDebugger) -> None:
    if debugger.GetCommandInterpreter().UserCommandExists("ghc-stack"):
        return
    lines = [f'command container add -o -h "{SUMMARY}" ghc']
    lines += [
        f'command container add -o -h "{summary}" ghc {name}' for name, summary in DEBUGGER_GROUPS.items()
    ]
    names = {**{f"ghc {name}": command for name, command in BY_NAME.items()}, "ghc-stack": BY_NAME["stack"]}
    for number, (name, command) in enumerate(names.items()):
        # lldb wants a class for each command, and looks it up by name.
        globals()[f"Leaf{number}"] = type(f"Leaf{number}", (_TableCommand,), {"command": command})
        kinds = {argument.kind for argument in command.arguments}
        completion = "-C symbol" if "address" in kinds else "-C disk-file" if "path" in kinds else ""
        lines.append(f"command script add -o {completion} -c {__name__}.Leaf{number} {name}")
    for name in _SWITCHES:
        globals()[name] = type(name, (_Switch,), {"name": name})
        lines.append(f"command script add -o -c {__name__}.{name} ghc {name}")
    for line in lines:
        quietly(debugger, line)
    watch_for_haskell(debugger)
