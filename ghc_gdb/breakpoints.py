"""Breakpoints at addresses that move when a position-independent program starts."""

from __future__ import annotations

from typing import TYPE_CHECKING

import gdb

from ghc_common.errors import InspectError

if TYPE_CHECKING:
    from ghc_common.program import Program

_MAX_ANCHORS = 64


def set_breakpoint(program: Program, address: int) -> int:
    gdb.execute(f"break {location_of(program, address)}", to_string=True)
    return int(gdb.parse_and_eval("$bpnum"))


def location_of(program: Program, address: int) -> str:
    """gdb evaluates this again each time that it loads a file."""
    images = program.runtime.images
    image, at = images.at(address), address
    for _ in range(_MAX_ANCHORS):
        symbol = image.symbols_around(at)[0] if image else None
        if symbol is None:
            break
        if _address_of(symbol.name) == symbol.address:
            if symbol.address == address and image is not images.all[0] and not gdb.find_pc_line(at).symtab:
                return f"'{symbol.name}'"  # Unlike an expression, a name waits for its library.
            offset = f"+{address - symbol.address}" if address != symbol.address else ""
            return f"*(char*)&'{symbol.name}'{offset}"
        at = symbol.address - 1
    if not gdb.selected_inferior().pid and image and image.start == 0:
        raise InspectError(
            "a stripped position-independent program has no addresses yet; type `starti` first"
        )
    return f"*{address:#x}"


def _address_of(name: str) -> int | None:
    """Local symbols may share a name."""
    try:
        return int(gdb.parse_and_eval(f"(char*)&'{name}'"))
    except gdb.error:
        return None
