"""Who is to give a variable back, or to fill it. No variable has an owner, but exception handlers tell."""

from __future__ import annotations

from collections import defaultdict
from functools import cached_property
from itertools import islice, repeat
from typing import TYPE_CHECKING, NamedTuple

from ...binary.closure_types import CONSTRUCTORS, FUNCTIONS, MUT_VARS, MVARS, UNEVALUATED, ClosureType
from ...closure_decode import name_of
from ...rts.thread_status import Status
from .mentions import MAX_FIELDS

if TYPE_CHECKING:
    from collections.abc import Callable, Iterable

    from ...closure_decode import Closure
    from ...rts.thread_records import Record
    from ...rts.threads import Thread, Threads
    from ...rts.waits import Waits
    from .mentions import Mentions
    from .references import References, StackRoots

_OWN_VALUES = 2  # in the frame of a wait itself
_MAX_HANDLERS = 256
_MAX_SURROUNDINGS = 5000
_MAX_VALUES = 256
_SAMPLED_MEMBERS = 16
_VALUES = CONSTRUCTORS | FUNCTIONS | UNEVALUATED | {ClosureType.PAP, ClosureType.BLACKHOLE}


class ThreadGroup:
    """Threads with equal stacks. There may be very many, so they are read only when asked for."""

    def __init__(self, threads: Threads, records: list[Record]) -> None:
        self._threads = threads
        self.records = records
        self.first = threads.of_record(records[0])
        self._members = [self.first]

    def members(self, limit: int | None = None) -> list[Thread]:
        self._members += [
            self._threads.of_record(each, self.first) for each in self.records[len(self._members) : limit]
        ]
        return self._members[:limit]


class Hold(NamedTuple):
    thread: Thread
    handler: int  # counted from the innermost catch frame
    restores: bool  # like that of withMVar, which can have no other purpose


class Holders:
    """Threads with equal stacks have their handlers in the same places, so the first speaks for a group."""

    def __init__(
        self, groups: list[ThreadGroup], waits: Waits, references: References, mentions: Mentions
    ) -> None:
        self._waits = waits
        self._nearby: dict[int, list[tuple[Thread, set[int]]]] = {}
        self._groups = groups
        self._references = references
        self._roots = references.roots
        self._mentions = mentions

    @cached_property
    def holds(self) -> dict[int, list[Hold]]:
        """By variable. `bracket` refers to what it releases twice: in its handler, and under it."""
        holds: dict[int, list[Hold]] = defaultdict(list)
        for group in self._groups:
            first = self._roots(group.first)
            for index in range(min(len(first.handlers), _MAX_HANDLERS)):
                if not self._restored(first, index) and (
                    not self._released(first, index) or self._guards_own_wait(group.first, index)
                ):
                    continue
                for thread, (variables, restores) in self._held_at(group, index):
                    for variable in variables:
                        holds[variable].append(Hold(thread, index, restores))
        return holds

    @cached_property
    def surroundings(self) -> list[Closure]:
        """The closures nearest to the stacks, through data of any kind."""
        references = self._references
        threads = (thread for group in self._groups for thread in group.members(2))
        starts = [pointer for thread in threads for pointer in references.starts(thread, statics=False)]
        references.renew()
        reached = islice(references.spread(starts, set(), statics=False), _MAX_SURROUNDINGS)
        return [*filter(None, map(self._mentions.value, reached))]

    def record_with(self, constructor: str, variable: int) -> Closure | None:
        records = (each for each in self.surroundings if name_of(each) == constructor)
        with_it = (each for each in records if variable in self._mentions.addresses(each.pointers, 0))
        return next(with_it, None)

    def _held_at(self, group: ThreadGroup, index: int) -> Iterable[tuple[Thread, tuple[set[int], bool]]]:
        """In a large group, what a sample of the threads all hold is taken to be held by all."""

        def held(thread: Thread) -> tuple[set[int], bool]:
            roots = self._roots(thread)
            if index >= len(roots.handlers):
                return set(), False
            restored = self._restored(roots, index)
            return ({restored}, True) if restored else (self._released(roots, index), False)

        members, first = group.members(), held(group.first)
        is_uniform = len(members) > _SAMPLED_MEMBERS**2 and all(
            held(each) == first for each in members[:: len(members) // _SAMPLED_MEMBERS]
        )
        return zip(members, repeat(first) if is_uniform else map(held, members))

    def holds_like(self, releases: list[int], variable: int) -> list[Hold]:
        """For a variable inside a record of the user's: the threads that are to run what a waiter will."""
        shape = self._mentions.code_shape
        wanted = {code for each in releases if (code := shape(each)) and self._leads_to(each, variable)}
        holds = []
        for group in self._groups if wanted else ():
            first = self._roots(group.first)
            for index, below in enumerate(first.below[:_MAX_HANDLERS]):
                under = enumerate(first.values[below : below + 2], below)
                place = next((n for n, value in under if shape(value) in wanted), None)
                if place is not None and not self._guards_own_wait(group.first, index):
                    for thread in group.members():
                        values = self._roots(thread).values
                        if place < len(values) and self._leads_to(values[place], variable):
                            holds.append(Hold(thread, index, restores=False))
        return holds

    def _leads_to(self, pointer: int, variable: int) -> bool:
        value = self._mentions.value(pointer)
        reached = self._references.spread([value.address] if value else [], set(), statics=False)
        return variable in islice(reached, _MAX_VALUES)

    def handler(self, hold: Hold) -> int:
        return self._roots(hold.thread).handlers[hold.handler]

    def waits_for(self, thread: Thread, variables: set[int]) -> bool:
        wait = self._waits.of(thread)
        return wait is not None and not variables.isdisjoint(wait.objects)

    def _guards_own_wait(self, thread: Thread, index: int) -> bool:
        """Such a handler withdraws the thread from a queue, and gives nothing back."""
        roots, wait = self._roots(thread), self._waits.of(thread)
        if wait is None or roots.below[index] > _OWN_VALUES:
            return False
        return not self._mentions.addresses([roots.handlers[index]]).isdisjoint(wait.objects)

    @cached_property
    def chan_holes(self) -> dict[int, int]:
        """By itself and by the read end that was taken for it: each hole that a Chan's reader waits for."""
        holes = {}
        for group in self._groups:
            for thread in group.members() if self._chan_ends(group.first) else ():
                if not (ends := self._chan_ends(thread)):
                    break
                holes.update(dict.fromkeys(ends, thread.block_info))
        return holes

    def _chan_ends(self, thread: Thread) -> set[int]:
        """The hole and the read end, if the thread waits as `readChan` does."""
        handlers = self._roots(thread).handlers if thread.status is Status.MVAR_READ else []
        fields = self._held_by(handlers[0]) if handlers else []
        mvars = {field.address for field in fields if field.type in MVARS}
        return mvars if len(fields) == len(mvars) == 2 and thread.block_info in mvars else set()

    def _held_by(self, handler: int) -> list[Closure]:
        function = self._mentions.value(handler)
        return self._mentions.of(function.pointers, 0) if function and function.type in FUNCTIONS else []

    def _released(self, roots: StackRoots, index: int) -> set[int]:
        handled, below = self._mentions.addresses([roots.handlers[index]], 4), roots.below[index]
        handled = set(filter(self._may_be_held, handled))
        return handled and handled & self._mentions.addresses(roots.values[below : below + MAX_FIELDS])

    def _may_be_held(self, address: int) -> bool:
        """Of IORefs only a QSemN's can be, which has a triple."""
        closure = self._mentions.value(address)
        if closure and closure.type in MUT_VARS:
            return name_of(self._mentions.contents(address)) == "(,,)"
        return closure is not None and closure.type != ClosureType.TSO

    def _restored(self, roots: StackRoots, index: int) -> int | None:
        """The handler of withMVar holds just the MVar and the contents to put back; a Handle's holds more."""
        mentions, below = self._mentions, roots.below[index]
        fields = self._held_by(roots.handlers[index])
        mvars = [field.address for field in fields if field.type in MVARS]
        under = mentions.addresses(roots.values[below : below + MAX_FIELDS], 0)
        if len(mvars) == 1 and "Handle__" in map(name_of, fields):
            return mvars[0]
        if len(fields) == 2 and any(field.type in _VALUES for field in fields) and len(mvars) == 1:
            return mvars[0] if mvars[0] in under else None
        return None

    @cached_property
    def asyncs(self) -> dict[int, list[Thread]]:
        """By TVar. An Async's thread has no handler but that of `try`, under which it stores the result."""

        def result(roots: StackRoots) -> set[int]:
            is_last = roots.below[-1:] == [len(roots.values) - 1]
            variable = self._mentions.value(roots.values[-1]) if is_last else None
            return {variable.address} if variable and variable.type == ClosureType.TVAR else set()

        return self._index(result)

    @cached_property
    def signallers(self) -> dict[int, list[Thread]]:
        """By variable: the threads that fill it however they end, as under `finally` and `concurrently`."""

        def mvars(roots: StackRoots) -> set[int]:
            return {each.address for each in self._mentions.of(roots.handlers[-2:], 2) if each.type in MVARS}

        return self._index(mvars)

    def _index(self, variables: Callable[[StackRoots], set[int]]) -> dict[int, list[Thread]]:
        index = defaultdict(list)
        for group in self._groups:
            for thread in group.members() if variables(self._roots(group.first)) else ():
                for variable in variables(self._roots(thread)):
                    index[variable].append(thread)
        return index

    def nearby(self, depth: int) -> list[tuple[Thread, set[int]]]:
        """The variables that each thread's stack refers to. Of a large group, only some are looked at."""
        if depth not in self._nearby:
            threads = (thread for group in self._groups for thread in group.members(_SAMPLED_MEMBERS))
            self._nearby[depth] = [(thread, self.near(thread, depth)) for thread in threads]
        return self._nearby[depth]

    def near(self, thread: Thread, depth: int) -> set[int]:
        roots = self._roots(thread)
        return self._mentions.addresses([*roots.values[:_MAX_VALUES], *roots.handlers[:_MAX_HANDLERS]], depth)
