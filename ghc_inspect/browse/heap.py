"""The census, the dominator tree and the suspects."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from ghc_common.commands.heap.leaks import details, headline, leaks_json
from ghc_common.commands.heap.paths import path_json
from ghc_common.commands.heap.retainers import share_lead
from ghc_common.commands.heap.shared import account_text, limits_json, named
from ghc_common.heap.build import graph_of
from ghc_common.heap.census import Row, census
from ghc_common.heap.groups import Group
from ghc_common.heap.labels import Labels
from ghc_common.heap.retainers import paths_to_many
from ghc_common.heap.retention import Retention
from ghc_common.program import Program
from ghc_common.render.text import Line, Report, percent, plural, size

from .items import Item, note
from .objects import holders_of, object_item, path_items
from .reports import caveats

_WAYS = 5
_BRANCHES = 200
_SHORTEST_CHAIN, _NEARLY_ALL = 3, 0.98
_MOST = 0.5  # A branch that retains this much of the heap is open from the start.


def _weighed(name: str, location: str | None, held: int, objects: int, total: int) -> Line:
    figures = f"{size(held):>8} {percent(held, total):>6} {objects:>9,} x "
    return [figures, *named({"name": name, "location": location})]


def census_items(program: Program) -> Iterator[Item]:
    rows, sites = census(program), census(program, "site")
    total = sum(row.bytes for row in rows)

    def row_item(row: Row, is_site: bool = False) -> Item:
        line = _weighed(row.name, row.location, row.bytes, row.objects, total)
        opened = partial(_objects, program, row) if is_site else partial(parts, row)
        return Item(line, opened, partial(_holders_of_row, program, row), location=row.location)

    def parts(row: Row) -> Iterator[Item]:
        kinds = set(row.kinds)
        own = [site for site in sites if kinds.issuperset(site.kinds)]
        if own and any(site.location != row.location for site in own):
            return (row_item(site, is_site=True) for site in own)
        return _objects(program, row)

    yield note(f"{plural(sum(row.objects for row in rows), 'live object')}, {size(total)}")
    yield from caveats(limits_json(program))
    yield from map(row_item, rows)


def _objects(program: Program, row: Row) -> Iterator[Item]:
    """The largest first."""
    graph = graph_of(program)
    nodes = graph.live_of(row.kinds)
    nodes = nodes[np.argsort(-graph.sizes_of(nodes), kind="stable")]
    return (object_item(program, graph.address(int(node))) for node in nodes)


def _holders_of_row(program: Program, row: Row) -> Iterator[Item]:
    paths = paths_to_many(program, graph_of(program).live_of(row.kinds), _WAYS)
    return path_items(program, [path_json(program, path) for path in paths], share_lead)


class Dominators:
    def __init__(self, program: Program) -> None:
        self._program, self._graph = program, graph_of(program)
        self._labels, self._retention = program.shared(Labels), program.shared(Retention)
        self._total = self._retention.top.bytes

    def items(self) -> Iterator[Item]:
        yield note(f"{size(self._total)} live; each line has what would become garbage without it")
        yield from caveats(limits_json(self._program))
        yield from self._branches(self._retention.top)

    def _item(self, group: Group, may_open: bool = True) -> Item:
        label, address = self._labels.of_group(group), self._graph.address(group.node)
        line = _weighed(label.name, label.location, group.bytes, group.objects, self._total)
        holders = partial(holders_of, self._program, address)
        commonest = label.location or next((site for site, _ in self._labels.sites_of(group.heads)), None)
        is_open = may_open and group.bytes > self._total * _MOST
        return Item(line, partial(self._branches, group), holders, address, commonest, is_open)

    def _branches(self, group: Group) -> Iterator[Item]:
        below = self._retention.children(group, _BRANCHES)
        for child in below.groups:
            *links, end = [child] if group is self._retention.top else self._chain(child)
            if len(links) < _SHORTEST_CHAIN:
                yield self._item(child)
                continue
            names = " > ".join(self._labels.of_group(link).name for link in links)
            opened = partial(map, partial(self._item, may_open=False), links)
            yield Item([(f"through {len(links)} objects: {names}", "note")], opened)
            yield self._item(end)
        if below.omitted:
            yield note(f"... and {below.omitted:,} more, of {size(below.omitted_bytes)} together")
        if group is not self._retention.top:
            title = "its value" if len(group.heads) == 1 else "the largest of them"
            yield object_item(self._program, self._graph.address(group.node), [(title, "note")])

    def _chain(self, group: Group) -> list[Group]:
        """Single objects that each retain little but the next would only indent it off the screen."""
        chain = [group]
        while chain[-1].objects == 1 and len(chain) < _BRANCHES:
            if not (only := self._retention.children(chain[-1], 1, group.bytes * _NEARLY_ALL).groups):
                break
            chain += only
        return chain


def suspect_items(program: Program) -> Iterator[Item]:
    report = leaks_json(program)

    def facts(suspect: Report) -> Iterator[Item]:
        yield from map(Item, details(suspect))
        yield from path_items(program, [*filter(None, [suspect["path"], suspect["other_path"]])])

    yield from map(Item, account_text(report["memory"]))
    yield from caveats(report)
    if not report["suspects"]:
        yield Item("No suspects.")
    for number, suspect in enumerate(report["suspects"], 1):
        address = int(suspect["address"], 16) if suspect["address"] else None
        holders = partial(holders_of, program, address) if address else None
        location = next((site["location"] for site in suspect["sites"]), None)
        yield Item(
            headline(number, suspect), partial(facts, suspect), holders, address, location, number == 1
        )
