"""Sampling by CPU time, and by the time on the wall."""

import random
import time
from collections import defaultdict, deque
from collections.abc import Iterator

from ghc_common import log
from ghc_common.errors import DamageError, InspectError
from ghc_common.profile.samples import COLLECTOR, SCHEDULER, UNREADABLE, Owner, Site, Sites
from ghc_common.rts.collector import Phase, collector_phase
from ghc_common.rts.thread_records import ID, WHY_BLOCKED, Record
from ghc_common.rts.threads import Thread
from ghc_common.stop import Stop

from ..live import syscalls
from ..live.pause import Pause
from .activity import Activity
from .subject import Shot, Subject

type Sample = tuple[Sites, float]

_THREADS_PER_KIND = 8
_BATCH, _BATCH_SECONDS, _MOST_UNNAMED = 8, 0.1, 32
_MOST_PERIODS = 5  # that one sample may stand for; a late one would otherwise outweigh many
_WALL_SHARE = 0.0007  # of a core, for each sample a second that was asked for


class Sampler:
    def __init__(self, subject: Subject, period: float) -> None:
        self.subject, self._period = subject, period
        self._activity = Activity(subject.pid)
        self._unnamed: deque[tuple[Shot, float]] = deque()
        self._naming_due = 0.0
        self.missed = 0.0  # the weight that no sample stands for

    def close(self) -> None:
        self._activity.close()
        self.subject.close()

    def tick(self) -> Iterator[Sample]:
        raise NotImplementedError

    def _keep(self, shot: Shot, weight: float) -> None:
        if weight:
            self._unnamed.append((shot, weight))

    def _named(self) -> Iterator[Sample]:
        """Naming a batch takes half the time, since the CPU's caches are then warm. New code is slow to name,
        and what does not fit between two samples waits for the next gap.
        """
        now = time.monotonic()
        if now < self._naming_due:
            return
        for sample in self.flush():
            yield sample
            if time.monotonic() - now > self._period / 2 and len(self._unnamed) < _MOST_UNNAMED:
                return
        self._naming_due = now + min(_BATCH * self._period, _BATCH_SECONDS)

    def flush(self) -> Iterator[Sample]:
        while self._unnamed:
            shot, weight = self._unnamed.popleft()
            yield self.subject.sites_of(shot), weight

    def _running(self) -> list[int]:
        for thread in filter(None, map(self.subject.os_thread_on, self.subject.capabilities)):
            self._activity.warm_up(thread)
        return self._activity.running()


class CpuSampler(Sampler):
    """A sample of a running thread stands for the CPU time that the thread has used since its last one."""

    def __init__(self, subject: Subject, period: float) -> None:
        super().__init__(subject, period)
        self._last = time.monotonic()

    def tick(self) -> Iterator[Sample]:
        is_late = time.monotonic() - self._last > _MOST_PERIODS * max(self._period, 0.01)
        self._last = time.monotonic()
        for thread in self._running():
            shot = self.subject.shoot(thread)
            # One that has just woken, and waits for a CPU, has spent no time where it stands.
            if shot and not syscalls.was_waiting(shot.registers, self.subject.running.machine.cpu):
                seconds = self._activity.take_time(thread)
                weight = min(seconds, self._period) if is_late else seconds
                self.missed += seconds - weight
                self._keep(shot, weight)
        return self._named()


class WallSampler(Sampler):
    """A thread that is not running holds still, so it is read with no pause, and checked afterwards."""

    def __init__(self, subject: Subject, period: float) -> None:
        super().__init__(subject, period)
        self._last = self._next = time.monotonic()
        self._services: set[int] = set()
        self._before: set[Record] = set()

    def tick(self) -> Iterator[Sample]:
        now, used = time.monotonic(), time.thread_time()
        if now < self._next:
            return
        elapsed, self._last = now - self._last, now
        try:
            samples = self._read(self.subject.now(), is_still=False)
        except InspectError as error:
            log.debug("pausing the program, because %s", error)
            samples = self._read_paused()
        yield from ((sites, elapsed * scale) for sites, scale in samples)
        cost = min(time.thread_time() - used, 2 * elapsed)
        self._next = now + cost * self._period / _WALL_SHARE - self._period

    def _read_paused(self) -> list[Sample]:
        subject = self.subject
        with log.skipping("a sample", InspectError), Pause(subject.pid, subject.running.machine) as pause:
            pause.stop(self._running())
            return self._read(subject.now(pause.registers), is_still=True)
        return [((UNREADABLE,), 1)]

    def _read(self, stop: Stop, *, is_still: bool) -> list[Sample]:
        """Some of the threads, each with how many it stands for.

        Those in each state, and those that have changed, are drawn apart, so that a crowd hides no others.
        """
        kinds: defaultdict[tuple[int, bool], list[Record]] = defaultdict(list)
        for record in stop.threads.living:
            if record[ID] not in self._services:
                kinds[record[WHY_BLOCKED], record in self._before].append(record)
        if stop.threads.problems:
            raise DamageError(0, stop.threads.problems[0])
        samples: list[Sample] = []
        for records in kinds.values():
            chosen = random.sample(records, min(len(records), _THREADS_PER_KIND))
            found = (self._sites(stop, record, is_still=is_still) for record in chosen)
            samples += [(sites, len(records) / len(chosen)) for sites in found if sites]
        self._before = set(stop.threads.records)
        return samples

    def _sites(self, stop: Stop, record: Record, *, is_still: bool) -> Sites | None:
        thread = stop.threads.of_record(record)
        if stop.threads.is_executing(thread) and not is_still:
            return self._running_sites(thread)
        is_early = thread.id <= stop.threads.last_service_id
        if is_early and stop.threads.managers.service(stop.backtrace(thread, 1).stack):
            self._services.add(thread.id)
            return None
        sites = self.subject.sites.of_thread(stop, thread)
        if stop.threads.is_executing(thread):
            return sites or (SCHEDULER,)
        if not is_still:
            later = self.subject.now()
            sp = (each.runtime.field(thread.stack_object, "StgStack.sp") for each in (stop, later))
            if len(set(sp)) > 1 or later.threads.is_executing(thread):
                raise DamageError(thread.address, "a thread ran while it was read")
        is_collecting = not thread.blocked and collector_phase(stop.runtime) is not Phase.NONE
        return *sites, COLLECTOR if is_collecting else Site(f"[{thread.status}]", None, Owner.STATE)

    def _running_sites(self, thread: Thread) -> Sites:
        os_thread = self.subject.os_thread_on(thread.capability)
        with log.skipping("a running thread", InspectError):
            shot = self.subject.shoot_if_harmless(os_thread) if os_thread else None
            if shot and shot.copied.tso == thread.address:
                return self.subject.sites_of(shot)
        raise DamageError(thread.address, "a thread stopped running while it was read")
