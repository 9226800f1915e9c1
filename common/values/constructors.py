"""Any constructor, from its info table alone."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ..binary import zencoding
from ..binary.closure_types import CONSTRUCTORS
from ..datatypes.declarations import DataCon, assumed_fixity
from ..datatypes.syntax import UNKNOWN
from ..errors import DamageError
from .nodes import Node, Value, raw_word
from .records import applied, prefixed

if TYPE_CHECKING:
    from ..binary.info_tables import Constructor
    from ..closure_decode import Closure
    from ..stop import Stop
    from ..target.image import Image
    from .nodes import Context


def constructor_node(context: Context, closure: Closure, constructor: Constructor) -> Node:
    name, words = constructor.name, [] if is_nullary(context.stop, closure) else closure.words
    if name.startswith("C:"):
        return Node(f"<{name[2:]} dictionary>")
    fields = [Value(pointer, label=str(number)) for number, pointer in enumerate(closure.pointers, 1)]
    if not words:
        return applied(DataCon(name, (), UNKNOWN, fixity=assumed_fixity(name, len(fields))), fields)
    node = prefixed(name, fields, f" <raw {' '.join(map(raw_word, words))}>")._replace(is_raw=True)
    return node if fields else node._replace(parts="".join(map(str, node.parts)))


def is_nullary(stop: Stop, closure: Closure) -> bool:
    """Whether a constructor's only word is padding.

    A nullary constructor has the same layout as one with a single unboxed field. But its one closure is
    static and has no room for the word, so what seems to be the word belongs to whatever comes next.
    """
    if closure.type not in CONSTRUCTORS or (closure.table.pointers, closure.table.non_pointers) != (0, 1):
        return False
    image, verdicts = stop.runtime.images.at(closure.address), stop.shared(_nullary_by_address)
    if image and closure.address not in verdicts:
        constructor = stop.tables.constructor(closure.table)
        # The runtime's own constructors, which have no module, have no fields either.
        is_certain = not constructor.module or _starts_an_object(stop, closure)
        verdicts[closure.address] = is_certain or _symbols_say_nullary(image, closure, constructor)
    return verdicts.get(closure.address, False)


def _nullary_by_address(stop: Stop) -> dict[int, bool]:
    return {}


def _symbols_say_nullary(image: Image, closure: Closure, constructor: Constructor) -> bool:
    """It has the constructor's own symbol, or the next one leaves no room for the word."""
    symbol, following = image.symbols_around(closure.address)
    ending = f"{zencoding.encode(constructor.module)}_{zencoding.encode(constructor.name)}_closure"
    is_named = symbol and symbol.address == closure.address and symbol.name.endswith(ending)
    return bool(is_named or (following and following.address < closure.address + closure.size))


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
