"""Running a command: its arguments in, text or JSON out."""

from __future__ import annotations

import argparse
import errno
import gc
import os
import re
from functools import partial
from importlib import import_module
from itertools import islice
from typing import TYPE_CHECKING, NoReturn

from ..errors import InspectError
from ..render.text import defuse, printable, render_all
from ..target.backend import UndecodableError

if TYPE_CHECKING:
    from collections.abc import Iterable

    from ..render.text import Line, Report
    from .session import Session
    from .spec import Argument, Command

SCHEMA = 1
_LINES_PER_WRITE = 512
_OBJECTS_PER_COLLECTION = 100_000  # A command builds large structures with few cycles in them.
# A quote counts only at the start of a word, since Haskell names may end in one.
_WORD = r"""(?:"([^"]*)"|'([^']*)')(?=\s|$)|((?:\\ |\S)+)"""


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InspectError(f"{message}; usage: {self.usage}")


def _count(text: str) -> int:
    if not re.fullmatch(r"[0-9][0-9_,]{0,24}", text):
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number")
    return int(re.sub("[_,]", "", text))


def split_words(line: str) -> list[str]:
    return [double or single or bare.replace("\\ ", " ") for double, single, bare in re.findall(_WORD, line)]


def parse(
    command: Command, words: list[str], prefix: str, extra: tuple[Argument, ...] = ()
) -> argparse.Namespace:
    formatter = partial(argparse.HelpFormatter, width=80)  # To find a width, it would import every archiver.
    usage = command.usage(prefix, extra)
    parser = _Parser(prefix, usage, formatter_class=formatter, add_help=False, allow_abbrev=False)
    for argument in (*command.arguments, *extra):
        if argument.kind == "flag":
            parser.add_argument(*argument.names, action="store_true")
            continue
        # An address is the rest of the line, since an expression may have spaces.
        required, optional = ("+", "*") if argument.kind == "address" else (None, "?")
        parser.add_argument(
            *argument.names,
            type={"count": _count, "path": os.path.expanduser}.get(argument.kind, str),  # type: ignore[arg-type]
            metavar=argument.metavar,
            default=argument.default,
            choices=argument.choices or None,
            nargs=None if argument.is_option else optional if argument.optional else required,
        )
    options = parser.parse_args(words, argparse.Namespace(invoked=command.name))
    for argument in command.arguments:
        if argument.kind == "address":
            setattr(options, argument.names[0], " ".join(getattr(options, argument.names[0]) or ()))
    return options


def wants_help(words: list[str]) -> bool:
    return "-h" in words or "--help" in words


def answer(command: Command, options: argparse.Namespace, session: Session) -> Report:
    if output := getattr(options, "output", None):
        from .outputs import check_output

        check_output(output)
    folders, ghc = getattr(options, "interfaces", None), getattr(options, "ghc", None)
    if folders or ghc:
        from ..datatypes.catalogue import DataTypes
        from ..datatypes.interface_files import Settings

        session.program.binary.shared(DataTypes).configure(Settings.given(folders, ghc))
    report = import_module(f"{__package__}.{command.module}").run(session, options)
    caveats = dict.fromkeys([*report.get("caveats", ()), *_target_caveats(session)])
    return {"schema": SCHEMA, **report, "caveats": list(caveats)}


def _target_caveats(session: Session) -> list[str]:
    try:
        return session.program.caveats()
    except UndecodableError as error:
        return error.backend.caveats()
    except InspectError:
        return []


def present(command: Command, options: argparse.Namespace, session: Session, report: Report) -> str | None:
    """Print a report. The result is its finding, if it has one that should fail a script."""
    module = import_module(f"{__package__}.{command.module}")
    if options.json:
        import json

        session.write(defuse(getattr(module, "to_json", json.dumps)(report)) + "\n")
    else:
        wrap = getattr(module, "WRAP", True)
        write_lines(session, module.text(report, options), wrap=wrap)
        write_lines(session, notes(report.get("caveats", ()), getattr(module, "COMMENT", "")), wrap=wrap)
    return module.finding(report) if hasattr(module, "finding") else None


def notes(caveats: Iterable[str], lead: str = "") -> list[Line]:
    return [[(f"{lead}Note: {caveat}.", "note")] for caveat in caveats]


def write_lines(session: Session, lines: Iterable[Line], *, wrap: bool = True) -> None:
    rest = render_all(lines, session.display if wrap else session.display._replace(width=None))
    while batch := list(islice(rest, _LINES_PER_WRITE)):
        session.write(defuse("\n".join(batch) + "\n"))


def run_line(command: Command, line: str, session: Session) -> str | None:
    """Run what a debugger's user typed after a command's name. The result is why it failed, if it did."""
    words, thresholds = split_words(line), gc.get_threshold()
    gc.set_threshold(_OBJECTS_PER_COLLECTION)
    try:
        if wants_help(words):
            write_lines(session, command.help(session.prefix).splitlines())
            return None
        options = parse(command, words, session.prefix)
        return present(command, options, session, answer(command, options, session))
    except Exception as error:
        return explain(error)
    finally:
        gc.set_threshold(*thresholds)


def explain(error: Exception) -> str:
    """The sentence for a failure. GHC_INSPECT_TRACEBACK=1 lets an unexpected one through."""
    return defuse(printable(_reason(error)))


def _reason(error: Exception) -> str:
    if isinstance(error, InspectError):
        return str(error)
    # The dynamic loader has its own words for it.
    no_room = isinstance(error, ImportError) and "failed to map segment" in str(error)
    if no_room or isinstance(error, MemoryError) or getattr(error, "errno", None) == errno.ENOMEM:
        return "ran out of memory; raise `ulimit -v` or the container's limit, or use a larger machine"
    if isinstance(error, OSError):
        return f"{error.filename}: {error.strerror}" if error.filename else str(error)
    if isinstance(error, UnicodeError):
        return "the debugger's Python cannot take a name that is not UTF-8; rename the file, or use the shell"
    if os.environ.get("GHC_INSPECT_TRACEBACK"):
        raise error
    if isinstance(error, ImportError):
        return f"{error}; install ghc-inspect again, or run `ghc-inspect doctor`"
    return f"internal error ({error!r}); set GHC_INSPECT_TRACEBACK=1 and report what it prints"
