"""Map, Set, IntMap, IntSet, Seq and HashMap: trees that `show` prints as `fromList [...]`."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING, NamedTuple

from ..binary.closure_types import SMALL_ARRAYS
from ..closure_decode import Closure, name_of
from ..errors import DamageError
from .nodes import (
    APPLICATION,
    ATOM,
    ELEMENT,
    KEY,
    Entry,
    Gap,
    Item,
    Items,
    Mismatch,
    Node,
    Value,
    cell_of,
    integer,
    literal,
    unpack,
)
from .records import prefixed
from .registry import name_under, prints, prints_type

if TYPE_CHECKING:
    from .nodes import Context

_MAX_HEIGHT = 256  # No balanced tree that fits in memory is this tall.


class _Subtree(NamedTuple):
    pointer: int
    level: int = 0  # in a Seq, how many nodes lie between here and the elements


# A node's elements and subtrees, in order.
_Contents = Iterable[Item | _Subtree]
_Search = Callable[[Callable[[Value], int]], Entry | None]
_Expand = Callable[[str, Closure, int], _Contents]  # given its constructor, the node and its level


def _from_list(
    context: Context, root: Closure, expand: _Expand, size: int | None = None, search: _Search | None = None
) -> Node:
    if expand(name_of(root), root, 0) == ():
        return Node("fromList []", APPLICATION)
    items = Items(lambda: _walk(context, root, expand), size, search=search)
    return Node(("fromList [", items, "]"), APPLICATION, "fromList [...]")


def _walk(context: Context, root: Closure, expand: _Expand) -> Iterator[Item]:
    home = context.stop.tables.constructor(root.table)[:2]  # the unit and module of every node
    path = [iter(expand(name_of(root), root, 0))]
    empty = set[int]()  # Half of a tree's pointers are to its one empty leaf.
    while path:
        entry = next(path[-1], None)
        if entry is None:
            path.pop()
        elif not isinstance(entry, _Subtree):
            yield entry
        elif len(path) > _MAX_HEIGHT:
            yield Gap(literal(Node(f"<the tree does not end at {entry.pointer:#x}>")))
            return
        elif entry.pointer not in empty:
            try:
                node = context.closures.value_at(entry.pointer)
                found = node.constructor
                contents = expand(found.name if found and found[:2] == home else "", node, entry.level)
            except (Mismatch, DamageError):
                yield Gap(Value(entry.pointer, ATOM))
                continue
            if contents == ():
                empty.add(entry.pointer)
            path.append(iter(contents))


def _recorded_size(context: Context, root: Closure) -> int | None:
    return context.signed(root.words[0]) if root.table.pointers and root.table.non_pointers else None


@prints("containers", "Map", "Bin", "Tip")
def ordered_map(context: Context, root: Closure) -> Node:
    def expand(name: str, node: Closure, level: int) -> _Contents:
        if name != "Bin" or (node.table.pointers, node.table.non_pointers) != (4, 1):
            return _empty(name, "Tip")
        key, value, left, right = node.pointers
        return _Subtree(left), Entry(Value(key, 0, "", KEY), Value(value, 0, "", ELEMENT)), _Subtree(right)

    def search(side: Callable[[Value], int]) -> Entry | None:
        node = root
        for _ in range(_MAX_HEIGHT):
            if name_under(ordered_map, node) != "Bin" or len(node.pointers) != 4:
                break
            key, value, left, right = node.pointers
            if not (order := side(Value(key))):
                return Entry(Value(key, type=KEY), Value(value, type=ELEMENT))
            node = context.closures.value_at(left if order < 0 else right)
        return None

    return _from_list(context, root, expand, _recorded_size(context, root), search)


@prints("containers", "Set", "Bin", "Tip")
def ordered_set(context: Context, root: Closure) -> Node:
    def expand(name: str, node: Closure, level: int) -> _Contents:
        if name == "Bin":
            element, left, right, _ = unpack(node, pointers=3, words=1)
            return _Subtree(left), Value(element, type=ELEMENT), _Subtree(right)
        return _empty(name, "Tip")

    return _from_list(context, root, expand, _recorded_size(context, root))


def _empty(name: str, expected: str) -> _Contents:
    if name != expected:
        raise Mismatch
    return ()


def _patricia_tree(context: Context, root: Closure, tip: Callable[[Closure], _Contents]) -> Node:
    def expand(name: str, node: Closure, level: int) -> _Contents:
        if name != "Bin":
            return tip(node) if name == "Tip" else _empty(name, "Nil")
        if node.table.pointers != 2 or node.table.non_pointers not in (1, 2):
            raise Mismatch
        # Negative keys go right. The last word has the branching bit; from containers 0.8, the prefix too.
        branches = [_Subtree(pointer) for pointer in node.pointers]
        return branches[::-1] if node.words[-1] == 1 << 8 * context.memory.word_size - 1 else branches

    return _from_list(context, root, expand)


@prints("containers", "IntMap", "Bin", "Tip", "Nil")
def int_map(context: Context, root: Closure) -> Node:
    def tip(node: Closure) -> _Contents:
        value, key = unpack(node, pointers=1, words=1)
        return [Entry(literal(integer(context.signed(key))), Value(value, type=ELEMENT))]

    return _patricia_tree(context, root, tip)


@prints("containers", "IntSet", "Bin", "Tip", "Nil")
def int_set(context: Context, root: Closure) -> Node:
    def tip(node: Closure) -> _Contents:
        prefix, bitmap = unpack(node, pointers=0, words=2)
        first = context.signed(prefix)
        return [literal(integer(first + bit)) for bit in range(bitmap.bit_length()) if bitmap >> bit & 1]

    return _patricia_tree(context, root, tip)


# Boxed fields and raw words.
_FINGERS = {"Single": (1, 0), "One": (1, 0), "Two": (2, 0), "Three": (3, 0), "Four": (4, 0)}
_INNER_NODES = {"Node2": (2, 1), "Node3": (3, 1)}


@prints("containers", "Sequence", "EmptyT", "Single", "Deep")
def finger_tree(context: Context, root: Closure) -> Node:
    def expand(name: str, node: Closure, level: int) -> _Contents:
        if name == "Deep":
            prefix, middle, suffix, _ = unpack(node, pointers=3, words=1)
            return _Subtree(prefix, level), _Subtree(middle, level + 1), _Subtree(suffix, level)
        if name in _INNER_NODES:
            pointers, level = unpack(node, *_INNER_NODES[name])[:-1], level - 1
        elif name in _FINGERS:
            pointers = unpack(node, *_FINGERS[name])
        else:
            return _empty(name, "EmptyT")
        return [
            _Subtree(pointer, level) if level > 0 else Value(pointer, type=ELEMENT) for pointer in pointers
        ]

    return _from_list(context, root, expand, _recorded_size(context, root))


@prints("unordered-containers", "HashMap", "Empty", "Leaf", "BitmapIndexed", "Full", "Collision")
def hash_map(context: Context, root: Closure, *, is_set: bool = False) -> Node:
    def expand(name: str, node: Closure, level: int) -> _Contents:
        if name in ("Leaf", "L"):
            key, value, *_ = unpack(node, pointers=2, words=int(name == "Leaf"))
            entry = Entry(Value(key, type=KEY), Value(value, type=ELEMENT))
            return [Value(key, type=ELEMENT) if is_set else entry]
        if name in ("BitmapIndexed", "Full", "Collision"):
            pointer, *_ = unpack(node, pointers=1, words=int(name != "Full"))
            array = context.closures.expect(pointer, *SMALL_ARRAYS)
            if name == "BitmapIndexed" and array.length != node.words[0].bit_count():
                raise Mismatch
            return (_Subtree(field.value) for field in array.items())
        return _empty(name, "Empty")

    return _from_list(context, root, expand)


@prints_type("unordered-containers", "HashSet")
def hash_set(context: Context, value: Value) -> Node | None:
    root = cell_of(context, value)
    if isinstance(root, Closure) and name_under(hash_map, root):
        return hash_map(context, root, is_set=True)
    return None


@prints("aeson", "Types", "Object", "Array", "String", "Number", "Bool", "Null")
def json_value(context: Context, closure: Closure) -> Node:
    name = name_of(closure)
    if name == "Null":
        return Node(name, constructor=name)
    [pointer] = unpack(closure, pointers=1, words=0)
    return prefixed(name, [Value(pointer, label="1")])._replace(is_wrapper=True)
