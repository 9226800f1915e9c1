"""The live values of a constructor or type that satisfy an expression."""

from __future__ import annotations

from difflib import get_close_matches
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ..datatypes.builtin import builtin, plain_module
from ..datatypes.catalogue import DataTypes
from ..datatypes.declarations import Kind
from ..errors import InspectError
from ..values.queries import Comparison, Not, parse_query
from .build import graph_of
from .comparisons import Comparer, Truth
from .labels import Labels, constructors_named

if TYPE_CHECKING:
    from ..binary.info_tables import Constructor
    from ..stop import Stop
    from ..values.queries import Query
    from .arrays import Array
    from .graph import Graph

_PROBES = 50  # of each constructor, for a part of the expression that would otherwise not be tried


class Found(NamedTuple):
    constructors: list[Constructor]
    candidates: int
    unevaluated: int  # those that a thunk keeps from being decided
    addresses: Array


def find(stop: Stop, target: str, where: str | None = None) -> Found:
    query = parse_query(where) if where is not None else None
    graph = graph_of(stop)
    kinds = _kinds_named(stop, graph, target.strip())
    nodes = graph.live_of(list(kinds), with_statics=True)
    outcomes = np.full(len(nodes), Truth.TRUE, np.uint8)
    if query:
        kind, models = graph.kind[nodes], {constructor: each for each, constructor in kinds.items()}
        probes = np.concatenate([nodes[kind == each][:_PROBES] for each in models.values()])
        outcomes = _evaluate(stop, graph, query, nodes, probes)
    unevaluated = int(np.count_nonzero(outcomes == Truth.THUNK))
    addresses = graph.addresses(nodes[outcomes == Truth.TRUE])
    return Found(sorted(set(kinds.values())), len(nodes), unevaluated, addresses)


def _evaluate(stop: Stop, graph: Graph, query: Query, nodes: Array, probes: Array) -> Array:
    """A thunk leaves a comparison undecided, but the rest of the expression may decide without it."""
    if isinstance(query, Comparison):
        comparer = Comparer(stop, graph, query)
        outcomes = comparer.of(nodes)
        if not comparer.has_compared:
            comparer.of(probes)
        if not comparer.has_compared and comparer.mistake:
            raise comparer.mistake
        return outcomes
    if isinstance(query, Not):
        result: Array = np.uint8(Truth.TRUE) - _evaluate(stop, graph, query.inner, nodes, probes)
        return result
    outcomes = _evaluate(stop, graph, query.left, nodes, probes)
    undecided = outcomes != (Truth.TRUE if query.is_or else Truth.FALSE)
    right = _evaluate(stop, graph, query.right, nodes[undecided], probes)
    outcomes[undecided] = (np.maximum if query.is_or else np.minimum)(outcomes[undecided], right)
    return outcomes


def _kinds_named(stop: Stop, graph: Graph, target: str) -> dict[int, Constructor]:
    """A constructor's name comes before a type's."""
    kinds, labels = graph.kinds, stop.shared(Labels)
    live, statics = labels.live_constructors, graph.live_static_kinds
    # A large program has far more kinds of static closure, so only those of a likely shape are named.
    if models := list(constructors_named(live, target)):
        for column in (kinds.size, kinds.tag, kinds.fields):
            statics &= np.isin(column, column[models])
    live = live | labels.constructors(statics)
    found = constructors_named(live, target) or _of_type(stop, live, target)
    if not found:
        close = get_close_matches(target, {each.name for each in live.values()}, 1, 0.8)
        advice = (
            f"did you mean {close[0]}?" if close else "`ghc heap census` lists the constructors that have"
        )
        raise InspectError(f"no constructor or type {target} has a live value; {advice}")
    return found


def _of_type(stop: Stop, live: dict[int, Constructor], target: str) -> dict[int, Constructor]:
    types, (qualifier, _, name) = stop.binary.shared(DataTypes), target.rpartition(".")
    homes = {
        (each.module, each.unit) for each in live.values() if each.module and qualifier in ("", each.module)
    }
    wanted = set()
    for module, unit in homes:
        declaration = builtin(name, module)
        if declaration is None or plain_module(module) != declaration.head.module:
            declaration = (
                types.module(module, unit).types.get(name) if types.may_declare(module, unit, name) else None
            )
        if declaration and declaration.kind in (Kind.NEWTYPE, Kind.SYNONYM):
            inner = declaration.constructors[0].fields[0].type
            raise InspectError(f"{target} has no closures of its own: its values are those of {inner}")
        wanted |= {(module, each.name) for each in declaration.constructors} if declaration else set()
    return {kind: each for kind, each in live.items() if (each.module, each.name) in wanted}
