"""Lists and strings: String, Text and ByteString, strict, lazy and short."""

from __future__ import annotations

import codecs
from functools import cache
from itertools import chain, islice
from typing import TYPE_CHECKING, NamedTuple

from ..binary.closure_types import ClosureType
from ..closure_decode import Closure, name_of
from ..datatypes.syntax import LIST, Type
from ..errors import DamageError, UnreadableError
from .literals import string_literal
from .nodes import (
    ATOM,
    CONS,
    ELEMENT,
    REST,
    Gap,
    Items,
    Mismatch,
    Node,
    Value,
    amount,
    cell_of,
    unpack,
)
from .numbers import char_value
from .registry import name_under, package_of, printer_for, prints, prints_type

if TYPE_CHECKING:
    from collections.abc import Callable, Iterator
    from struct import Struct

    from ..binary.info_tables import Constructor
    from ..stop import Stop
    from .nodes import Cell, Context, Item

_MAX_BYTES_PER_CHARACTER = 4
_ENDS = ("[]", "Empty")


class _Spine(NamedTuple):
    cells: list[int]
    tail: int | None  # what follows them if not the end: a thunk, damage, or a cell that is shown elsewhere
    whole: bool  # false if the walk gave up

    @property
    def ended(self) -> bool:
        return self.whole and self.tail is None


def _spine(context: Context, first: Closure) -> _Spine:
    spine = _follow(context, first, context.string_limit + context.countable)
    context.countable -= max(0, min(len(spine.cells) - context.string_limit, context.countable))
    return spine


def _header_and_link(stop: Stop) -> Struct:
    word = stop.memory.word_size
    return stop.memory.machine.picker([(0, word), (stop.runtime.layout.sizes["StgHeader"] + word, word)])


def _follow(context: Context, first: Closure, limit: int) -> _Spine:
    """The cells of a list or of a lazy string, each of which has the rest as its second boxed field."""
    closures, memory, shown = context.closures, context.memory, context.shown
    link, untag, headers = first.shape.slots[1].offset, ~closures.tag_mask, {first.table.address}
    header_and_link = context.stop.shared(_header_and_link)
    cells, pointer = {first.address: None}, first.address
    try:
        following = memory.word(pointer + link)
        for _ in range(limit):
            pointer, address = following, following & untag
            try:
                header, following = memory.unpack(header_and_link, address)
            except UnreadableError:  # It may be a smaller closure, at the very end of a mapping.
                header = 0
            if header not in headers:
                cell = closures.value_at(pointer)
                constructor = cell.constructor
                if constructor != first.constructor or cell.table.layout != first.table.layout:
                    ended = constructor and constructor.name in _ENDS and printer_for(constructor)
                    return _Spine(list(cells), None if ended else pointer, whole=True)
                headers.add(cell.table.address)
                address, following = cell.address, memory.word(cell.address + link)
            if address in cells:
                # A cycle that starts further on is shown as a list of its own, so that it can be named.
                before = list(cells)
                return _Spine(before[: before.index(address) or None], pointer, whole=True)
            if address in shown:
                return _Spine(list(cells), pointer, whole=True)
            cells[address] = None
    except DamageError:
        return _Spine(list(cells), pointer, whole=True)
    return _Spine(list(cells), None, whole=False)


def _string(text: str, size: str, complete: bool, tail: int | None = None, unicode: bool = True) -> Node:
    quoted, public = string_literal(text, unicode=unicode), f"<string of {size}>"
    if not complete:
        return Node(f"{quoted}... <{size}>", public=public, cut=True)
    if tail is None:
        return Node(quoted, public=public, plain=text)
    return Node((quoted, " ++ ", Value(tail, CONS, REST)), CONS, f"{quoted} ++ ...", public, is_thunk=True)


@prints("base", "Types", ":", unpacked=True)
def list_cell(context: Context, cell: Cell) -> Node:
    first, rest = unpack(cell, pointers=2, words=0)
    start = cell if isinstance(cell, Closure) else context.closures.value_at(rest)
    if name_under(list_cell, start) and start.table.pointers == 2:
        spine, head = _spine(context, start), start.shape.slots[0].offset
    else:
        spine, head = _Spine([], None if start.constructor else rest, whole=True), 0
    before = [] if start is cell else [first]
    count = len(before) + len(spine.cells)

    def heads() -> Iterator[int]:
        return chain(before, (context.memory.word(address + head) for address in spine.cells))

    try:
        character = cache(lambda pointer: char_value(context.closures.value_at(pointer)))
        text = "".join(map(character, islice(heads(), context.string_limit or 1)))
    except (Mismatch, DamageError):
        pass
    else:
        size = amount(count, "character", exact=spine.ended)
        return _string(text, size, spine.whole and len(text) == count, spine.tail)
    bracketed = spine.tail is None or count > context.limits.elements

    def each() -> Iterator[Item]:
        """It goes on from where the count gave up, for a caller that wants more than the limits."""
        yield from (Value(pointer, 0 if bracketed else CONS + 1, "", ELEMENT) for pointer in heads())
        if not spine.whole:
            yield from list_elements(context, context.closures.at(spine.cells[-1]).pointers[1])

    items = Items(each, count, spine.ended, "," if bracketed else " : ")
    if bracketed or spine.tail is None:
        return Node(("[", items, "]"), ATOM, "[...]")
    return Node((items, " : ", Value(spine.tail, CONS, REST, Type(LIST, (ELEMENT,)))), CONS, "... : ...")


def list_elements(context: Context, pointer: int) -> Iterator[Item]:
    while name_under(list_cell, cell := context.closures.value_at(pointer)) and cell.table.pointers == 2:
        element, pointer = cell.pointers
        yield Value(element, type=ELEMENT)
    if name_of(cell) != LIST:
        yield Gap(Value(pointer, ATOM))


@prints_type("base", LIST)
def empty_list(context: Context, value: Value) -> Node | None:
    """Only its type says that it is a string."""
    is_string = [each.name for each in value.type.arguments] == ["Char"]
    return Node('""', plain="") if is_string and name_of(cell_of(context, value)) == LIST else None


class _Slice(NamedTuple):
    address: int
    size: int


def _packed(
    context: Context, closure: Cell, slice_of: Callable[[Cell], _Slice], encoding: str = "latin-1"
) -> Node:
    """A strict string, or a lazy one, whose chunks hold the fields of a strict one and then the rest."""
    spine = _Spine([], None, whole=True)
    if isinstance(closure, Closure) and closure.constructor and closure.table.pointers == 2:
        spine = _spine(context, closure)
    slices = [slice_of(context.closures.at(cell)) for cell in spine.cells] or [slice_of(closure)]
    total, limit = sum(size for _, size in slices), context.string_limit
    data = bytearray()
    for address, size in slices:
        if size < 0 or (size and not context.memory.is_readable(address + size - 1)):
            raise Mismatch
        data += context.memory.read(address, min(size, limit * _MAX_BYTES_PER_CHARACTER - len(data)))
    try:
        text = codecs.getincrementaldecoder(encoding)().decode(data, final=len(data) == total)
    except UnicodeDecodeError:
        raise Mismatch from None
    complete = spine.whole and len(data) == total and len(text) <= limit
    size_text = amount(total, "byte", exact=spine.ended)
    return _string(text[:limit], size_text, complete, spine.tail, unicode=encoding != "latin-1")


@prints("text", "Lazy", "Empty")
@prints("bytestring", "Lazy", "Empty")
def empty_string(context: Context, closure: Closure) -> Node:
    return Node('""', plain="")


def text_encoding(context: Context, constructor: Constructor) -> tuple[str, int]:
    """With the size of the units that its offset and length count."""
    is_old = package_of(constructor.unit)[1] < (2,)
    return (f"utf-16-{context.memory.machine.byte_order[0]}e", 2) if is_old else ("utf-8", 1)


@prints("text", "Internal", "Text", "Chunk", unpacked=True)
@prints("text", "Text", "Text")
def text_chunk(context: Context, closure: Cell) -> Node:
    constructor = closure.constructor
    assert constructor
    encoding, unit = text_encoding(context, constructor)

    def slice_of(cell: Cell) -> _Slice:
        pointer, *_, offset, length = unpack(cell, pointers=2 if constructor.name == "Chunk" else 1, words=2)
        array = context.closures.expect(pointer, ClosureType.ARR_WORDS)
        if (offset + length) * unit > array.length:
            raise Mismatch
        return _Slice(array.tail_address + offset * unit, length * unit)

    return _packed(context, closure, slice_of, encoding)


@prints("bytestring", "Internal", "BS", "PS", "Chunk", unpacked=True)
@prints("bytestring", "ByteString", "BS", "PS")
def byte_string(context: Context, closure: Cell) -> Node:
    pointers = 2 if name_under(byte_string, closure) == "Chunk" else 1

    def slice_of(cell: Cell) -> _Slice:
        if len(cell.pointers) != pointers or len(cell.words) not in (2, 3):
            raise Mismatch
        *start, length = cell.words  # Before bytestring 0.11, an offset follows the address.
        return _Slice(sum(start), context.signed(length))

    return _packed(context, closure, slice_of)


# From bytestring 0.12 a ShortByteString is a newtype of ByteArray, so the heap cannot tell them apart.
@prints("bytestring", "Short", "SBS", unpacked=True)
@prints("base", "Byte", "ByteArray")
@prints("data-array-byte", "Byte", "ByteArray")
def short_byte_string(context: Context, closure: Cell) -> Node:
    [pointer] = unpack(closure, pointers=1, words=0)
    array = context.closures.expect(pointer, ClosureType.ARR_WORDS)
    return _packed(context, closure, lambda _: _Slice(array.tail_address, array.length))


@prints_type("bytestring", "ShortByteString")
def unpacked_short_byte_string(context: Context, value: Value) -> Node | None:
    array = cell_of(context, value)
    if isinstance(array, Closure) and array.type == ClosureType.ARR_WORDS:
        return _packed(context, array, lambda _: _Slice(array.tail_address, array.length))
    return None
