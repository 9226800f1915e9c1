"""The command table, as gdb commands."""

from __future__ import annotations

import gdb

from ghc_common.commands.spec import Command
from ghc_common.commands.table import BY_NAME, DEBUGGER_GROUPS, SUMMARY

from .activation import activate

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ghc_common.commands.completion import Fallback


class _PrefixCommand(gdb.Command):
    def __init__(self, name: str, summary: str) -> None:
        self.__doc__ = summary
        self._name = name
        super().__init__(name, gdb.COMMAND_DATA, gdb.COMPLETE_COMMAND, True)

    def invoke(self, argument: str, from_tty: bool) -> None:
        if argument and argument not in ("-h", "--help", "help"):
            raise gdb.GdbError(f"there is no command `{self._name} {argument}`; try `help {self._name}`")
        gdb.execute(f"help {self._name}")


class _Leaf(gdb.Command):
    def __init__(self, name: str, command: Command) -> None:
        self.__doc__ = command.help("ghc")
        self._command = command
        super().__init__(name, gdb.COMMAND_STACK if command.name == "stack" else gdb.COMMAND_DATA)

    def invoke(self, argument: str, from_tty: bool) -> None:
        if not self._command.repeats:
            self.dont_repeat()
        from ghc_common.commands.dispatch import run_line

        from .session import SESSION

        failure = run_line(self._command, argument, SESSION)
        if SESSION.has_read_program:  # A file may hold the runtime without saying so.
            activate(gdb.selected_inferior().progspace)
        if failure:
            raise gdb.GdbError(failure)

    def _candidates(self, text: str) -> list[str] | Fallback:
        from ghc_common.commands.completion import complete

        from .session import SESSION

        return complete(self._command, text, SESSION)

    def complete(self, text: str, word: str | None) -> list[str] | int:
        from ghc_common.commands.completion import Fallback

        typed = text.rpartition(" ")[2]
        found = self._candidates(text)
        if isinstance(found, Fallback):
            return gdb.COMPLETE_FILENAME if found is Fallback.FILES else gdb.COMPLETE_EXPRESSION
        # gdb replaces only `word`, which starts after the last punctuation mark.
        return [candidate[len(typed) - len(word or "") :] for candidate in found]


class _Break(_Leaf):
    def invoke(self, argument: str, from_tty: bool) -> None:
        location, _, condition = argument.partition(" if ")
        before = len(gdb.breakpoints())
        super().invoke(location, from_tty)
        added = gdb.breakpoints()[before:] if condition else ()
        try:
            for point in added:
                point.condition = condition
        except gdb.error as error:
            for point in added:
                point.delete()
            raise gdb.GdbError(f"{error} No breakpoint was kept.") from None

    def _candidates(self, text: str) -> list[str] | Fallback:
        from ghc_common.debugger.break_completion import break_locations
        from ghc_common.errors import InspectError

        from .session import SESSION

        if " " in text or text.startswith("-"):
            return super()._candidates(text)
        try:
            return break_locations(SESSION.program, text)
        except InspectError:
            return []


def register_commands() -> None:
    _PrefixCommand("ghc", SUMMARY)
    for name, summary in DEBUGGER_GROUPS.items():
        _PrefixCommand(f"ghc {name}", summary)
    for name, command in BY_NAME.items():
        (_Break if name == "break" else _Leaf)(f"ghc {name}", command)
    _Leaf("ghc-stack", BY_NAME["stack"])
