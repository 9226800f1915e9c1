"""Whether an interface file comes from the build that made the binary."""

from __future__ import annotations

import re
from functools import partial
from itertools import takewhile
from typing import TYPE_CHECKING

from .builtin import builtin
from .declarations import Kind

if TYPE_CHECKING:
    from collections.abc import Callable

    from .declarations import DataCon, Declaration, DeclaredField
    from .static_data import StaticData
    from .syntax import Type


def contradiction(
    declarations: list[Declaration],
    known: dict[str, DataCon],
    data: StaticData,
    closure_of: Callable[[str], int | None],
) -> str | None:
    """`known` are the binary's constructors, and `closure_of` finds a name of the module by its symbol."""
    own = {each.head.name for each in declarations if each.kind is not Kind.SYNONYM}
    declared = {constructor.name: constructor for each in declarations for constructor in each.constructors}
    has_labels = partial(_has_labels, declared, data, closure_of)
    for name, found in known.items():
        claimed = declared.get(name)
        if claimed is None:
            if found.tag is not None or found.worker:  # Classes have constructors too, which do not count.
                return f"it lacks {name}"
        elif len(claimed.fields) != len(found.fields) or found.tag not in (None, claimed.tag):
            return f"{name} has other fields or another place in its type"
        elif any(_differ(*pair, own) for pair in zip(claimed.fields, found.fields)):
            return f"the fields of {name} differ"
        elif claimed.is_record and found.worker is None and not has_labels(claimed):
            return f"the fields of {name} have other names, or another order"
    return None


def _differ(claimed: DeclaredField, found: DeclaredField, own: set[str]) -> bool:
    if found.label and found.label != claimed.label:
        return True
    return _clash(claimed.type, found.written or found.type, own, is_expanded=not found.written)


def _clash(claimed: Type, found: Type, own: set[str], is_expanded: bool) -> bool:
    """Any name may be a synonym, unless it is known not to be."""
    if claimed.is_variable or found.is_variable:
        return False
    if claimed.name == found.name:
        pairs = zip(claimed.arguments, found.arguments)
        is_alike = len(claimed.arguments) == len(found.arguments)
        return is_alike and any(_clash(*pair, own, is_expanded) for pair in pairs)
    if not is_expanded:
        return all(name[0].isupper() and name != "Type" for name in (claimed.name, found.name))
    known = builtin(claimed.name, claimed.module)
    return known.kind is not Kind.SYNONYM if known else claimed.name in own and claimed.module == found.module


def _has_labels(
    declared: dict[str, DataCon], data: StaticData, closure_of: Callable[[str], int | None], claimed: DataCon
) -> bool:
    """By the strings of a derived `Show` and by the selectors' symbols, if there are either."""
    labels = [field.label or "" for field in claimed.fields]
    # The strings of neighbouring constructors may follow with nothing between.
    others = {field.label for each in declared.values() if each is not claimed for field in each.fields}
    shown = [label for label in _shown_labels(claimed.name, data) if label not in others]
    places = [labels.index(label) for label in shown if label in labels]
    if places != sorted(places):
        return False
    if not closure_of(f"$tc'{claimed.name}"):
        return len(places) == len(shown)
    owners = [each.name for each in declared.values() if each.result.name == claimed.result.name]

    def has_selector(label: str) -> bool:
        """With DuplicateRecordFields, its symbol also names a constructor."""
        qualified = (each for owner in owners for each in (f"$fld:{owner}:{label}", f"$sel:{label}:{owner}"))
        return any(map(closure_of, (label, *qualified)))

    return all(map(has_selector, labels))


def _shown_labels(constructor: str, data: StaticData) -> list[str]:
    """The strings of a derived `Show` lie in reverse. Any that another module has too may be missing."""
    strings = data.constants_up_to(f"{constructor} {{")
    found = [each for each in strings if re.fullmatch(r".* \{(\S+ = )?", each[0])]
    if len(found) != 1 or data.has_namesakes(constructor):
        return []  # Another module may have a constructor of the same name.
    opening, *before = found[0]
    pieces = [opening.partition("{")[2], *before][opening.endswith("{") :]
    labels = (re.fullmatch(r"(?:, )?\(?([^\s()]+)\)? = ", each) for each in pieces)
    return [label[1] for label in takewhile(bool, labels) if label]
