"""Any constructor, from its info table alone."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

from ..binary import zencoding
from ..binary.closure_types import CONSTRUCTORS
from ..errors import DamageError
from .forms import APPLICATION, ATOM, Child, Form, amount, infix, raw_word
from .registry import package_of

if TYPE_CHECKING:
    from collections.abc import Iterator

    from ..binary.info_tables import Constructor
    from ..closure_decode import Closure
    from ..stop import Stop
    from .forms import Context, Part

_TUPLE = re.compile(r"\(,+\)")
_DEFAULT_FIXITY = 9  # The heap does not record the real one, and this one is never ambiguous.


def constructor_form(context: Context, closure: Closure, constructor: Constructor) -> Form:
    name, pointers = constructor.name, closure.pointers
    words = [] if is_nullary(context.stop, closure) else closure.words
    if name.startswith("C:"):
        return Form(f"<{name[2:]} dictionary>")
    if not words:
        if _TUPLE.fullmatch(name) and package_of(constructor.unit)[0] == "base":
            return Form(_tuple(pointers), ATOM, "(...)")
        if name.startswith(":") and len(pointers) == 2:
            return infix(pointers[0], name, pointers[1], _DEFAULT_FIXITY)
    if name.startswith(":"):
        name = f"({name})"
    if not pointers:
        return Form(name + _raw_words(words), APPLICATION if words else ATOM)
    return Form(_applied(context, name, pointers, words), APPLICATION, f"{name} ...")


def _tuple(pointers: list[int]) -> Iterator[Part]:
    for index, pointer in enumerate(pointers):
        yield "," if index else "("
        yield Child(pointer)
    yield ")"


def _applied(context: Context, name: str, pointers: list[int], words: list[int]) -> Iterator[Part]:
    yield name
    for pointer in pointers:
        yield " "
        if context.room <= 0:
            yield context.ellipsis(amount(len(pointers), "field"))
            return
        yield Child(pointer, ATOM)
    yield _raw_words(words)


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
