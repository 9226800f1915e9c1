"""A status line for long work."""

from __future__ import annotations

import os
import time
from contextlib import contextmanager
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from collections.abc import Callable, Iterator

    from ..stop import Stop

_QUIET_SECONDS = 0.5
_REFRESH_SECONDS = 0.1


@contextmanager
def progress(stop: Stop, task: str) -> Iterator[Callable[[float], None]]:
    """Yields a function to call with the fraction done. It shows that on a terminal, and notices Ctrl-C."""
    terminal = int(os.environ.get("GHC_INSPECT_PROGRESS_FD", 2))
    visible = os.isatty(terminal) and os.environ.get("TERM") != "dumb"
    due, shown = time.monotonic() + _QUIET_SECONDS, False

    def advance(fraction: float) -> None:
        nonlocal due, shown
        stop.backend.poll_interrupt()
        if visible and time.monotonic() >= due:
            due, shown = time.monotonic() + _REFRESH_SECONDS, True
            os.write(terminal, f"\r{task}: {fraction:.0%}\x1b[K".encode())

    try:
        yield advance
    finally:
        if shown:
            os.write(terminal, b"\r\x1b[K")
