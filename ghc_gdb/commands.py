"""The command table, as gdb commands."""

from __future__ import annotations

import gdb

from ghc_common.commands.spec import Command
from ghc_common.commands.table import BY_NAME, GROUPS, SUMMARY


class _Group(gdb.Command):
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
        self.dont_repeat()
        from ghc_common.commands.dispatch import run_line

        from .session import SESSION

        if failure := run_line(self._command, argument, SESSION):
            raise gdb.GdbError(failure)

    def complete(self, text: str, word: str | None) -> list[str] | int:
        from ghc_common.commands.completion import Fallback, complete

        from .session import SESSION

        typed = text.rpartition(" ")[2]
        found = complete(self._command, text, SESSION)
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


def register_commands() -> None:
    _Group("ghc", SUMMARY)
    for name, summary in GROUPS.items():
        _Group(f"ghc {name}", summary)
    for name, command in BY_NAME.items():
        (_Break if name == "break" else _Leaf)(f"ghc {name}", command)
    _Leaf("ghc-stack", BY_NAME["stack"])
