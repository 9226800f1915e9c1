"""Starting a command as a shell would, with nothing of this process in what it inherits."""

import errno
import os
import signal
import sys
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import NoReturn

from ghc_common.target import proc

from ..live import ptrace

_PR_SET_PDEATHSIG, _PR_SET_DUMPABLE = 1, 4


def launch(argv: list[str], mask: Iterable[int], before: Callable[[int], None], *, bound: bool) -> int:
    """`before(pid)` comes before the command starts. A `bound` command is killed if this process is."""
    child_action = signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    wait_end, go_end = os.pipe()
    pid = os.fork()
    if pid == 0:
        os.close(go_end)
        if bound:
            signal_at_parents_death(signal.SIGKILL)
        if not os.read(wait_end, 1):
            os._exit(1)
        signal.signal(signal.SIGCHLD, child_action)
        _execute(argv, mask)
    try:
        before(pid)
        os.write(go_end, b"!")
    finally:
        os.close(wait_end)
        os.close(go_end)
    return pid


def signal_at_parents_death(number: int) -> None:
    ptrace.libc.prctl(_PR_SET_PDEATHSIG, number, 0, 0, 0)


def _execute(argv: list[str], mask: Iterable[int]) -> NoReturn:
    """Become the command, undoing what Python did as it started: two ignored signals, and LC_CTYPE."""
    status = 126
    try:
        for number in (signal.SIGPIPE, signal.SIGXFSZ):
            signal.signal(number, signal.SIG_DFL)
        if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
            signal.signal(signal.SIGINT, signal.SIG_DFL)
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)
        entries = (entry.partition(b"=") for entry in proc.read("self", "environ").split(b"\0"))
        environment = {name: value for name, equals, value in entries if name and equals}
        try:
            os.execvpe(argv[0], argv, environment)
        except OSError as error:
            if error.errno != errno.ENOEXEC:
                raise
            # A script with no #! line, which execvp(3) and the shells give to sh.
            os.execve("/bin/sh", ["sh", "-c", 'exec "$0" "$@"', *argv], environment)
    except (OSError, ValueError) as error:
        status = 127 if isinstance(error, FileNotFoundError) else 126
        print(f"ghc-inspect: cannot run {argv[0]!r}: {getattr(error, 'strerror', error)}", file=sys.stderr)
        sys.stderr.flush()
    finally:
        os._exit(status)


def let_go_of_descriptors(keep: Iterable[int]) -> None:
    """Whoever is at the other end of an inherited pipe must see the command close it."""
    with open(os.devnull, "r+b") as nothing:
        for descriptor in set(proc.numbers_in("/proc/self/fd")) - set(keep):
            with suppress(OSError):
                if os.get_inheritable(descriptor):
                    os.dup2(nothing.fileno(), descriptor, inheritable=False)


def exit_as(code: int) -> NoReturn:
    """End with a command's exit code, which is negative for a signal.

    A shell stops a loop or a script only if what it waits for dies of the keyboard's signal.
    """
    for stream in filter(None, (sys.stdout, sys.stderr)):
        with suppress(OSError):
            stream.flush()
    if -code in (signal.SIGINT, signal.SIGQUIT):
        ptrace.libc.prctl(_PR_SET_DUMPABLE, 0, 0, 0, 0)
        signal.signal(-code, signal.SIG_DFL)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, [-code])
        signal.raise_signal(-code)
    os._exit(shell_status(code))


def shell_status(code: int) -> int:
    return code if code >= 0 else 128 - code
