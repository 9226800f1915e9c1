"""The whole-array graph algorithms against plain loops."""

from collections import deque
from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ghc_common.heap import arrays, forest, joins, search


def distances(edges, sources):
    found, queue = dict.fromkeys(sources, 0), deque(sources)
    while queue:
        node = queue.popleft()
        for other in edges[node]:
            if other and other not in found:
                found[other] = found[node] + 1
                queue.append(other)
    return found


def searched(edges, *rounds, with_paths=True):
    starts = np.cumsum([0, *map(len, edges), 0], dtype=np.int32)
    targets = np.array([other for each in edges for other in each], np.int32)
    sources = [np.array(each, np.int32) for each in rounds]
    found = search.Search(starts, targets, np.concatenate(sources), lambda: None, with_paths=with_paths)
    for each in sources:
        found.spread(each)
    return (found.reached(), *found.paths()) if with_paths else found.reached()


@st.composite
def graphs(draw):
    node = st.integers(1, count := draw(st.integers(1, 30)))
    edges = [[], *(draw(st.lists(node | st.just(0), max_size=3)) for _ in range(count))]
    return edges, draw(st.lists(node, max_size=3)), draw(st.lists(node, max_size=2))


@pytest.mark.parametrize("wide", [1, 3, 1000])
@settings(max_examples=100)
@given(graphs(), st.sampled_from([0, 0.05, 0.1, 0.2, 100]), st.sampled_from([0, 1, 3]))
def test_paths_are_shortest_and_start_from_the_first_sources(wide, graph, patience, visits):
    """`patience` decides after how many levels the joins take over."""
    edges, first, later = graph
    with (
        patch.object(arrays, "_SLICE", 8),
        patch.object(joins, "WIDE", wide),
        patch.object(joins, "MAX_VISITS", visits),
        patch.object(search, "LEVEL_COST", 4),
        patch.object(search, "_PATIENCE", patience),
        patch.object(forest, "WIDE", wide),
    ):
        reached, parents, depths = searched(edges, first, later)
        assert np.array_equal(searched(edges, first, later, with_paths=False), reached)
    expected = distances(edges, first)
    rest = distances([[] if n in expected else each for n, each in enumerate(edges)], later)
    expected = rest | expected
    assert {node: depths[node] for node in np.flatnonzero(reached).tolist()} == expected
    assert not parents[~reached].any()
    for node, depth in expected.items():
        assert (
            node in edges[parents[node]] and depths[parents[node]] == depth - 1
            if depth
            else parents[node] == len(edges)
        )


def test_paths_are_shortest_where_each_step_finds_a_shorter_way():
    """Down a spine of joins, ever shorter lists lead to one object, and so to all that it holds."""
    count = 30
    edges = [[], *([node + 1] for node in range(1, count)), [], [count + 2], []]
    for node in range(1, count + 1):
        first, length = len(edges), 2 * (count - node) + 1
        edges += [*([cell + 1] for cell in range(first, first + length)), [count + 1]]
        edges[node].append(first)
    edges.append(list(range(1, count + 3)))  # garbage, which makes them joins
    with patch.object(search, "_PATIENCE", 0):
        reached, _, depths = searched(edges, [1])
    assert {node: depths[node] for node in np.flatnonzero(reached).tolist()} == distances(edges, [1])


def test_a_shuffled_list_longer_than_a_slice():
    order = np.random.default_rng(1).permutation(200_000).astype(np.int32)
    parents = np.empty_like(order)
    parents[order] = np.concatenate([order[:1], order[:-1]])
    assert np.array_equal(forest.preorder(parents)[order], np.arange(len(order)))
    assert np.array_equal(
        forest.add_up(parents, np.ones(len(order), np.int64))[order], np.arange(len(order), 0, -1)
    )


@given(st.sets(st.integers(0, 95)), st.sets(st.integers(96, 200)))
def test_ranks(low, high):
    ranks = arrays.Ranks(200)
    ranks.add(np.array(sorted(low), np.int32), 1)
    ranks.add(np.array(sorted(high), np.int64), 500)
    numbers = {key: n for keys, first in ((low, 1), (high, 500)) for n, key in enumerate(sorted(keys), first)}
    assert ranks.of(np.arange(400)).tolist() == [numbers.get(key, 0) for key in range(400)]


@given(st.integers(0, 30), st.lists(st.integers(0, 30)))
def test_inserting_in_place(length, places):
    places, column = np.array(sorted(min(at, length) for at in places), np.int64), arrays.Column(np.int32)
    column.extend(np.arange(length))
    values = -1 - np.arange(len(places))
    with patch.object(arrays, "_SLICE", 4):
        assert (
            column.take_with(places, values).tolist() == np.insert(np.arange(length), places, values).tolist()
        )
