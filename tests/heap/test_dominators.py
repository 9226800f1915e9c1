"""The dominator algorithm against the definition, and retained sizes on a real heap."""

from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ghc_common.heap import dominators
from ghc_common.heap.forest import add_up
from tests.support import session

from .zoo import zoo_core


@st.composite
def graphs(draw):
    count = draw(st.integers(1, 24))
    parents = [0] + [
        draw(st.integers(max(0, n - draw(st.sampled_from([1, 2, 24]))), n - 1)) for n in range(1, count)
    ]
    node = st.integers(0, count - 1)
    return parents, draw(st.lists(st.tuples(node, node), max_size=20))


def reached_without(edges, removed):
    seen = {0} - {removed}
    while new := {target for source, target in edges if source in seen} - seen - {removed}:
        seen |= new
    return seen


def solve(parents, others):
    # Numbered backwards, since nothing may depend on parents coming first.
    last = len(parents) - 1
    tree, edges = last - np.array(parents[::-1], np.int32), last - np.array(others, np.int32).reshape(-1, 2)
    dominators.move_to_dominators(tree, *edges.T, lambda _: None)
    return last - tree[::-1]


@pytest.mark.parametrize("rounds", [0, 1, dominators.MAX_ROUNDS])
@given(graphs(), st.sampled_from([0, 0.5, 100]))
def test_a_node_retains_what_is_lost_without_it(rounds, graph, afresh):
    parents, others = graph
    edges = [*((parent, node) for node, parent in enumerate(parents)), *others]
    with (
        patch.object(dominators, "MAX_ROUNDS", rounds),
        patch.object(dominators, "_WORTH_A_SKELETON", afresh),
    ):
        found = solve(parents, others)
    # With a bit for each node, a sum names the nodes in it.
    retained = add_up(found, 1 << np.arange(len(parents)))
    lost = [set(range(len(parents))) - reached_without(edges, node) for node in range(len(parents))]
    assert retained.tolist() == [sum(1 << node for node in nodes) for nodes in lost]


def test_a_doubly_linked_list_held_at_both_ends():
    count = 2000
    parents = [0, *range(count)]
    assert not solve(parents, [(0, count), *((n + 1, n) for n in range(1, count))]).any()


def test_retained_sizes(core_interface):
    with session(core_interface, zoo_core("littered")) as opened:
        report, census = opened.json("heap dominators -n 0"), opened.json("heap census")
    assert report["total_bytes"] == census["total_bytes"]
    top = {entry["name"]: entry for entry in report["roots"]}
    element = 24 + 16  # a list cell and its Int
    # What the two owners share belongs to neither.
    owners = [entry["retained_bytes"] for entry in report["roots"] if entry["name"] == "Main.Owner"]
    assert owners == [24 + 3000 * element, 24 + 1000 * element]
    assert top["Main.Shared"]["retained_bytes"] == 16 + 2000 * element
    (cells,) = top["Main.Shared"]["children"]
    assert (cells["name"], cells["count"]) == ("GHC.Types.:", 2000)
    assert top["Main.Link"]["count"] == 50000
