"""The debug log: which way each thing was found, and what was skipped.

Messages go to the `logging` logger `ghc_inspect` at level DEBUG, with `%`-style arguments that are
formatted only if someone listens.
"""

from __future__ import annotations

import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from logging import Handler

LOGGER = "ghc_inspect"

_handlers: list[Handler] = []


def debug(message: str, *arguments: object) -> None:
    # Importing `logging` takes as long as a simple command, and without it nobody can be listening.
    if logging := sys.modules.get("logging"):
        logging.getLogger(LOGGER).debug(message, *arguments)


def found(what: str, how: str, *arguments: object) -> None:
    """For example, `found("the capabilities", "by a scan, at %#x", address)`."""
    debug(f"found %s {how}", what, *arguments)


def skipped(what: str, why: object) -> None:
    debug("skipped %s: %s", what, why)


class skipping:  # noqa: N801
    """`contextlib.suppress` that logs what it gave up: `with skipping("a thread's label", DamageError):`."""

    def __init__(self, what: str, *errors: type[Exception]) -> None:
        self._what, self._errors = what, errors

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> bool:
        if not isinstance(error, self._errors):
            return False
        skipped(self._what, error)
        return True


def set_verbose(on: bool) -> None:
    """Whether the log goes to standard error, which a debugger shows in its console."""
    if on == bool(_handlers):
        return
    import logging
    from types import SimpleNamespace

    logger = logging.getLogger(LOGGER)
    logger.setLevel(logging.DEBUG if on else logging.NOTSET)
    if on:
        _handlers.append(logging.StreamHandler(SimpleNamespace(write=_write)))
        logger.addHandler(_handlers[0])
    else:
        logger.removeHandler(_handlers.pop())


def _write(line: str) -> None:
    """Messages quote the target, whose control characters must not reach the terminal."""
    text = "".join(each if each.isprintable() else ascii(each)[1:-1] for each in line.removesuffix("\n"))
    sys.stderr.write(f"ghc-inspect: {text}\n")
