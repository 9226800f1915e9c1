"""The command table, as lldb commands."""

from __future__ import annotations

import lldb

from ghc_common.commands.spec import Command
from ghc_common.commands.table import BY_NAME, GROUPS, SUMMARY


class _Leaf:
    command: Command

    def __init__(self, debugger: lldb.SBDebugger, _namespace: dict[str, object]) -> None:
        pass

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

    def get_repeat_command(self, _line: str) -> str:
        return ""


def register_commands(debugger: lldb.SBDebugger) -> None:
    interpreter = debugger.GetCommandInterpreter()
    if interpreter.UserCommandExists("ghc-stack"):
        return
    lines = [f'command container add -o -h "{SUMMARY}" ghc']
    lines += [f'command container add -o -h "{summary}" ghc {name}' for name, summary in GROUPS.items()]
    names = {**{f"ghc {name}": command for name, command in BY_NAME.items()}, "ghc-stack": BY_NAME["stack"]}
    for number, (name, command) in enumerate(names.items()):
        # lldb wants a class for each command, and looks it up by name.
        globals()[f"Leaf{number}"] = type(f"Leaf{number}", (_Leaf,), {"command": command})
        kinds = {argument.kind for argument in command.arguments}
        completion = "-C symbol" if "address" in kinds else "-C disk-file" if "path" in kinds else ""
        lines.append(f"command script add -o {completion} -c {__name__}.Leaf{number} {name}")
    result = lldb.SBCommandReturnObject()
    for line in lines:
        interpreter.HandleCommand(line, result)
