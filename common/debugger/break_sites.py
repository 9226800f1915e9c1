"""The code addresses that a Haskell name or source line stands for."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING, NamedTuple

from ..binary import zencoding
from ..binary.closure_types import FRAMES, FUNCTIONS, THUNKS, ClosureType, thunk_title
from ..binary.procedures import TOP_LEVEL
from ..errors import InspectError
from ..query import source_line
from ..target.cpu import code_in
from ..values.addresses import HASKELL_NAME, did_you_mean

if TYPE_CHECKING:
    from collections.abc import Iterator

    from ..binary.info_tables import InfoTable
    from ..program import Program

_MAX_CHOICES = 8


class BreakSite(NamedTuple):
    address: int
    description: str
    location: str | None


def break_sites(program: Program, location: str) -> list[BreakSite]:
    if place := source_line(location):
        tables = _at_line(program, location, place.line)
    elif location.endswith("_info") and (symbol := program.runtime.images.symbol_named(location)):
        tables = [program.tables.at(symbol.address)]  # as lldb completes it
    else:
        tables = _named(program, location)
    distinct = {table.address: table for table in (_past_jump(program, table) for table in tables)}
    return [_site(program, distinct[address]) for address in sorted(distinct)]


def _site(program: Program, table: InfoTable) -> BreakSite:
    name = program.names.of_table(table)
    title = name.title(table.address)
    if table.type in FRAMES:
        title = f"return to {name.frame_title(table.address)}"
    elif table.type in THUNKS:
        title = thunk_title(table.type, title, name.inferred)
    elif name.symbol and (variant := re.search(r"(?:^|_|zu|\.)(?:\$|zd)([ws])", name.symbol)):
        title += " (worker)" if variant[1] == "w" else " (specialised)"
    address = program.tables.entry_code(table.address)
    # In a shared library only a symbol's own address can wait for the library to be loaded again.
    in_program = program.runtime.images.at(address) is program.runtime.images.all[0]
    return BreakSite(
        code_in(program.memory).past_checks(address) if in_program else address, title, name.location
    )


def _past_jump(program: Program, table: InfoTable) -> InfoTable:
    """An IO action `f` is often a mere jump to `f1`, which its callers use directly."""
    address = code_in(program.memory).jump_at(table.address) if table.type in FUNCTIONS else None
    target = program.tables.find(address) if address else None
    # Any other target is a function in its own right, with callers of its own.
    is_copy = target and target.type in FUNCTIONS and _is_numbered_copy(program, table, target)
    return target if target and is_copy else table


def _is_numbered_copy(program: Program, table: InfoTable, target: InfoTable) -> bool:
    ours, theirs = program.names.of_table(table).qualified, program.names.of_table(target).qualified
    return bool(ours and theirs and re.fullmatch(rf"{re.escape(ours)}\d*", theirs))


def _at_line(program: Program, location: str, line: int) -> list[InfoTable]:
    if not len(program.ipe):
        raise InspectError(
            "this program has no source lines; build it with -finfo-table-map, "
            "or with -g for the debugger's own breakpoints"
        )
    entries = [
        (entry, table)
        for entry in program.ipe.search(location)
        if (table := program.tables.find(entry.info)) and table.type in FUNCTIONS | THUNKS | FRAMES
    ]
    if not entries:
        raise InspectError(f"no code is recorded for {location}; `ghc ipe FILE` lists what there is")
    starting = [(entry, table) for entry, table in entries if entry.lines.start == line]
    narrowest = min(len(entry.lines) for entry, _ in entries)
    chosen = starting or [(entry, table) for entry, table in entries if len(entry.lines) == narrowest]
    # A return point with no span of its own is given its function's, and would stop there a second time.
    entered = {(entry.file, entry.span) for entry, table in chosen if table.type not in FRAMES}
    return [t for entry, t in chosen if t.type not in FRAMES or (entry.file, entry.span) not in entered]


def _named(program: Program, location: str) -> list[InfoTable]:
    qualified = HASKELL_NAME.fullmatch(location)
    module, name = qualified.groups() if qualified else ("", location)
    if len(name) > 2 and name[0] + name[-1] == "()":
        name = name[1:-1]
    by_module: dict[str, list[InfoTable]] = {}
    defining = set()
    for home, info, spelling in _definitions(program, name):
        if (table := program.tables.find(info)) and table.type in FUNCTIONS | THUNKS:
            by_module.setdefault(home, []).append(table)
            if "$s" not in spelling:
                defining.add(home)
    # A library's public module usually re-exports from one of these.
    for home in (module, f"{module}.Internal", f"GHC.Internal.{module.removeprefix('GHC.')}"):
        if home in by_module:
            # A module that uses an overloaded function may hold a specialised copy of it.
            users = by_module.keys() - defining if home in defining else ()
            return [table for owner in (home, *users) for table in by_module[owner]]
    if len(by_module) == 1 and not module:
        return by_module.popitem()[1]
    if by_module:
        choices = ", ".join(f"{home}.{name}" for home in sorted(by_module)[:_MAX_CHOICES])
        problem = f"found no code for {location}" if module else f"{location} is ambiguous"
        raise InspectError(f"{problem}; try {choices}{', ...' if len(by_module) > _MAX_CHOICES else ''}")
    if other := did_you_mean(program, location):
        raise InspectError(f"found no code for {location}; {other}")
    raise InspectError(
        f"found no code for {location}: mark it NOINLINE, and export it or build with -finfo-table-map; "
        "if it is in a shared library, run to `main` first"
    )


def _definitions(program: Program, name: str) -> Iterator[tuple[str, int, str]]:
    """The module, info pointer and compiled name of a binding, and of its workers and specialisations."""
    exact = re.escape(name)
    variant = rf"(?:{exact}|(?:[^$]+_)?(?:\$[ws])+(?:poly_)?{exact})"
    for symbol in program.runtime.images.symbols_containing(f"{zencoding.encode(name)}_"):
        parsed = zencoding.parse_symbol(symbol.name)
        if parsed and parsed.suffix == "info" and re.fullmatch(variant, parsed.name):
            yield parsed.module, symbol.address, parsed.name
        elif (local := zencoding.parse_internal_symbol(symbol.name)) and re.fullmatch(variant, local.name):
            table = program.names.procedures.after_internal_symbol(symbol)
            if table and table.type in TOP_LEVEL:
                yield local.module, table.address, local.name
    for entry in program.ipe.entries(name):
        table = program.tables.find(entry.info)
        # The optimiser may have renamed it, but its span still starts in the first column.
        is_whole = entry.label == name and re.match(r"\d+:1\b|\(\d+,1\)", entry.span)
        if re.fullmatch(rf"{variant}(?:_[a-z][0-9A-Za-z]{{1,8}})?_info", entry.table_name) or (
            is_whole and table and table.type == ClosureType.FUN_STATIC
        ):
            yield entry.module, entry.info, entry.table_name
