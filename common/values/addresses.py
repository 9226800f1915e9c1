"""What users type for an address."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

from ..binary import zencoding
from ..binary.procedures import TOP_LEVEL, static_closures
from ..datatypes.storage import Pointer, Sum, slots_of
from ..errors import InspectError
from .nodes import STEP, Node, Value

if TYPE_CHECKING:
    from collections.abc import Iterator

    from ..stop import Stop

_NUMBER = r"0[xX][0-9a-fA-F_`]*[0-9a-fA-F]|[0-9]{1,30}"
_BARE_HEX = r"[0-9][0-9a-fA-F]{5,15}"
_OFFSET = rf"(.*[\w'])\s*([-+])\s*({_NUMBER})"
HASKELL_NAME = re.compile(r"((?:[A-Z][\w']*\.)*[A-Z][\w']*)\.(\S+)")
_PATH = rf"((?:[A-Z][\w']*\.)+[^\W\dA-Z][\w']*|0[xX][0-9a-fA-F]+|[0-9]+)((?:{STEP})+)"
_ANY_PATH = rf"(.+?)((?:{STEP})+)"
_HIDDEN = "if GHC inlined it, export it or mark it NOINLINE"


def resolve_address(stop: Stop, expression: str) -> int:
    text = expression.strip()
    value = resolve_value(stop, text)
    if not value.stored:
        return value.pointer
    slots = () if isinstance(value.stored, Node) else slots_of(value.stored)
    pointers = [slot for slot in slots if isinstance(slot, Pointer)]
    if len(pointers) != 1 or isinstance(value.stored, Sum):
        raise InspectError(f"{text} is unpacked, and has no closure of its own; `ghc closure` shows it")
    return stop.memory.word(value.pointer + pointers[0].offset)


def resolve_value(stop: Stop, expression: str) -> Value:
    """An address, and perhaps a path from it."""
    text = expression.strip()
    if "." not in text and "[" not in text:
        return Value(_root(stop, text))
    path = re.fullmatch(_PATH, text)
    if path is None:
        try:
            return Value(_root(stop, text))
        except InspectError:
            # Only now, since a debugger's expression may look like a path.
            path = None if HASKELL_NAME.fullmatch(text) else re.fullmatch(_ANY_PATH, text)
            if path is None:
                raise
    from .paths import parse_steps, walk
    from .route import follow

    return walk(stop, Value(follow(stop, _root(stop, path[1])).closure.address), parse_steps(path[2]))


def _root(stop: Stop, text: str) -> int:
    address = _simple(stop, text)
    parts = re.fullmatch(_OFFSET, text) if address is None else None
    if parts and (base := _simple(stop, parts[1])) is not None:
        address = base + _number(parts[3]) * (1 if parts[2] == "+" else -1)
    if address is None:
        address = _evaluated(stop, text)
    if not 0 <= address < 1 << 8 * stop.runtime.word_size:
        raise InspectError(f"{text} is outside this program's {8 * stop.runtime.word_size}-bit address space")
    return address


def _evaluated(stop: Stop, text: str) -> int:
    """By the debugger. What looks like a Haskell name may be a field of a C structure."""
    is_qualified = HASKELL_NAME.fullmatch(text) and "_" not in text.partition(".")[0]
    try:
        if (address := stop.backend.evaluate(text)) is not None:
            return address
    except InspectError:
        if not is_qualified and not text.isidentifier():
            raise
    if is_qualified:
        raise InspectError(f"found no top-level closure {text}; {did_you_mean(stop, text) or _HIDDEN}")
    if text.isidentifier() and (address := _top_level(stop, "Main", text)):
        return address
    raise InspectError(
        f"cannot read {text!r} as an address; give a number, a symbol or a name like Main.table"
    )


def did_you_mean(stop: Stop, text: str) -> str | None:
    """For a qualified name that is one slip away from a name in the same module."""
    from difflib import get_close_matches

    module, _, name = text.rpartition(".")
    if not module:
        return None
    symbols = stop.runtime.images.symbols_containing(f"{zencoding.encode(module)}_", "_closure")
    parsed = filter(None, (zencoding.parse_symbol(symbol.name) for symbol in symbols))
    names = {each.name for each in parsed if each.module == module}
    names |= {entry.label for entry in stop.ipe.entries(module) if entry.module == module}
    close = [] if name in names else get_close_matches(name, names, 1, 0.8)
    return f"did you mean {module}.{close[0]}?" if close else None


def _number(text: str) -> int:
    return int(re.sub("[_`]", "", text), 16 if text[:2].lower() == "0x" else 10)


def _simple(stop: Stop, text: str) -> int | None:
    if re.fullmatch(_NUMBER, text):
        return _number(text)
    if re.fullmatch(_BARE_HEX, text):
        return int(text, 16)
    if text.startswith("$"):
        return _register(stop, text[1:])
    if name := HASKELL_NAME.fullmatch(text):
        return _top_level(stop, name[1], name[2])
    is_symbol = text.isidentifier() and not stop.backend.has_expressions
    if is_symbol or re.fullmatch(r"&?\w+_(closure|info)", text):
        symbol = stop.runtime.images.symbol_named(text.lstrip("&"))
        return symbol.address if symbol else None
    return None


def _register(stop: Stop, name: str) -> int | None:
    """An STG register such as $R1. A debugger reads machine registers itself, in its selected frame."""
    machine = stop.runtime.machine
    if name not in machine.stg_registers and stop.backend.has_expressions:
        return None
    name = {"pc": machine.pc, "sp": machine.c_sp, **machine.stg_registers}.get(name, name)
    threads = stop.backend.os_threads()
    return stop.backend.registers(threads[0]).get(name) if threads else None


def _top_level(stop: Stop, module: str, name: str) -> int | None:
    if len(name) > 2 and name[0] + name[-1] == "()" and "," not in name:
        name = name[1:-1]
    wanted = f"{zencoding.encode(module)}_{zencoding.encode(name)}_closure"
    symbols = stop.runtime.images.symbols_containing(wanted)
    # By name, since an executable and a library may each define the same symbol; the first is the live one.
    found: dict[str, int] = {}
    for symbol in symbols:
        if re.fullmatch(rf"(?:[A-Za-z0-9]+_)?{wanted}", symbol.name):
            found.setdefault(symbol.name, symbol.address)
    if wanted in found:
        return found[wanted]
    addresses = set(found.values() or _by_provenance(stop, module, name))
    if len(addresses) > 1:
        choices = ", ".join(sorted(found) or [hex(address) for address in sorted(addresses)])
        raise InspectError(f"{module}.{name} is ambiguous; use one of {choices}")
    return addresses.pop() if addresses else None


def _by_provenance(stop: Stop, module: str, name: str) -> Iterator[int]:
    """A binding that is not exported has no symbol, but its static closure holds its info pointer."""
    table_name = re.compile(rf"(?:{re.escape(module)}\.)?{re.escape(name)}(?:_[a-z]\w{{1,8}})?_info")
    for entry in stop.ipe.entries(name):
        table = (
            entry.module == module and table_name.fullmatch(entry.table_name) and stop.tables.find(entry.info)
        )
        if table and table.type in TOP_LEVEL:
            for at in static_closures(stop.runtime, stop.tables, table):
                if not any(at in node.keys_extent for node in stop.ipe.nodes):
                    yield at
