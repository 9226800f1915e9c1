"""Keeping ignored signals from interrupting a traced thread's system calls.

The kernel drops an ignored signal when it is sent, unless the thread is traced: then the thread is woken
to report it. So the call is made again, with such signals blocked until it returns. Otherwise a stream of
them could put off a timeout for ever.
"""

import signal
from typing import NamedTuple

from ghc_common.target import proc

from ..live import ptrace
from ..live.syscalls import EndedCall

_IGNORED_BY_DEFAULT = {signal.SIGCHLD, signal.SIGCONT, signal.SIGURG, signal.SIGWINCH}


class _Restart(NamedTuple):
    mask: int  # the thread's own
    done: int  # the bytes that a write had already written
    has_entered: bool = False


class Interruptions:
    def __init__(self) -> None:
        self.restarted: dict[int, _Restart] = {}

    def at_signal(self, thread: int, number: int) -> bool:
        """True if the signal was an ignored one that cut a call short, and the thread has been resumed."""
        call = EndedCall.of(thread, ptrace.registers(thread))
        if not (call and (call.failed or call.fell_short)):
            return False
        ignored = proc.signals(thread, "SigIgn") | (_IGNORED_BY_DEFAULT - proc.signals(thread, "SigCgt"))
        if number not in ignored:
            return False
        restart = self.restarted[thread] = _Restart(ptrace.signal_mask(thread), max(call.result, 0))
        call.restart(restart.done)
        ptrace.set_signal_mask(thread, restart.mask | sum(1 << each - 1 for each in ignored))
        ptrace.resume_to_syscall(thread)
        return True

    def at_syscall(self, thread: int) -> bool:
        """True once the restarted call has returned. Until then, this resumes the thread."""
        restart = self.restarted.get(thread)
        if restart and not restart.has_entered:
            self.restarted[thread] = restart._replace(has_entered=True)
            ptrace.resume_to_syscall(thread)
            return False
        return True

    def finish(self, thread: int) -> None:
        """At any other stop, put back what `at_signal` changed."""
        if restart := self.restarted.pop(thread, None):
            ptrace.set_signal_mask(thread, restart.mask)
            if restart.done and (call := EndedCall.of(thread, ptrace.registers(thread))):
                call.account_for(restart.done)
