"""A status line for long work."""

from __future__ import annotations

import os
import time
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from collections.abc import Callable, Iterator

    from ..stop import Stop

_QUIET_SECONDS = 0.5
_REFRESH_SECONDS = 0.1
_is_hidden = False


def hide_progress() -> None:
    """For a front-end that draws on the whole screen."""
    global _is_hidden
    _is_hidden = True


@contextmanager
def progress(stop: Stop, task: str) -> Iterator[Callable[[float], None]]:
    """Yields a function to call with the fraction done. It shows that on a terminal, and notices Ctrl-C."""
    visible = not _is_hidden and os.isatty(2) and os.environ.get("TERM") != "dumb"
    due = time.monotonic() + _QUIET_SECONDS
    show: Callable[[float], None] | None = None

    def advance(fraction: float) -> None:
        nonlocal due, show
        stop.backend.poll_interrupt()
        if visible and time.monotonic() >= due:
            due, show = time.monotonic() + _REFRESH_SECONDS, show or _bar(task, cleanup)
            show(fraction)

    with ExitStack() as cleanup:
        yield advance


def _bar(task: str, cleanup: ExitStack) -> Callable[[float], None]:
    from rich.console import Console
    from rich.progress import Progress

    console = Console(file=cleanup.enter_context(open(2, "w", closefd=False)))  # noqa: SIM115
    # A debugger owns the standard streams, and may not be called from another thread.
    bar = Progress(
        console=console, auto_refresh=False, transient=True, redirect_stdout=False, redirect_stderr=False
    )
    number = cleanup.enter_context(bar).add_task(task, total=1)
    return lambda fraction: bar.update(number, completed=fraction, refresh=True)
