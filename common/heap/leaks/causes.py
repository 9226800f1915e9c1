"""Which of the usual leaks a pile of objects is."""

from __future__ import annotations

from itertools import pairwise
from typing import TYPE_CHECKING

import numpy as np

from ... import log
from ...binary.closure_types import ARRAYS, MUT_VARS, MVARS, SMALL_ARRAYS, UNEVALUATED, ClosureType
from ...binary.code_name import nearest_users
from ...errors import DamageError
from ...rts.thread_groups import group_threads
from ...rts.thread_records import ADDRESS
from ...stacks.frame_names import describe_frame
from ..arrays import largest, totals
from ..build import graph_of
from ..labels import Label, Labels
from ..roots import RootKind
from .piles import CLOSURES, HASH_MAPS, SEQUENCES, Piles
from .slices import share_in_use
from .suspects import Content, Leak, Suspect, one_for_each_line

if TYPE_CHECKING:
    from collections.abc import Hashable, Iterable

    from ...stackwalk import Stack
    from ...stop import Stop
    from ..arrays import Array
    from ..groups import Group
    from .piles import Pile

T = ClosureType
MANY = 50
_FEW = 8
_DEEP_STACK_BYTES = 1 << 18
_LITTLE_USED = 0.25
_MUTABLE = MUT_VARS | MVARS | ARRAYS | SMALL_ARRAYS | {T.TVAR}
_FRAMES_SEEN = 32
_TELLING_STEPS = 8
_LIST, _ARRAY, _HASH_MAP, _INT_MAP, _SEQ = "list", "array", "HashMap", "IntMap", "Seq"
_CONTAINERS = {
    "Data.Map.Internal": "Map",
    "Data.Set.Internal": "Set",
    "Data.IntMap.Internal": _INT_MAP,
    "Data.IntSet.Internal": "IntSet",
    "Control.Concurrent.Chan": "Chan",
    "Control.Concurrent.STM.TChan": "TChan",
    **dict.fromkeys(HASH_MAPS, _HASH_MAP),
    **dict.fromkeys(SEQUENCES, _SEQ),
}


def heap_suspects(stop: Stop, least: float, contents: int) -> list[Suspect]:
    """Those of at least `least` bytes, each with so many of its contents."""
    causes = _Causes(stop, least)
    return [causes.of(number, pile, contents) for number, pile in enumerate(causes.piles.all, 1)]


def _is_librarys(label: Label) -> bool:
    return label.name.startswith(("GHC.", "Data.")) or label.name.isupper()


class _Causes:
    def __init__(self, stop: Stop, least: float) -> None:
        self._stop = stop
        self._graph = graph_of(stop)
        self._labels = stop.shared(Labels)
        self.piles = Piles(self._graph, self._labels, least)

    def of(self, number: int, pile: Pile, kept: int) -> Suspect:
        found = self._container(pile)
        for recognise in (self._threads, self._runtime_table, self._chain, self._buffers, self._held_by_code):
            if better := recognise(number, pile, found):
                found = better
                break
        kinds = largest(pile.sizes, kept)
        contents = tuple(
            Content(self._labels.of_kind(kind), int(pile.counts[kind]), int(pile.sizes[kind]))
            for kind in kinds[pile.sizes[kinds] > 0].tolist()
        )
        is_shared = pile.shared >= max(found.entries // 4, _FEW) and found.kind is not Leak.THREADS
        sites = self._sites(found, contents)
        # Weak pointers are roots, and so are in another pile than their finalizers.
        way = found.kind is not Leak.FINALIZERS and (self._way_to(pile.line[0]), found.container, sites[:1])
        return found._replace(
            contents=contents,
            sites=sites,
            other_holder=pile.other_holder if is_shared else 0,
            identity=way or found.kind,
        )

    def _sites(self, found: Suspect, contents: tuple[Content, ...]) -> tuple[Label, ...]:
        """The user's own constructors and code tell more than the lists inside them."""
        if found.kind is Leak.THREADS:
            return ()
        usual = [
            each for each in contents if each.objects >= found.entries / 4 or each.bytes > found.bytes / 10
        ]
        labels = [each.label for each in usual]
        labels.sort(key=lambda label: (_is_librarys(label), label.name.endswith("#")))
        return one_for_each_line([*found.sites, *labels])

    def _among(self, by_kind: Array, types: Iterable[ClosureType]) -> int:
        return int(by_kind[self._graph.kinds.among(types)[: len(by_kind)]].sum())

    def _members(self, number: int, kind: ClosureType) -> Array:
        nodes = self._graph.live_among([kind])
        members: Array = nodes[self.piles.number_of[nodes] == number]
        return members

    def _container(self, pile: Pile) -> Suspect:
        """The structure, on the way to most of the bytes, at which their number multiplies most."""
        line, size = pile.line, int(pile.sizes.sum())
        # A group's objects are in recursive structures of its own, or are the elements of the group above.
        options = [(each.objects / len(each.heads), n, each.objects) for n, each in enumerate(line)]
        options += [(len(b.heads) / a.objects, n, len(b.heads)) for n, (a, b) in enumerate(pairwise(line))]
        _, index, entries = max(options, key=lambda option: option[0])
        group, elements = line[index], line[index + 1 : index + 2]
        named = group.node
        if self._graph.type(named) in MVARS | MUT_VARS | {T.TVAR} and group.objects > len(group.heads):
            held = self._graph.successors(named)
            named = int(held[np.argmax(self.piles.tree.is_part(held))])
        name = self._name(named)
        if name == _HASH_MAP:
            leaves = [kind for kind, own in self._labels.live_constructors.items() if own.name == "Leaf"]
            entries = min(entries, int(pile.counts[leaves].sum()))
        elif name in (_INT_MAP, _SEQ) and elements:
            entries = len(elements[0].heads)
        if entries < _FEW and pile.counts.max() >= MANY:
            return self._structure(pile)
        lazy = [each for each in line[index + 1 : index + 3] if self._graph.type(each.node) in UNEVALUATED]
        return Suspect(
            Leak.CONTAINER if entries >= _FEW else Leak.LARGE_OBJECTS,
            size,
            entries,
            group.node,
            name or self._labels.of_node(named).name,
            len(group.heads),
            unevaluated=any(each.bytes > size / 2 for each in lazy),
        )

    def _structure(self, pile: Pile) -> Suspect:
        """A recursion through too many sorts of object to have been folded, as through a record's IORef."""
        graph, classes = self._graph, self._labels.classes[: len(pile.counts)]
        counts = totals(classes, pile.counts, int(classes.max()) + 1)
        kinds = [
            int(graph.kind[each.node])
            for each in pile.line
            if each.node < graph.heap_end and each.bytes > pile.sizes.sum() / 2
        ]
        kinds = [kind for kind in kinds if counts[classes[kind]] >= MANY] or [int(pile.counts.argmax())]
        kind = min(
            kinds,
            key=lambda k: (graph.kinds.type[k] not in UNEVALUATED, _is_librarys(self._labels.of_kind(k))),
        )
        found = Suspect(Leak.CONTAINER, int(pile.sizes.sum()), int(counts[classes[kind]]), pile.line[0].node)
        if graph.kinds.type[kind] in UNEVALUATED:
            return found._replace(kind=Leak.THUNK_CHAIN)
        return found._replace(container=f"structure of {self._labels.of_kind(kind).name}")

    def _name(self, node: int) -> str | None:
        """Of the library's container that an object is a part of."""
        if self._graph.type(node) in ARRAYS | SMALL_ARRAYS:
            return _ARRAY
        own = self._labels.constructor_of(int(self._graph.kind[node]))
        return own and (_LIST if own.name == ":" else _CONTAINERS.get(own.module))

    def _threads(self, number: int, pile: Pile, found: Suspect) -> Suspect | None:
        graph, count = self._graph, self._among(pile.counts, [T.TSO])
        stacks = self._among(pile.sizes, [T.STACK])
        is_deep = stacks >= _DEEP_STACK_BYTES * found.containers and found.entries >= _FEW
        if is_deep and graph.type(found.node) == T.STACK:
            stack = self._stack_of(int(graph.path_to(found.node)[0]), found.node)
            code = self._code(stack, len(stack) // 2)
            return found._replace(kind=Leak.DEEP_STACK, entries=len(stack) * found.containers, code=code)
        if count < MANY or not any(graph.type(each.node) == T.TSO for each in pile.line):
            return None
        threads = self._members(number, T.TSO)
        if (finished := self._labels.finished_among(threads)) > count / 2:
            return found._replace(kind=Leak.FINISHED_THREADS, entries=finished)
        if count < found.entries / found.containers and stacks < found.bytes / 2:
            return None  # A pool of workers, each with a large container.
        alike = max(self._unfinished_groups(), key=len)
        example = graph.node_at(alike[len(alike) // 2])
        kind = Leak.FINALIZERS if self._runs_finalizers(example) else Leak.THREADS
        code = self._code(self._stack_of(example, example), 0)
        return Suspect(kind, found.bytes, len(alike) if len(alike) > count / 2 else count, example, code=code)

    def _stack_of(self, first: int, node: int) -> Stack:
        """That of the thread which a path starts from, or else from the chunk that it leads to."""
        stop, graph = self._stop, self._graph
        if graph.type(first) == T.TSO:
            return stop.backtrace(stop.threads.at(graph.address(first))).stack
        return stop.walker.walk(graph.address(node))

    def _code(self, stack: Stack, start: int) -> Label | None:
        """The user's code that is nearest to a frame, outwards."""
        frames = range(start, min(start + _FRAMES_SEEN, len(stack)))
        name = nearest_users(describe_frame(self._stop, stack[index]).name for index in frames)
        return name and Label(name.qualified or name.place or "code", name.location)

    def _unfinished_groups(self) -> list[list[int]]:
        groups = ([record[ADDRESS] for record in group] for group in group_threads(self._stop))
        return [group for group in groups if not self._stop.threads.at(group[0]).finished]

    def _runs_finalizers(self, node: int) -> bool:
        stop = self._stop
        with log.skipping("whether a thread runs finalizers", DamageError):
            thread, _, stack = stop.backtrace(stop.threads.at(self._graph.address(node)))
            outermost = (describe_frame(stop, stack[n]).name for n in range(len(stack))[-_FEW:])
            in_batch = any((name.module or "").endswith((".Weak.Finalize", "GHC.Weak")) for name in outermost)
            return in_batch or thread.label == "weak finalizer thread"
        return False

    def _runtime_table(self, number: int, pile: Pile, found: Suspect) -> Suspect | None:
        graph, top = self._graph, pile.line[0]
        for group in pile.line:
            if timers := self._labels.pending_timers(int(graph.kind[group.node])):
                return Suspect(Leak.TIMERS, found.bytes, timers, group.node)
            edge = graph.edge_between(int(graph.parents[group.node]), group.node)
            if len(group.heads) >= MANY and edge in graph.weak_edges:
                return found._replace(kind=Leak.FINALIZERS, entries=len(group.heads))
        first = int(graph.path_to(top.node)[0])
        root = graph.root_of(first).kind
        if first == top.node and len(top.heads) >= MANY:
            kinds = {RootKind.STABLE_POINTER: Leak.STABLE_POINTERS, RootKind.WEAK: Leak.FINALIZERS}
            if kind := Leak.FINALIZERS if root is RootKind.FINALIZER else kinds.get(root):
                return Suspect(kind, found.bytes, len(top.heads), top.node)
        if graph.type(first) == T.TSO and found.container == _ARRAY and self._runs_finalizers(first):
            return found._replace(kind=Leak.FINALIZERS)
        return None

    def _chain(self, number: int, pile: Pile, found: Suspect) -> Suspect | None:
        """Thunks or functions that each hold the one before, even if a container holds many such chains."""
        graph = self._graph
        for group in pile.line:
            is_long = group.objects >= _FEW * len(group.heads)
            if not is_long or group.bytes < found.bytes / 2 or self._name(group.node):
                continue
            parts = totals(graph.kind[self.piles.tree.parts(group)], None, len(graph.kinds))
            for kind, types in ((Leak.THUNK_CHAIN, UNEVALUATED), (Leak.CLOSURE_CHAIN, CLOSURES)):
                links = parts * graph.kinds.among(types)
                if links.sum() >= group.objects / 2:
                    site = self._labels.of_kind(int(links.argmax()))
                    return Suspect(
                        kind, found.bytes, int(links.sum()), group.node, None, len(group.heads), sites=(site,)
                    )
        return None

    def _buffers(self, number: int, pile: Pile, found: Suspect) -> Suspect | None:
        if self._among(pile.sizes, [T.ARR_WORDS]) < found.bytes / 2:
            return None
        buffers = self._members(number, T.ARR_WORDS)
        share = share_in_use(self._stop, self._graph, self._labels, buffers)
        if share is not None and share < _LITTLE_USED:
            return found._replace(kind=Leak.SLICES, entries=len(buffers), share_in_use=share)
        return None

    def _held_by_code(self, number: int, pile: Pile, found: Suspect) -> Suspect | None:
        """What nothing is added to, but is kept for later: a list above all, while it is produced."""
        graph = self._graph
        if graph.type(found.node) == T.STACK and found.node != pile.line[-1].node:
            held = next(b for a, b in pairwise(pile.line) if a.node == found.node)
            return found._replace(kind=Leak.HELD_BY_FRAMES, node=held.node)
        if found.container != _LIST or found.containers > 1:
            return None
        for node in graph.path_to(found.node)[::-1].tolist():
            if graph.type(node) in _MUTABLE:
                return None
            if graph.type(node) in (T.IND_STATIC, T.STACK):
                return found._replace(
                    kind=Leak.LIST_IN_FRAME if graph.type(node) == T.STACK else Leak.LIST_IN_CAF
                )
        is_in_register = graph.root_of(node).kind is RootKind.REGISTERS
        return found._replace(kind=Leak.LIST_IN_FRAME) if is_in_register else None

    def _way_to(self, top: Group) -> Hashable:
        """The CAF and the records' fields on its path. The rest changes as the program runs."""
        graph, labels = self._graph, self._labels
        way: list[Label | tuple[str, int]] = []
        path = graph.path_to(top.node)[-_TELLING_STEPS:].tolist() if len(top.heads) == 1 else []
        for holder, held in zip(path, [*path[1:], 0]):
            if graph.type(holder) == T.IND_STATIC:
                caf = labels.of_node(holder)
                way = [Label("CAF") if "0x" in caf.name else caf]
            elif (
                held
                and not self._name(holder)
                and holder < graph.heap_end
                and (own := labels.constructor_of(int(graph.kind[holder])))
            ):
                way.append((own.qualified, graph.edge_between(holder, held) - graph.first_own_edge(holder)))
        return tuple(way)
