"""The throws of one process, and the reports that come of them."""

from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import takewhile

from ghc_common.binary.closure_types import ClosureType
from ghc_common.exceptions.sites import ThrowSites
from ghc_common.exceptions.throw import Throw, is_uncaught, throw_at
from ghc_common.exceptions.value import thrown_value
from ghc_common.loaded import Binary
from ghc_common.render.text import Report
lazy from ghc_common.commands.triage.throws import story_json
lazy from ghc_common.diagnose.throws import RUNTIME_KINDS, ThrowKind
lazy from ghc_common.exceptions.story import VALUE_DEPTH, Fate, Story, ThrowStep, value_text

from ..live.backend import RunningProcess
from .likeness import collections
from .record import ThrowRecord
from .recording import RecordedStop
lazy from .links import course, link_of

_RECENT = 128  # throws that are kept, and threads whose last throw is
_UNSETTLED = 4  # the latest throws, whose exceptions may yet be evaluated
_NEAR_HISTORY = 24
_LARGE_STACK_WORDS = 1 << 17
_MAX_KEPT_BYTES = 256 << 20
_MAX_GROUPS, _SHOWN_GROUPS = 500, 20
UNSEEN = (
    "Exceptions came too fast for all to be watched. If a handler passed this one on, "
    "its first throw was further in."
)


@dataclass
class _Group:
    """Throws with the same type and stack."""

    first: ThrowRecord
    history: Sequence[ThrowRecord] = ()
    times: int = 0


class Journal:
    def __init__(
        self, running: RunningProcess, sites: ThrowSites, handled: str | None, *, values: bool
    ) -> None:
        """`handled` is the type whose handled throws are counted, if any."""
        self.running = running
        self.sites = sites
        self.handled = handled
        self.values = values
        self._recent = deque[ThrowRecord]()
        self._last_of_thread: dict[int, ThrowRecord] = {}
        self._uncounted = deque[ThrowRecord]()
        self._counted: dict[tuple[object, ...], _Group] = {}
        self._group_of: dict[ThrowRecord, _Group] = {}
        self._deaths: dict[tuple[int, ...], _Group] = {}
        self.fatal: _Group | None = None
        self.has_gaps = False

    @cached_property
    def binary(self) -> Binary:
        self.running.notice_libraries()
        return Binary(self.running)

    def throw_at(self, stop: RecordedStop) -> Throw | None:
        """None too for the second half of a throw. Before GHC 9.10 an asynchronous one ends as any other."""
        throw = throw_at(stop, stop.os_thread, self.sites)
        last = self._last_of_thread.get(throw.thread.id) if throw and not throw.is_async else None
        if throw and last and last.throw.is_async and last.catches and stop.runtime.version < (9, 10, 0):
            is_delivery = throw.stack.keys[:1] == last.throw.stack.keys[last.catches[0] :][:1]
            self._last_of_thread.pop(throw.thread.id)
            return None if is_delivery else throw
        return None if throw and last and _has_left_transaction(stop, last.throw, throw) else throw

    def add(self, stop: RecordedStop, throw: Throw, *, in_io: bool, at_top: bool = False) -> ThrowRecord:
        """`at_top` says that it is known to have reached the thread's last handler."""
        record = ThrowRecord(stop, throw, in_io=in_io, is_uncaught=at_top or is_uncaught(stop, throw))
        record.keep_frames()
        if self.has_gaps and in_io:
            record.doubts.append(UNSEEN)
        for index in range(-min(len(self._recent), _UNSETTLED), 0):
            if not self._recent[index].payload and self._recent[index].collections == collections(stop):
                self._recent[index].look_again(stop, self._recent[index].pointer)
        if record.ends_program:
            self.fatal = self.fatal or _Group(record, self._history())
        elif record.is_uncaught and len(self._deaths) < _MAX_GROUPS:
            self._deaths.setdefault(record.calls, _Group(record, self._history()[-_NEAR_HISTORY:])).times += 1
        if self.handled:
            self._uncounted.append(record)
            self._count(_UNSETTLED)
        self._remember(record)
        return record

    def _remember(self, record: ThrowRecord) -> None:
        self._recent.append(record)
        size = record.stop.backend.size
        while len(self._recent) > max(2, min(_RECENT, _MAX_KEPT_BYTES // max(size, 1))):
            self._recent.popleft()
        self._last_of_thread.pop(record.throw.thread.id, None)
        self._last_of_thread[record.throw.thread.id] = record
        if len(self._last_of_thread) > _RECENT:
            del self._last_of_thread[next(iter(self._last_of_thread))]

    def _history(self) -> list[ThrowRecord]:
        return [*(each for each in self._last_of_thread.values() if each not in self._recent), *self._recent]

    def miss_some(self) -> None:
        """Throws will go unseen, so none that has been seen can be taken for the first of a later one."""
        self._count(0)
        self.has_gaps = True
        self._recent.clear()
        self._last_of_thread.clear()

    def _count(self, keep: int) -> None:
        """A rethrow is not counted, and one that nothing catches takes its first throw back."""
        while len(self._uncounted) > keep:
            record, recent = self._uncounted.popleft(), list(self._recent)
            before = recent[: recent.index(record)] if record in recent else recent
            link = link_of(record, before[-_NEAR_HISTORY:])
            group = self._group_of.get(link.earlier) if link and link.is_rethrow else None
            if group:
                group.times -= record.is_uncaught
            elif not record.is_uncaught and (group := self._counted_group(record)):
                group.times += 1
            if group:
                self._group_of = {
                    each: self._group_of[each] for each in before[-_NEAR_HISTORY:] if each in self._group_of
                }
                self._group_of[record] = group

    def _counted_group(self, record: ThrowRecord) -> _Group | None:
        """None for a type that was not asked for, and beyond the limit on groups."""
        key = record.calls, record.dictionaries or tuple(each.table.address for each in record.makers[:1])
        is_new = key not in self._counted and len(self._counted) < _MAX_GROUPS
        if is_new and (self.handled == "all" or record.thrown.matches(self.handled or "")):
            self._counted[key] = _Group(record)
        return self._counted.get(key)

    def was_interrupted(self, thread_id: int) -> bool:
        return thread_id in self._last_of_thread and self._last_of_thread[thread_id].throw.is_async

    def is_overflow(self, stop: RecordedStop) -> bool:
        """Whether the runtime is throwing because the heap or a large stack is full."""
        machine, registers = stop.runtime.machine, stop.registers
        if registers[machine.pc] != self.sites.asynchronous or not machine.c_arguments:
            return False
        tso, exception = (registers[name] for name in machine.c_arguments[1:3])
        if not stop.runtime.images.segment_at(exception):
            return False
        is_large = stop.runtime.field(tso, "StgTSO.tot_stack_size") > _LARGE_STACK_WORDS
        if not (is_large or stop.runtime.field(tso, "StgTSO.bound")):
            return False
        return thrown_value(stop, exception).constructor in ("StackOverflow", "HeapOverflow")

    def add_overflow(self, stop: RecordedStop) -> None:
        """Memory is short, so it is explained at once and not copied."""
        stop.backend.keeps = False
        if throw := self.throw_at(stop):
            record = self.add(stop, throw, in_io=False)
            story = Story([self._step(record)], Fate.ENDED_PROGRAM)
            record.report = story_json(story, self.values)

    @property
    def explains_failure(self) -> bool:
        """Whether an exit status other than 0 is what an exception asked for."""
        return self.fatal is not None and self.fatal.first.constructor != "ExitSuccess"

    def reports(self, *, has_failed: bool) -> Iterator[Report]:
        """The process must be stopped. Threads that died matter only if the program has failed too."""
        self._count(0)
        if has_failed and self.fatal and self.fatal.first.is_failure:
            yield from self._merged([self.fatal], Fate.ENDED_PROGRAM)
        if has_failed or self.handled:
            yield from self._merged(
                [g for g in self._deaths.values() if g.first.is_failure], Fate.ENDED_THREAD
            )
        handled = [group for group in self._counted.values() if group.times]
        yield from self._merged(sorted(handled, key=lambda group: -group.times), Fate.HANDLED)

    def _merged(self, groups: list[_Group], fate: Fate) -> Iterator[Report]:
        """Stacks that differ only far from the throw, or in the depth of a recursion, share a signature."""
        merged: dict[str, _Group] = {}
        reports: dict[str, Report] = {}
        for group in groups:
            report = self._report(group, fate)
            reports.setdefault(report["signature"], report)
            merged.setdefault(report["signature"], _Group(group.first, group.history)).times += group.times
        ranked = sorted(merged.items(), key=lambda item: -item[1].times)
        for signature, group in ranked[:_SHOWN_GROUPS]:
            report = self._report(group, fate) if len(groups) > len(merged) else reports[signature]
            if signature == ranked[0][0] and ranked[_SHOWN_GROUPS:]:
                report["caveats"].append(
                    f"only the commonest {_SHOWN_GROUPS} of {len(ranked):,} groups are shown"
                )
            yield {**report, "times": max(group.times, 1)}

    def _report(self, group: _Group, fate: Fate) -> Report:
        links = course(group.first, group.history)
        first = links[0].earlier
        if first.report and fate is not Fate.HANDLED:
            return first.report
        doubts = [*first.doubts, *(link.doubt for link in links if link.doubt)]
        if fate is Fate.HANDLED and self.has_gaps:
            doubts = ["Exceptions came too fast for all to be watched, so there were more than this."]
        steps = [self._step(link.earlier, link.is_rethrow) for link in links]
        rethrows = takewhile(lambda link: link.is_rethrow, links[1:])
        evaluated = [link.earlier for link in rethrows if link.earlier.payload]
        if evaluated and not first.payload:  # It was evaluated only after a rethrow.
            known = self._step(evaluated[-1])
            steps[0] = steps[0]._replace(thrown=known.thrown, value=known.value)
        woken = [self._step(each) for each in self._woken_with(first, group.history)]
        return story_json(Story(steps, fate, group.first.message, woken, group.times, doubts), self.values)

    def _woken_with(self, first: ThrowRecord, history: Sequence[ThrowRecord]) -> list[ThrowRecord]:
        """The throws to the other threads that the same collection found blocked for ever."""
        kind = RUNTIME_KINDS.get(first.thrown.type or "") if first.throw.is_async else None
        if kind is not ThrowKind.BLOCKED_INDEFINITELY:
            return []
        others = {*history, *self._history()} - {first}
        stuck = (each for each in others if each.throw.is_async and each.collections == first.collections)
        return sorted(stuck, key=lambda each: each.throw.thread.id)

    def _step(self, record: ThrowRecord, is_rethrow: bool = False) -> ThrowStep:
        recording = record.value_stop.backend
        thrown, value = record.thrown, None
        for depth in () if is_rethrow else range(VALUE_DEPTH if self.values else 2, 0, -1):
            misses, value = recording.misses, value_text(record.value_stop, thrown, self.values, depth)
            if recording.misses == misses:  # or it goes deeper than what was kept
                break
            value = None
        return ThrowStep(record.stop, record.throw, record.thrown, record.makers, value, not is_rethrow)


def _has_left_transaction(stop: RecordedStop, earlier: Throw, later: Throw) -> bool:
    """`stg_raisezh` pops an `atomically` frame, and starts again."""
    popped = len(earlier.stack) - len(later.stack)
    if popped <= 0 or later.exception != earlier.exception:
        return False
    is_atomically = stop.tables.at(earlier.stack.keys[popped - 1]).type == ClosureType.ATOMICALLY_FRAME
    return is_atomically and earlier.stack.keys[popped:] == later.stack.keys
