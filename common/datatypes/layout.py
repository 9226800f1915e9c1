"""Where a constructor's fields lie in its closure.

Pointers come first. The rest follow in order, each aligned to its size or to a word (GHC.StgToCmm.Layout).
Where no source says which fields are unpacked, every way is tried, and one is believed only if no other fits.
"""

from __future__ import annotations

from functools import cache
from itertools import chain, islice, product
from typing import TYPE_CHECKING, NamedTuple

from ..binary.info_tables import Constructor
from .declarations import DataCon, Declaration, DeclaredField, Kind
from .primitives import BOXES, LIFTED, POINTERS, Primitives, sum_places, sum_slots
from .storage import Member, Opaque, Pointer, Record, Scalar, Storage, Sum
from .syntax import UNKNOWN, Type

if TYPE_CHECKING:
    from collections.abc import Callable, Iterable, Iterator, Sequence

_MAX_WAYS = 64  # to store one field
_MAX_SOLUTIONS = 8
_MAX_NESTING = 12
_MAX_FIELDS = 200
_MAX_UNKNOWN = 6  # pointers or words in an unpacked value of an unknown type
_MAX_DICTIONARIES = 6
DICTIONARY = Type("Dictionary#")


class _Way(NamedTuple):
    """One way to store a field."""

    primitives: tuple[str, ...]
    pointees: tuple[Type, ...] = ()  # what its pointers lead to
    declaration: Declaration | None = None
    alternatives: tuple[tuple[_Way, ...], ...] = ()  # for each constructor, a way for each field
    is_opaque: bool = False


def _flat(ways: Sequence[_Way]) -> tuple[str, ...]:
    return tuple(primitive for way in ways for primitive in way.primitives)


class Solver:
    def __init__(
        self, primitives: Primitives, header: int, declaration: Callable[[Type], Declaration | None]
    ) -> None:
        self._primitives, self._header, self._declaration = primitives, header, declaration

    def record(
        self,
        constructor: Constructor,
        declared: DataCon,
        size: tuple[int, int],
        fits: Callable[[int, Type], bool] | None = None,
    ) -> Record | None:
        """`size` is in pointers and words. `fits` says whether a pointer of some closure may have a type."""
        found = [self._placed(constructor, declared, *each) for each in self._solutions(declared, size, fits)]
        # Solutions that differ only inside values of unknown types print alike.
        visible = {tuple(m.storage for m in r.members if not isinstance(m.storage, Opaque)) for r in found}
        if len(visible) != 1 or len(found) >= _MAX_SOLUTIONS or (len(found) > 1 and declared.worker):
            return None
        sizes = {slot.size for slot in found[-1].slots if isinstance(slot, Scalar)}
        is_reordered = self._primitives.sorts_fields_by_size and sizes - {self._primitives.word}
        return None if is_reordered else found[-1]

    def _solutions(
        self,
        declared: DataCon,
        size: tuple[int, int] | None,
        fits: Callable[[int, Type], bool] | None,
        depth: int = 0,
    ) -> list[tuple[int, tuple[_Way, ...]]]:
        """A few choices, each of a number of dictionaries and a way for each field."""
        word, fields = self._primitives.word, declared.fields
        is_unsure = declared.worker is None and any(field.unpacked is None for field in fields)
        if is_unsure and len(fields) > _MAX_FIELDS:
            return []
        held = [self._primitives.of(type) for type in declared.worker or ()]
        flat = tuple(chain.from_iterable(held))
        # By a number of the worker's primitives: the first of its arguments that starts there.
        starts = {sum(map(len, held[:at])): at for at in range(len(held), -1, -1)}
        options = cache(lambda index: self._ways(fields[index], depth))

        def ways_at(index: int, used: int) -> Iterable[_Way]:
            """`used` counts the worker's primitives that the fields before have taken."""
            (known, may_be_others), field = options(index), fields[index]
            if declared.worker is None:
                unknown = self._unknown_ways(size or (0, 0)) if may_be_others else ()
                return _distinct([*known[1:], *unknown, *known[:1]])
            if used not in starts or not _may_be_unpacked(field, declared.worker[starts[used] :]):
                plain = self._plain(field.type)
                return [plain] if _agree(plain.primitives, flat[used:]) else []
            ways = [way for way in known if way.declaration and _agree(way.primitives, flat[used:])]
            ends = sorted(end for end in starts if end > used) if may_be_others else []
            return [*ways, *(_Way(flat[used:end], is_opaque=True) for end in ends)]

        @cache
        def finish(index: int, used: int, pointers: int, end: int) -> list[tuple[_Way, ...]]:
            """The ways to store the fields from `index` on, after so many pointers and other bytes."""
            if size and (pointers > size[0] or end > size[1] * word):
                return []
            if index == len(fields):
                is_whole = not size or (pointers, -(-end // word) or int(not pointers)) == size
                return [()] if is_whole and (declared.worker is None or used == len(flat)) else []
            found: list[tuple[_Way, ...]] = []
            for way in ways_at(index, used):
                if not fits or all(fits(pointers + n, type) for n, type in enumerate(way.pointees)):
                    more = sum(primitive in POINTERS for primitive in way.primitives)
                    after = self._primitives.end_of(way.primitives, end)
                    step = len(way.primitives) if declared.worker else 0
                    found += [(way, *rest) for rest in finish(index + 1, used + step, pointers + more, after)]
            return found[:_MAX_WAYS]

        counts = [declared.dictionaries or 0]
        if declared.dictionaries is None and size and any(field.type.has_variables for field in fields):
            counts += [n + 1 for n in range(min(size[0], _MAX_DICTIONARIES))]
        counts = [n for n in counts if not fits or all(fits(at, DICTIONARY) for at in range(n))]
        return [(count, ways) for count in counts for ways in finish(0, 0, count, 0)][:_MAX_WAYS]

    def _plain(self, type: Type) -> _Way:
        primitives = self._primitives.of(type)
        pointees = tuple(UNKNOWN if primitives[1:] else type for each in primitives if each in POINTERS)
        return _Way(primitives, pointees, is_opaque=len(primitives) != 1)

    def _ways(self, field: DeclaredField, depth: int) -> tuple[list[_Way], bool]:
        """And whether there may be others, since a declaration is missing."""
        plain = self._plain(field.type)
        if field.unpacked is False or plain.primitives != (LIFTED,):
            return [plain], False
        unpacked = self._unpacked(field.type, depth + 1)
        if field.unpacked:
            return unpacked or [], not unpacked
        return [plain, *(unpacked or [])], unpacked is None or (not unpacked and field.written is not None)

    def _unpacked(self, type: Type, depth: int) -> list[_Way] | None:
        """None if the ways are not known."""
        if type.is_variable or type.name == "->":
            return []
        declaration = self._declaration(type) if depth < _MAX_NESTING else None
        if declaration is None:
            return None
        constructors = declaration.constructors
        if declaration.kind is not Kind.DATA:
            inner_type = declaration.unwrapped(type)
            lifted = self._primitives.of(inner_type) == (LIFTED,)
            ways = self._unpacked(inner_type, depth + 1) if lifted else [self._plain(inner_type)]
            if ways is not None and declaration.kind is Kind.WRAPPER and lifted:
                ways = [*ways, self._plain(inner_type)]
            if ways is None or declaration.kind is Kind.SYNONYM:
                return ways
            return _distinct([way._replace(declaration=declaration, alternatives=((way,),)) for way in ways])
        if not constructors or (constructors[1:] and not self._primitives.unpacks_sums):
            return []
        choices = []
        for each in constructors:
            if each.worker is None and any(self._ways(field, depth)[1] for field in each.fields):
                return None
            choices.append([ways for _, ways in self._solutions(each, None, None, depth)])
        combined = list(islice(product(*choices), _MAX_WAYS))
        return [self._combined(declaration, each) for each in combined] if len(combined) < _MAX_WAYS else None

    def _combined(self, declaration: Declaration, alternatives: tuple[tuple[_Way, ...], ...]) -> _Way:
        if len(alternatives) == 1:
            pointees = tuple(type for way in alternatives[0] for type in way.pointees)
            return _Way(_flat(alternatives[0]), pointees, declaration, alternatives)
        slots = sum_slots([_flat(ways) for ways in alternatives])
        return _Way(slots, tuple(UNKNOWN for slot in slots if slot in POINTERS), declaration, alternatives)

    def _unknown_ways(self, size: tuple[int, int]) -> Iterator[_Way]:
        words = [("Word8#",), *(("Word#",) * count for count in range(min(size[1], _MAX_UNKNOWN) + 1))]
        for pointers, rest in product(range(min(size[0], _MAX_UNKNOWN) + 1), words):
            if pointers or rest:
                yield _Way((LIFTED,) * pointers + rest, (UNKNOWN,) * pointers, is_opaque=True)

    def _placed(
        self, constructor: Constructor, declared: DataCon, dictionaries: int, ways: Sequence[_Way]
    ) -> Record:
        primitives, word = (LIFTED,) * dictionaries + _flat(ways), self._primitives.word
        pointers = iter(range(self._header, self._header + len(primitives) * word, word))
        start, end = self._header + word * sum(each in POINTERS for each in primitives), 0
        slots: list[Pointer | Scalar] = []
        for each in primitives:
            size, end = self._primitives.size(each), self._primitives.end_of((each,), end)
            is_pointer = each in POINTERS
            slots.append(Pointer(next(pointers)) if is_pointer else Scalar(start + end - size, size, each))
        return self._record(constructor, declared, ways, slots, declared.worker is not None)

    def _record(
        self,
        constructor: Constructor,
        declared: DataCon,
        ways: Sequence[_Way],
        slots: Sequence[Pointer | Scalar],
        is_typed: bool,
    ) -> Record:
        """Any dictionaries are the first of the slots."""
        rest, members = iter(slots[len(slots) - len(_flat(ways)) :]), []
        in_order = tuple(sorted(slots, key=lambda slot: slot.offset))
        for field, way in zip(declared.fields, ways):
            own = tuple(islice(rest, len(way.primitives)))
            number = min((in_order.index(slot) + 1 for slot in own), default=0)
            members.append(Member(field.label, field.type, self._storage(way, own, is_typed), number))
        return Record(constructor, declared, tuple(members), in_order)

    def _storage(self, way: _Way, slots: tuple[Pointer | Scalar, ...], is_typed: bool) -> Storage:
        declaration = way.declaration
        if declaration is None:
            return Opaque(slots, is_typed) if way.is_opaque else slots[0]
        if way.alternatives[1:] and any(each.tag is None for each in declaration.constructors):
            return Opaque(slots, is_typed=False)
        records = []
        for declared, ways in zip(declaration.constructors, way.alternatives):
            own = self._in_sum(_flat(ways), way.primitives, slots) if way.alternatives[1:] else slots
            constructor = Constructor(declaration.head.unit, declaration.head.module, declared.name)
            record = self._record(constructor, declared, ways, own, is_typed)
            records.append(record._replace(is_newtype=declaration.kind is not Kind.DATA))
        if records[1:]:
            return Sum(slots, tuple(records))
        is_box = records[0].declared.name in BOXES and declaration.head.unit == "base"
        return slots[0]._replace(boxed=True) if is_box and isinstance(slots[0], Scalar) else records[0]

    def _in_sum(
        self, wanted: tuple[str, ...], kinds: tuple[str, ...], slots: tuple[Pointer | Scalar, ...]
    ) -> tuple[Pointer | Scalar, ...]:
        """A narrow number is widened to fill its slot."""
        found: list[Pointer | Scalar] = []
        for primitive, place in zip(wanted, sum_places(wanted, kinds)):
            slot, size = slots[place], self._primitives.size(primitive)
            if isinstance(slot, Scalar):
                padding = slot.size - size if self._primitives.is_big_endian else 0
                slot = Scalar(slot.offset + padding, size, primitive)
            found.append(slot)
        return tuple(found)


def _may_be_unpacked(field: DeclaredField, arguments: tuple[Type, ...]) -> bool:
    """Not if the worker's next argument has the field's own type."""
    return field.unpacked is not False and arguments[:1] != (field.written,)


def _agree(primitives: tuple[str, ...], held: tuple[str, ...]) -> bool:
    """Whether a worker's arguments start with these."""
    pairs = zip(primitives, held)
    return len(primitives) <= len(held) and all(a == b or (a in POINTERS and b in POINTERS) for a, b in pairs)


def _is_one_pointer(way: _Way) -> bool:
    return len(way.primitives) == 1 and way.primitives[0] in POINTERS


def _distinct(ways: list[_Way]) -> list[_Way]:
    """Ways that are each just a pointer print alike, since what it leads to says which it is."""
    pointers = [way for way in ways if _is_one_pointer(way)]
    return [way for way in ways if not _is_one_pointer(way)] + pointers[-1:]
