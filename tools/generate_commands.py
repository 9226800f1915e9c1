"""Write docs/commands.md from the command table: python -m tools.generate_commands"""

from collections.abc import Iterable
from pathlib import Path

from ghc_common.commands.spec import JSON, Argument, Command
from ghc_common.commands.table import COMMANDS
from ghc_inspect import browse, run, snapshot
from ghc_inspect.cli import SHELL_COMMANDS
from ghc_inspect.profile import command as profile
from ghc_inspect.profile import top
from ghc_inspect.session import TARGET_ARGUMENTS, shell_arguments

DOCS = Path(__file__).resolve().parents[1] / "docs"

_DESCRIBED = {module.COMMAND.name: module.COMMAND for module in (run, browse, snapshot, profile, top)}

_INTRODUCTION = """\
<!-- Generated from the command table by `python -m tools.generate_commands`. -->
# Commands

In gdb and lldb, type `ghc COMMAND`; `ghc-stack` is short for `ghc stack`. In a shell, type
`ghc-inspect COMMAND` and say what to inspect:"""

_CONVENTIONS = """\
A core and its program may also be given bare, as to gdb: `ghc-inspect triage ./program core`.

`--pid` [pauses the process](live.md) only while it copies memory. Only `triage` starts a debugger, unless you
name one.

Every command takes `--help`, and `--json`, which prints one object with `"schema": 1`. In the shell, the exit
status is 0 for an answer, 1 if that is a finding, such as damage to the heap, and 2 if there is no answer."""


def _escaped(text: str) -> str:
    """Outside code spans, Markdown would take these for markup."""
    parts = text.split("`")
    for special in "\\*<[":
        parts[::2] = [part.replace(special, f"\\{special}") for part in parts[::2]]
    return "`".join(parts)


def _table(heading: str, rows: Iterable[tuple[str, str]]) -> str:
    cells = [[cell.replace("|", "\\|") for cell in (first, _escaped(second))] for first, second in rows]
    lines = [f"| {heading} | Meaning |", "|---|---|", *(f"| {first} | {second} |" for first, second in cells)]
    return "\n".join(lines) if cells else ""


def _arguments(arguments: Iterable[Argument], heading: str = "Argument") -> str:
    return _table(heading, ((f"`{a.heading}`", a.help) for a in arguments if a is not JSON))


def _section(command: Command, usage: str) -> list[str]:
    schema = f"schema/{command.name.replace(' ', '-')}.json"
    notes = [f"Also called `{alias}`." for alias in command.aliases]
    notes += [] if command.in_shell else ["Only in gdb and lldb."]
    notes += [f"[JSON schema]({schema})."] if (DOCS / schema).exists() else []
    return [
        f"## {command.name}",
        " ".join([_escaped(command.summary), *notes]),
        f"    {usage}",
        _escaped(command.details),
        _arguments(command.arguments),
        _arguments((a for a in shell_arguments(command) if a not in TARGET_ARGUMENTS), "In the shell"),
    ]


def page() -> str:
    index = [(f"[`{c.name}`](#{c.name.replace(' ', '-')})", c.summary) for c in COMMANDS]
    shell = [
        (f"[`{name}`]({f'#{name}' if name in _DESCRIBED else 'install.md'})", summary)
        for name, (_, summary) in SHELL_COMMANDS.items()
    ]
    parts = [_INTRODUCTION, _arguments(TARGET_ARGUMENTS, "Option"), _CONVENTIONS]
    parts += [_table("Command", index), _table("Only in the shell", shell)]
    for command in COMMANDS:
        parts += _section(command, command.usage("ghc"))
    for command in _DESCRIBED.values():
        parts += _section(command, command.usage("ghc-inspect"))
    return "\n\n".join(filter(None, parts)) + "\n"


if __name__ == "__main__":
    (DOCS / "commands.md").write_text(page(), encoding="utf-8")
