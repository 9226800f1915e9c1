"""What `profile` and `top` share: their options, and the end of sampling."""

import signal
from collections.abc import Callable

from ghc_common.commands.spec import Argument
from ghc_common.errors import InspectError
lazy from ghc_common.target import proc

lazy from ..live.process import LiveProcess

_MAX_RATE = 10_000
POLL = 0.02  # seconds
ENDINGS = {signal.SIGINT, signal.SIGTERM, signal.SIGHUP}

PID = Argument("--pid", "a running process", "count", "PID")
RATE = Argument("--rate", "samples a second", "count", "HZ", 100)
DURATION = Argument("--duration", "stop after this long: 90, 0.5, 10m, 1h", "text", "TIME")
LIMIT = Argument("-n --limit", "rows of each table; 0 for all", "count", "N", 10)


def check_rate(rate: int) -> None:
    if not 0 < rate <= _MAX_RATE:
        raise InspectError(f"--rate {rate}: give from 1 to {_MAX_RATE:,} samples a second")


def open_process(number: int) -> tuple[int, Callable[[], bool]]:
    """The process that --pid names, and a function that waits a moment for its end or for Ctrl-C."""
    pid = LiveProcess(number).pid
    signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGCHLD, *ENDINGS})
    return pid, lambda: bool(signal.sigtimedwait(ENDINGS, POLL)) or not proc.living_thread(pid)
