"""Sampling a process and its Haskell descendants, in a thread of this one."""

import gc
import random
import sys
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Self

from ghc_common import log
from ghc_common.commands.dispatch import explain
from ghc_common.errors import DamageError, InspectError, TransientError
from ghc_common.loaded import Binary
from ghc_common.profile.samples import UNREADABLE, Mode, Profile
from ghc_common.target import proc
from ghc_common.target.backend import UndecodableError

from ..live import ptrace
from ..live.backend import haskell_process
from ..live.breakpoints import Breakpoints
from ..live.pause import release_stragglers
from .allocation import AllocationSampler
from .modes import CpuSampler, Sample, Sampler, WallSampler
from .subject import Subject

_SEARCH, _DISCOVERY, _REFRESH = 0.02, 0.1, 1.0  # seconds
_STARTING = 2.0  # seconds in which a new process may still load and start a Haskell runtime


class Descendants:
    """A process and those below it, found at the cost of one read while no process is being created."""

    def __init__(self, root: int) -> None:
        self._seen: set[int] = set()
        self._latest = b""
        self.members = {root}

    def update(self) -> set[int]:
        latest = proc.read(".", "loadavg").rpartition(b" ")[2]
        if latest != self._latest:
            self._latest, everyone = latest, set(proc.numbers_in("/proc"))
            self.members.update(proc.descendants(self.members, proc.parents(everyone - self._seen)))
            self._seen = everyone
            self.members &= everyone
        return self.members


class Recorder:
    """It samples within a `with` block, which needs SIGCHLD blocked. Take `lock` to read it meanwhile."""

    def __init__(self, root: int, mode: Mode, rate: float) -> None:
        self.profile = Profile(mode)
        self.lock = threading.Lock()
        self.failure: BaseException | None = None
        self.problems: dict[str, None] = {}
        self.programs: dict[str, None] = {}
        self.missed = 0.0
        self._period = 1 / rate
        self._family = Descendants(root)
        self.samplers: dict[int, Sampler] = {}
        self._others: dict[int, tuple[str, float]] = {}  # each one's program, and when to give up on it
        self._breakpoints = Breakpoints()
        self._stopping = False
        self._thread = threading.Thread(target=self._run, daemon=True)

    @property
    def subjects(self) -> list[Subject]:
        return [sampler.subject for sampler in self.samplers.values()]

    @property
    def is_running(self) -> bool:
        return self._thread.is_alive()

    def __enter__(self) -> Self:
        sys.setswitchinterval(0.0005)  # A stopped thread must not wait for this process's other thread.
        with self.lock:
            self._discover()
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stopping = True
        self._thread.join()

    def wait(self, seconds: float | None, has_ended: Callable[[], bool]) -> bool:
        """False if sampling or the program ended first. `has_ended` takes a moment to say."""
        deadline = time.monotonic() + (seconds or float("inf"))
        while time.monotonic() < deadline:
            if has_ended() or not self.is_running:
                return False
        return True

    def caveats(self) -> list[str]:
        notes = list(self.problems)
        if isinstance(self.failure, Exception):
            notes.append(f"sampling ended early: {explain(self.failure)}")
        if self.missed > self.profile.total / 10:
            notes.append(
                f"another {self.missed:.2f} s of CPU time passed while the profiler could not keep up"
            )
        sites = (site for sites, _ in self.profile.stacks() for site in sites)
        if self.profile.samples and not any(site.location for site in sites):
            notes.append("build with -finfo-table-map to see every function's name, and source lines")
        return notes

    def _run(self) -> None:
        try:
            with self._breakpoints:
                self._sample()
        except BaseException as error:
            self.failure = error
        finally:
            with self.lock:
                while self.samplers:
                    self._close(self.samplers.popitem()[1])

    def _sample(self) -> None:
        due = discovery = time.monotonic()
        refresh = due + _REFRESH
        while not self._stopping:
            with self.lock:
                if due >= discovery:
                    self._discover()
                    gc.collect(0)  # Here, and never while a thread is stopped.
                    discovery = due + (_DISCOVERY if self.samplers else _SEARCH)
                if due >= refresh:
                    for subject in self.subjects:
                        subject.refresh()
                    refresh = due + _REFRESH
                for sampler in self.samplers.values():
                    with _skipping_damage(sampler.subject):
                        self._add(sampler.subject, sampler.tick())
            # A fixed period could keep step with the program's own.
            due = max(due + self._period * random.uniform(0.5, 1.5), time.monotonic())
            while not self._stopping and self._idle(due - time.monotonic()):
                pass

    def _idle(self, seconds: float) -> bool:
        """False once the time is up."""
        if self.profile.mode is not Mode.ALLOCATION:
            release_stragglers()
            time.sleep(min(max(seconds, 0), 0.05))
        elif hit := self._breakpoints.wait(min(seconds, 0.05)):
            sampler = self.samplers.get(hit.pid)
            if isinstance(sampler, AllocationSampler):
                with self.lock, _skipping_damage(sampler.subject):
                    sampler.at_hit(hit)
            else:
                ptrace.resume(hit.thread)
            return True
        return seconds > 0.05

    def _add(self, subject: Subject, samples: Iterable[Sample]) -> None:
        for sites, weight in samples:
            if sites[0] is not UNREADABLE or subject.is_alive:
                self.profile.add(subject.name, sites, weight)

    def _close(self, sampler: Sampler) -> None:
        with _skipping_damage(sampler.subject):
            self._add(sampler.subject, sampler.flush())
        self.missed += sampler.missed
        sampler.close()

    def _discover(self) -> None:
        members, now = self._family.update(), time.monotonic()
        self._breakpoints.forget_the_dead()
        for pid in [pid for pid, sampler in self.samplers.items() if not sampler.subject.is_alive]:
            self._close(self.samplers.pop(pid))
        self._others = {pid: other for pid, other in self._others.items() if pid in members}
        for pid in members - self.samplers.keys():
            name = proc.name_of(pid)
            if self._others.get(pid, ("", 0))[0] != name:
                self._others[pid] = name, now + _STARTING
            if now < self._others[pid][1] and self._try(pid):
                del self._others[pid]

    def _try(self, pid: int) -> bool:
        running = haskell_process(pid)
        if running is None:
            return False
        try:
            binary = Binary(running)
            if not binary.has_started:
                return False
            subject = Subject(pid, running, binary)
        except UndecodableError as error:
            self.problems[f"{proc.name_of(pid)} was not sampled: {error}"] = None
            return False
        except InspectError, OSError:
            return False
        self.programs[subject.name] = None
        if self.profile.mode is Mode.ALLOCATION:
            self.samplers[pid] = AllocationSampler(subject, self._period, self._breakpoints)
        else:
            sampler = CpuSampler if self.profile.mode is Mode.CPU else WallSampler
            self.samplers[pid] = sampler(subject, self._period)
        return True


@contextmanager
def _skipping_damage(subject: Subject) -> Iterator[None]:
    """Any read can fail as a process ends, and the others must still be sampled."""
    try:
        yield
    except (InspectError, OSError) as error:
        if subject.is_alive and not isinstance(error, DamageError | TransientError):
            raise
        log.skipped("a sample", error)
