"""Holding a process still for a moment.

A thread that sleeps in a call which a stop would disturb is left asleep. It changes nothing meanwhile, and
if it does wake, the pause says so.
"""

import os
import time
from collections.abc import Collection, Iterable
from contextlib import suppress
from itertools import batched
from typing import Self

from ghc_common.errors import InspectError
from ghc_common.target import proc
from ghc_common.target.machine import Machine

from . import ptrace, syscalls
from .syscalls import Stopping

_PATIENCE = 0.5  # seconds, for a thread that has just gone into an uninterruptible call
_BATCH = 32
_SPINS = 40


class Pause:
    """Use it from one thread of this process, in a `with` block."""

    def __init__(self, pid: int, machine: Machine) -> None:
        self._pid = pid
        self._machine = machine
        self._stopped: dict[int, int] = {}  # the signal that each thread was about to get, or 0
        self._asleep: dict[int, int] = {}  # how often each had left the CPU
        self.registers: dict[int, bytes] = {}  # of a sleeper, only the stack pointer and the pc
        self.began = 0.0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for thread, number in reversed(self._stopped.items()):
            ptrace.detach(thread, number)

    @property
    def sleepers(self) -> Collection[int]:
        return self._asleep.keys()

    def stop_all(self, needed: Collection[int] = ()) -> None:
        """The sleepers in `needed` are stopped too, if their calls can be restarted."""
        seen: set[int] = set()
        while new := set(proc.threads_of(self._pid)) - seen:
            seen |= new
            states = {thread: proc.activity(thread) for thread in new}
            # Of a thousand threads, the busy ones are stopped last and released first.
            order = sorted((t for t in new if states[t][0] not in "ZX"), key=lambda t: -states[t][1])
            for batch in reversed(list(batched(order, _BATCH, strict=False))):
                chosen = [t for t in batch if not self._leave_asleep(t, t in needed)]
                self.began = time.monotonic() if seen == new else self.began
                self.stop(chosen)

    def _leave_asleep(self, thread: int, needed: bool) -> bool:
        (state, switches), sleep = proc.activity(thread), proc.sleep_of(thread)
        if sleep is None or state not in "SD":
            return False
        effect = syscalls.effect_of_stopping(thread, sleep, self._machine.cpu)
        if state == "S" and (effect is Stopping.HARMLESS or (needed and effect is Stopping.RESTARTS)):
            return False
        self._asleep[thread] = switches
        self.registers[thread] = sleeper_registers(sleep, self._machine)
        return True

    def stop(self, threads: Iterable[int]) -> None:
        waiting = []
        for thread in threads:
            if ptrace.attach(self._pid, thread):
                ptrace.interrupt(thread)
                waiting.append(thread)
        deadline, turns = time.monotonic() + _PATIENCE, 0
        while waiting := [thread for thread in waiting if not self._has_stopped(thread)]:
            if time.monotonic() > deadline:
                raise InspectError(f"OS thread {waiting[0]} is in an uninterruptible call; try again")
            turns += 1
            if turns < _SPINS:
                os.sched_yield()
            else:
                time.sleep(0.0001)
                # The exit of a process's first thread is not reported while it has others.
                waiting = [thread for thread in waiting if thread != self._pid or proc.is_alive(thread)]

    def _has_stopped(self, thread: int) -> bool:
        try:
            event = ptrace.next_event(thread, os.WSTOPPED | os.WEXITED)
        except ChildProcessError:
            return True
        if event is None:
            return False
        if event.si_code == os.CLD_TRAPPED:
            self._stopped[thread] = ptrace.signal_in(event.si_status)
            if registers := ptrace.registers(thread):
                self.registers[thread] = registers
                syscalls.restart_if_failed(thread, registers)
        else:
            ptrace.reap(thread)
        return True

    def woken(self) -> set[int]:
        """The sleepers that have run since the pause began."""
        now = {thread: proc.activity(thread) for thread in self._asleep}
        return {t for t, (state, count) in now.items() if state not in "SD" or count != self._asleep[t]}


def release_stragglers() -> None:
    """Let go of the threads that stopped too late for a pause, or died in one.

    That happens by itself when the thread that made the pause ends. One that goes on must call this.
    """
    with suppress(ChildProcessError):
        while event := ptrace.next_event(None, os.WSTOPPED | os.WEXITED):
            if event.si_code == os.CLD_TRAPPED:
                syscalls.restart_if_failed(event.si_pid, ptrace.registers(event.si_pid))
                ptrace.detach(event.si_pid, ptrace.signal_in(event.si_status))
            elif not ptrace.reap(event.si_pid):
                return


def sleeper_registers(sleep: proc.Sleep, machine: Machine) -> bytes:
    known = {machine.c_sp: sleep.sp, machine.pc: sleep.pc}
    return b"".join(machine.pack(known.get(name, 0)) for name in machine.core_registers)
