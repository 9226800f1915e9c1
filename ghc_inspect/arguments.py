"""The arguments of the shell's own commands."""

import re
from argparse import Namespace

from ghc_common import log
from ghc_common.commands import dispatch
from ghc_common.commands.spec import Argument, Command
from ghc_common.errors import InspectError

from .session import VERBOSE, ShellSession

_UNITS = {"": 1, "s": 1, "m": 60, "h": 3600}


class ShellCommand(Command):
    """`tail` is how the usage shows a command to run, after the options."""

    def __init__(self, name: str, summary: str, *arguments: Argument, details: str, tail: str = "") -> None:
        super().__init__(name, "", summary, *arguments, details=details)
        self._tail = tail

    def usage(self, prefix: str, extra: tuple[Argument, ...] = ()) -> str:
        return f"{super().usage(prefix, extra)} {self._tail}".rstrip()

    def parse(self, words: list[str]) -> Namespace:
        """Like argparse, it prints the help and exits if that is asked for."""
        if dispatch.wants_help(words):
            dispatch.write_lines(ShellSession(), self.help(ShellSession.prefix).splitlines())
            raise SystemExit(0)
        options = dispatch.parse(self, words, ShellSession.prefix)
        log.set_verbose(VERBOSE in self.arguments and options.verbose)
        return options

    def parse_with_command(self, words: list[str]) -> tuple[Namespace, list[str]]:
        """The command to run follows `--`, or starts at the first word that is not ours."""
        with_value = {name for each in self.arguments if each.kind != "flag" for name in each.names}
        index = 0
        while index < len(words) and words[index].startswith("-") and words[index] != "--":
            index += 2 if words[index] in with_value else 1
        rest = words[index:]
        return self.parse(words[:index]), rest[rest[:1] == ["--"] :]


def seconds(option: str, text: str | None) -> float | None:
    if text is None:
        return None
    match = re.fullmatch(r"(\d+\.?\d*|\.\d+)([smh]?)", text)
    if match is None:
        raise InspectError(f"{option} {text}: give a time such as 90, 0.5, 10m or 1h")
    return float(match[1]) * _UNITS[match[2]] or None  # As with timeout(1), 0 means no limit.
