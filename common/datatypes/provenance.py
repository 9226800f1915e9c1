"""Constructors, from the provenance of the functions that GHC makes for them.

A constructor's worker has the types that its closure holds, its `$W` wrapper has the types that the source
gave, and its selectors lie inside its span in the order of its fields.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

from .. import log
from .declarations import DataCon, DeclaredField, assumed_fixity
from .syntax import FUNCTION, SyntaxProblem, Type, is_operator, parse_type, signature, tokens_of

if TYPE_CHECKING:
    from ..binary.info_tables import InfoTable, InfoTables
    from ..binary.provenance import Provenance


class _Selector(NamedTuple):
    start: tuple[int, int]
    label: str
    of: str  # the type's name
    field: Type | None  # None for one of an existential type, which GHC gives no real selector


class Described(NamedTuple):
    constructors: dict[str, DataCon]
    tables: dict[str, InfoTable]  # of every constructor, with fields or not
    newtype_labels: dict[str, str]  # by type: a selector that lies in no constructor


def describe(entries: list[Provenance], tables: InfoTables) -> Described:
    """From all the entries of one module."""
    own, functions = {}, []
    for entry in entries:
        name = entry.table_name.removeprefix(f"{entry.module}.")
        if name.endswith("_con_info") and not entry.printed_type and (table := tables.find(entry.info)):
            own[name.removesuffix("_con_info")] = table
        elif name == f"{entry.label}_info":
            functions.append(entry)
    by_name = {entry.label: entry for entry in functions if entry.label}
    selectors = _selectors([entry for entry in entries if entry.printed_type == "()"] + functions)
    described, used = Described({}, own, {}), set[_Selector]()
    workers = (entry for name, entry in by_name.items() if name[0].isupper() or name[0] == ":")
    for worker in sorted(workers, key=lambda entry: entry.extent):
        with log.skipping(f"the type of {worker.label}", SyntaxProblem):
            constructor = _constructor(worker, by_name.get(f"$W{worker.label}", worker))
            start, end = worker.extent
            inside = [each for each in selectors if start < each.start <= end]
            earlier = [each for each in used if each.of == constructor.result.name]
            described.constructors[worker.label] = _labelled(constructor, inside, earlier)
            used.update(inside)
    for selector in selectors:
        if selector not in used and selector.field:
            is_second = selector.of in described.newtype_labels
            described.newtype_labels[selector.of] = "" if is_second else selector.label
    return described


def _constructor(worker: Provenance, wrapper: Provenance) -> DataCon:
    dictionaries, held, _ = signature(tokens_of(worker.printed_type))
    _, given, result = signature(tokens_of(wrapper.printed_type))
    unpacked = False if wrapper is worker else None
    fields = tuple(DeclaredField(type, None, unpacked, type) for type in map(parse_type, given))
    name, holds = worker.label, tuple(map(parse_type, held))
    fixity = assumed_fixity(name, len(fields))
    return DataCon(name, fields, parse_type(result), dictionaries, fixity, worker=holds)


def _selectors(entries: list[Provenance]) -> list[_Selector]:
    """A selector's span is just its name, and unlike another function's does not start a line."""
    found: dict[tuple[int, int], _Selector] = {}
    for entry in entries:
        label = entry.label
        if not label or label[0] in "$:" or label[0].isupper():
            continue
        (line, first), end = entry.extent
        if first <= 1 or end != (line, first + len(label) + 2 * is_operator(label) - 1):
            continue
        if entry.printed_type == "()":
            found.setdefault((line, first), _Selector((line, first), label, "", None))
        else:
            with log.skipping(f"the type of {label}", SyntaxProblem):
                _, arguments, result = signature(tokens_of(entry.printed_type))
                if arguments:
                    field = Type(FUNCTION) if arguments[1:] else parse_type(result)
                    found[line, first] = _Selector((line, first), label, parse_type(arguments[0]).name, field)
    return sorted(found.values(), key=lambda selector: selector.start)


def _labelled(constructor: DataCon, own: list[_Selector], earlier: list[_Selector]) -> DataCon:
    """A field that an earlier constructor also has is known only by its type, so it may stay nameless."""

    def fits(selector: _Selector, field: DeclaredField) -> bool:
        return selector.field is None or selector.field.name == field.type.name or field.type.is_variable

    fields = constructor.fields
    if not own or len(own) > len(fields):
        return constructor
    if len(own) == len(fields):
        labels: list[str | None] = [selector.label for selector in own]
    else:
        # A selector's place is certain if it is the same when matched from either end.
        forward, backward = iter(range(len(fields))), reversed(range(len(fields)))
        first = [next((at for at in forward if fits(each, fields[at])), None) for each in own]
        last = [next((at for at in backward if fits(each, fields[at])), None) for each in reversed(own)][::-1]
        if first != last or None in first:
            return constructor._replace(fixity=None)
        labels = [own[first.index(at)].label if at in first else None for at in range(len(fields))]
        for at, field in enumerate(fields):
            shared = [each.label for each in earlier if fits(each, field)]
            if at not in first and len(shared) == 1 and not field.type.is_variable:
                labels[at] = shared[0]
        labels = [label if labels.count(label) == 1 else None for label in labels]
    named = tuple(field._replace(label=label) for field, label in zip(fields, labels))
    return constructor._replace(fields=named, fixity=None)
