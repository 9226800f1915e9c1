"""Any constructor, from its info table alone."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

from ..binary import zencoding
from ..binary.closure_types import CONSTRUCTORS
from ..errors import DamageError
from .nodes import APPLICATION, ATOM, Node, Value, infix, raw_word
from .registry import package_of

if TYPE_CHECKING:
    from collections.abc import Sequence

    from ..binary.info_tables import Constructor
    from ..closure_decode import Closure
    from ..stop import Stop
    from .nodes import Context, Part

_TUPLE = re.compile(r"\(,+\)")
_DEFAULT_FIXITY = 9  # The heap does not record the real one, and this one is never ambiguous.


def constructor_node(context: Context, closure: Closure, constructor: Constructor) -> Node:
    name, pointers = constructor.name, closure.pointers
    words = [] if is_nullary(context.stop, closure) else closure.words
    if name.startswith("C:"):
        return Node(f"<{name[2:]} dictionary>")
    if not words:
        if _TUPLE.fullmatch(name) and package_of(constructor.unit)[0] == "base":
            return Node(("(", *_between(",", pointers, 0), ")"), ATOM, "(...)")
        if name.startswith(":") and len(pointers) == 2:
            return infix(pointers[0], name, pointers[1], _DEFAULT_FIXITY)
    if name.startswith(":"):
        name = f"({name})"
    if not pointers:
        return Node(name + _raw_words(words), APPLICATION if words else ATOM)
    return Node((f"{name} ", *_between(" ", pointers, ATOM), _raw_words(words)), APPLICATION, f"{name} ...")


def _between(separator: str, pointers: list[int], precedence: int) -> Sequence[Part]:
    fields = (Value(pointer, precedence, str(number)) for number, pointer in enumerate(pointers, 1))
    return [part for field in fields for part in (separator, field)][1:]


def _raw_words(words: list[int]) -> str:
    return f" <raw {' '.join(map(raw_word, words))}>" if words else ""


def is_nullary(stop: Stop, closure: Closure) -> bool:
    """Whether a constructor's only word is padding.

    A nullary constructor has the same layout as one with a single unboxed field. But its one closure is
    static and has no room for the word, so what seems to be the word belongs to whatever comes next.
    """
    if closure.type not in CONSTRUCTORS or (closure.table.pointers, closure.table.non_pointers) != (0, 1):
        return False
    image = stop.runtime.images.at(closure.address)
    if image is None:
        return False
    verdicts = stop.shared(_verdicts)
    if closure.address not in verdicts:
        constructor = stop.tables.constructor(closure.table)
        ending = f"{zencoding.encode(constructor.module)}_{zencoding.encode(constructor.name)}_closure"
        if not constructor.module or _starts_an_object(stop, closure):  # The runtime's have no fields.
            verdicts[closure.address] = True
        else:
            symbol, following = image.symbols_around(closure.address)
            verdicts[closure.address] = bool(
                (symbol and symbol.address == closure.address and symbol.name.endswith(ending))
                or (following and following.address < closure.address + closure.size)
            )
    return verdicts[closure.address]


def _verdicts(stop: Stop) -> dict[int, bool]:
    return {}


def _starts_an_object(stop: Stop, closure: Closure) -> bool:
    """Whether the word is another closure's header, or begins an enumeration's table of closures."""
    try:
        [word] = closure.words
    except DamageError:
        return True
    if stop.tables.find(word):
        return True
    try:
        return bool(stop.runtime.images.at(word) and stop.closures.at(word).constructor)
    except DamageError:
        return False
