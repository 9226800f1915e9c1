"""The commands' own answers, about the program that is being browsed."""

from collections.abc import Iterator

from ghc_common.commands import dispatch
from ghc_common.commands.table import BY_NAME
from ghc_common.program import Program
from ghc_common.render.text import Report

from ..session import ShellSession
from .items import Item, note


class _OneProgram(ShellSession):
    def __init__(self, program: Program) -> None:
        super().__init__()
        self._program = program


def ask(program: Program, name: str, *words: str) -> Report:
    command, session = BY_NAME[name], _OneProgram(program)
    return dispatch.answer(command, dispatch.parse(command, ["--json", *words], session.prefix), session)


def caveats(report: Report) -> Iterator[Item]:
    if report.get("skipped"):
        yield Item(
            [(f"{report['skipped']:,} damaged pointers were skipped; `heap verify` says where", "problem")]
        )
    yield from (note(f"Note: {caveat}") for caveat in report["caveats"])
