"""Which OS threads of a process are running, at a cost that does not grow with those that sleep."""

import os
import time
from collections import deque
from dataclasses import dataclass, field

from ghc_common.target import proc

_COLD_SHARE, _MOST_COLD = 16, 4  # A look takes in one cold thread in sixteen, up to four.
_COOLING = 0.5  # seconds
_WARMING = 0.0005  # seconds of CPU time between two looks at a cold thread


@dataclass
class _Warm:
    stat: int  # descriptors
    schedstat: int
    seen: float = field(default_factory=time.monotonic)


class Activity:
    """A warm thread, which has run lately, is checked at every look. The cold ones take turns."""

    def __init__(self, pid: int) -> None:
        self._pid = pid
        self._warm: dict[int, _Warm] = {}
        self._cold: deque[int] = deque()
        self._glimpsed: dict[int, float] = {}  # each cold thread's CPU time at the last look
        self._counted = {t: self._cpu_time(t) for t in proc.threads_of(pid)}

    def close(self) -> None:
        for thread in list(self._warm):
            self._cool(thread)

    def warm_up(self, thread: int) -> None:
        if thread in self._warm:
            return
        try:
            folder = f"/proc/{self._pid}/task/{thread}"
            with open(f"{folder}/stat", "rb") as stat, open(f"{folder}/schedstat", "rb") as schedstat:
                self._warm[thread] = _Warm(os.dup(stat.fileno()), os.dup(schedstat.fileno()))
        except OSError:
            self._counted.pop(thread, None)

    def _cool(self, thread: int) -> None:
        warm = self._warm.pop(thread)
        os.close(warm.stat)
        os.close(warm.schedstat)

    def running(self) -> list[int]:
        """The threads that are on a CPU, or waiting for one."""
        self._look_at_cold_threads()
        now, found = time.monotonic(), []
        for thread, warm in list(self._warm.items()):
            if _pread(warm.stat).rpartition(b") ")[2].startswith(b"R"):
                warm.seen = now
                found.append(thread)
            elif now - warm.seen > _COOLING:
                self._cool(thread)
        return found

    def _look_at_cold_threads(self) -> None:
        if not self._cold:
            self._cold.extend(proc.threads_of(self._pid))
            for times in (self._glimpsed, self._counted):
                for gone in times.keys() - self._cold:
                    del times[gone]
        for _ in range(min(_MOST_COLD, -(-len(self._cold) // _COLD_SHARE))):
            if (thread := self._cold.pop()) not in self._warm:
                before = self._glimpsed.get(thread, self._counted.get(thread, 0))
                used = self._glimpsed[thread] = self._cpu_time(thread)
                if used - before > _WARMING:
                    self.warm_up(thread)

    def _cpu_time(self, thread: int) -> float:
        warm = self._warm.get(thread)
        text = _pread(warm.schedstat) if warm else proc.read(self._pid, f"task/{thread}/schedstat")
        return int(text.partition(b" ")[0] or 0) / 1e9

    def take_time(self, thread: int) -> float:
        """The CPU time that a thread has used since this was last asked."""
        before, self._counted[thread] = self._counted.get(thread, 0), self._cpu_time(thread)
        return max(self._counted[thread] - before, 0)


def _pread(descriptor: int) -> bytes:
    try:
        return os.pread(descriptor, 128, 0)
    except OSError:
        return b""
