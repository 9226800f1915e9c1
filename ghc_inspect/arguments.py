"""The arguments of the shell's own commands."""

import re
from argparse import Namespace

from ghc_common import log
from ghc_common.commands import dispatch
from ghc_common.commands.spec import Command
from ghc_common.errors import InspectError

from .session import ShellSession

_UNITS = {"": 1, "s": 1, "m": 60, "h": 3600}


def parse_with_command(command: Command, usage: str, words: list[str]) -> tuple[Namespace, list[str]] | None:
    """Our options, and the command to run. None after printing the help, if that was asked for.

    The command follows `--`, or starts at the first word that is not ours.
    """
    with_value = {name for each in command.arguments if each.kind != "flag" for name in each.names}
    index = 0
    while index < len(words) and words[index].startswith("-") and words[index] != "--":
        index += 2 if words[index] in with_value else 1
    ours, rest = words[:index], words[index:]
    if dispatch.wants_help(ours):
        text = command.help(ShellSession.prefix).replace(command.usage(ShellSession.prefix), usage)
        dispatch.write_lines(ShellSession(), text.splitlines())
        return None
    options = dispatch.parse(command, ours, ShellSession.prefix)
    log.set_verbose(options.verbose)
    return options, rest[rest[:1] == ["--"] :]


def seconds(option: str, text: str | None) -> float | None:
    if text is None:
        return None
    match = re.fullmatch(r"(\d+\.?\d*|\.\d+)([smh]?)", text)
    if match is None:
        raise InspectError(f"{option} {text}: give a time such as 90, 0.5, 10m or 1h")
    return float(match[1]) * _UNITS[match[2]] or None  # As with timeout(1), 0 means no limit.
