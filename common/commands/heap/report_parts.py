"""What the page of `heap report` draws: the retained sizes as boxes, and censuses with their holders."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from ...binary.closure_types import CONSTRUCTORS, FUNCTIONS, THUNKS, ClosureType
from ...heap.arrays import indices_of, lookup, order_by, runs
from ...heap.build import graph_of
from ...heap.census import census, cost_centre_stacks
from ...heap.labels import Labels
from ...heap.retainers import paths_to_many
from ...heap.retention import Retention
from ...render.pages import page_line
from .leaks import leaks_json
from .paths import path_json, path_lines, shortest_path_json
from .retainers import share_lead
from .shared import ACCOUNT

if TYPE_CHECKING:
    from ...heap.arrays import Array
    from ...heap.census import Row
    from ...heap.groups import Group
    from ...privacy import Privacy
    from ...program import Program
    from ...render.text import Report

_LEAST_BOX = 0.001  # of the heap
_BRANCHES, _LEVELS, _MOST_BOXES = 40, 200, 4000
_CENSUS_ROWS, _ROWS_WITH_HOLDERS, _SITES_OF_A_ROW = 1000, 100, 12
_LARGE_ROW = 0.005  # of the heap; the holders of a smaller one are told from a few of its objects
_FEW_OBJECTS, _WAYS = 16, 3
_SUSPECTS, _SITES_OF_A_BOX = 20, 3
_ROOTS = "threads and CAFs"
_COLOURED_AS = {
    **dict.fromkeys([ClosureType.TSO, ClosureType.STACK, ClosureType.IND_STATIC], _ROOTS),
    **dict.fromkeys(CONSTRUCTORS, "constructors"),
    **dict.fromkeys(THUNKS | FUNCTIONS, "thunks and functions"),
}


def page_path(path: Report, lead: str = "Held") -> Report:
    root, *steps = map(page_line, path_lines(path, lead))
    words = [[(text, style) for text, style in step if text.strip() and style != "address"] for step in steps]
    return {"root": root, "steps": words}


class Boxes:
    """The dominator tree for an icicle, with a box for the frame between a stack and what it holds."""

    def __init__(self, program: Program, privacy: Privacy) -> None:
        self._program, self._privacy = program, privacy
        self._graph, self._retention = graph_of(program), program.shared(Retention)
        top = self._retention.top
        self.json: list[Report] = [{"parent": -1, "name": "live heap", "weight": top.bytes}]
        self._frames: dict[tuple[int, str, str | None], int] = {}
        queue = [(top, 0, 0)]
        for group, box, level in queue:
            if level < _LEVELS and len(self.json) < _MOST_BOXES:
                children = self._retention.children(group, _BRANCHES, top.bytes * _LEAST_BOX).groups
                queue += [(child, self._add(child, group, box), level + 1) for child in children]
        self._groups = {box: group for group, box, _ in queue}

    def _add(self, group: Group, above: Group, parent: int) -> int:
        graph, labels = self._graph, self._program.shared(Labels)
        label, on_stack = labels.of_group(group), graph.type(above.node) == ClosureType.STACK
        box = {
            "parent": self._frame_box(group, parent) if on_stack else parent,
            "name": label.name,
            "location": label.location,
            "kind": _COLOURED_AS.get(ClosureType(graph.type(group.node)), "arrays and variables"),
            "weight": group.bytes,
            "count": group.objects,
            "address": hex(graph.address(group.node)),
            "note": labels.note(group),
            "sites": [] if label.location else labels.sites_of(group.heads)[:_SITES_OF_A_BOX],
        }
        if on_stack or not parent:
            lead = "The largest is held" if len(group.heads) > 1 else "Held"
            path = shortest_path_json(self._program, group.node, self._privacy)
            box["root"] = page_path(path, lead)["root"]
        self.json.append(box)
        return len(self.json) - 1

    def _frame_box(self, group: Group, stack: int) -> int:
        """The stack's own box, unless one frame seems to hold the whole group."""
        heads = {group.node, int(group.heads[0]), int(group.heads[-1])}
        paths = (shortest_path_json(self._program, head, self._privacy) for head in heads)
        frames = [path["root"].get("frame") or {} for path in paths]
        (name, location), *others = {(frame.get("description"), frame.get("location")) for frame in frames}
        if others or not name:
            return stack
        box = self._frames.setdefault((stack, name, location), len(self.json))
        if box == len(self.json):
            self.json.append(
                {"parent": stack, "name": f"frame {name}", "location": location, "kind": _ROOTS, "weight": 0}
            )
        self.json[box]["weight"] += group.bytes
        return box

    def heaviest_end(self) -> int:
        """Down the largest boxes, for as long as each has most of the one above it."""
        box = 0
        for index, each in enumerate(self.json):  # Children follow their parent, the largest first.
            if each["parent"] == box and (not box or each["weight"] * 2 > self.json[box]["weight"]):
                box = index
        return box

    def box_of(self, node: int) -> int | None:
        """The box that has a node among its heads, unless that is too small to be drawn."""
        return next((box for box, group in self._groups.items() if node in group.heads), None)


def suspects_json(program: Program, privacy: Privacy, boxes: Boxes) -> Report:
    report = leaks_json(program, limit=_SUSPECTS, privacy=privacy)
    parts = [{"name": name, "bytes": report["memory"][key]} for key, name in ACCOUNT.items()]
    suspects = [
        {
            **{key: suspect[key] for key in ("bytes", "description", "contents", "sites", "code")},
            "cure": page_line(suspect["cure"]),
            "paths": [
                page_path(suspect[key], lead)
                for key, lead in (("path", "Held"), ("other_path", "Also held"))
                if suspect[key]
            ],
            "box": suspect["address"]
            and boxes.box_of(graph_of(program).node_at(int(suspect["address"], 16))),
        }
        for suspect in report["suspects"]
    ]
    memory = [part for part in parts if part["bytes"]]
    return {"memory": memory, "suspects": suspects, "suspect_count": report["suspect_count"]}


def censuses_json(program: Program, privacy: Privacy) -> Report:
    groupings = ["constructor", "site", "type", "module", *["cost-centre"] * program.runtime.way.profiled]
    tables = {by: census(program, by) for by in groupings}
    sites, holders = tables["site"], _Holders(program, privacy, sum(row.bytes for row in tables["site"]))
    site_of_kind = {kind: number for number, row in enumerate(sites[:_CENSUS_ROWS]) for kind in row.kinds}

    def row_json(by: str, rank: int, row: Row) -> Report:
        own_sites = {site_of_kind[kind] for kind in row.kinds if kind in site_of_kind and by != "site"}
        return {
            "name": row.name,
            "location": row.location,
            "count": row.objects,
            "bytes": row.bytes,
            "sites": sorted(own_sites)[:_SITES_OF_A_ROW],
            "holders": holders.number_of(row) if rank < _ROWS_WITH_HOLDERS else None,
        }

    return {
        "total_bytes": holders.total,
        "total_count": sum(row.objects for row in sites),
        "has_sites": len(program.ipe) > 0,
        "censuses": {
            by: {
                "row_count": len(rows),
                "rows": [row_json(by, rank, row) for rank, row in enumerate(rows[:_CENSUS_ROWS])],
            }
            for by, rows in tables.items()
        },
        "holders": holders.json,
    }


class _Holders:
    """The ways in which each row's objects are held. Rows of the same objects share an entry."""

    def __init__(self, program: Program, privacy: Privacy, total: int) -> None:
        self._program, self._privacy, self.total = program, privacy, total
        self.json: list[list[Report]] = []
        self._numbers: dict[object, int] = {}
        graph = graph_of(program)
        nodes = indices_of(graph.live[: graph.heap_end])
        nodes = lookup(nodes, order_by(lookup(graph.kind, nodes)))
        self._by_kind = {kind: nodes[run] for kind, run in runs(lookup(graph.kind, nodes))}
        self._by_cost_centre: dict[tuple[str, str | None], list[Array]] = {}
        for label, nodes in cost_centre_stacks(program) if program.runtime.way.profiled else ():
            self._by_cost_centre.setdefault(label[:2], []).append(nodes)

    def number_of(self, row: Row) -> int:
        number = self._numbers.setdefault(frozenset(row.kinds) or row[:2], len(self.json))
        if number == len(self.json):
            nodes = np.concatenate(
                [self._by_kind[kind] for kind in row.kinds] or self._by_cost_centre[row[:2]]
            )
            is_sampled = row.bytes < self.total * _LARGE_ROW and len(nodes) > _FEW_OBJECTS
            if is_sampled:
                nodes = nodes[np.linspace(0, len(nodes) - 1, _FEW_OBJECTS).astype(int)]
            found = paths_to_many(self._program, nodes, _WAYS)
            paths = [path_json(self._program, path, self._privacy) for path in found]
            self.json.append([page_path(path, _lead(path, len(nodes), is_sampled)) for path in paths])
        return number


def _lead(path: Report, objects: int, is_sampled: bool) -> str:
    if is_sampled:
        return f"Of {objects} taken at even steps, {round(path['share'] * objects)} are held"
    return share_lead(path) if objects > 1 else "Held"
