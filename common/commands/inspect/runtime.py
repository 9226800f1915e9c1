"""`ghc runtime`"""

from __future__ import annotations

from typing import TYPE_CHECKING

from ...datatypes.interface_files import InterfaceFiles
from ...errors import InspectError
from ...layouts import format_version
from ...render.text import indented, properties
from ...stacks.frame_names import may_have_orig_thunk_frames

if TYPE_CHECKING:
    from argparse import Namespace
    from collections.abc import Iterator

    from ...loaded import Binary
    from ...program import Program
    from ...render.text import Line, Report
    from ..session import Session


# Looked for only so that the report can say whether, and how, they are found.
_GLOBALS = ("stable_ptr_table", "mblock_address_space", "objects")


def run(session: Session, options: Namespace) -> Report:
    program = session.program
    runtime, caveats = program.runtime, []
    generations = capabilities = None
    try:
        generations, capabilities = len(runtime.generations), len(runtime.capabilities)
        for name in _GLOBALS:
            runtime.variable(name)
    except InspectError as error:
        caveats.append(str(error))
    return {
        "version": format_version(runtime.version),
        "layout_version": format_version(runtime.build.layout_version),
        "way": runtime.way.name,
        **runtime.way._asdict(),
        "platform": runtime.build.abi,
        "word_size": runtime.word_size,
        "byte_order": runtime.machine.byte_order,
        "tables_next_to_code": runtime.tables_next_to_code,
        "runtime_file": runtime.image.path,
        "symbols": runtime.has_symbols,
        "symbol_file": runtime.image.symbol_file,
        "capabilities": capabilities,
        "generations": generations,
        "ipe_entries": len(program.ipe),
        "interfaces": _interfaces_json(program.binary),
        "rebuild": list(_rebuild_advice(program)),
        "found_by": dict(runtime.build.found_by),
        "caveats": caveats,
    }


def _interfaces_json(binary: Binary) -> Report:
    """Whether the interface file of `Main`, which stands for the program's others, can be used."""
    files, used = binary.shared(InterfaceFiles), None
    found = next(files.candidates("Main", "main"), None)
    if found is None:
        advice = f"none; --interfaces DIR, and GHC {files.release} on PATH, would reveal records' fields"
    elif files.compiler is None:
        advice = f"{found.path} would reveal records' fields; put GHC {files.release} on PATH, or give --ghc"
    else:
        from ...datatypes.catalogue import DataTypes

        types = binary.shared(DataTypes)
        used = types.module("Main", "main").interface
        advice = f"{types.problems.get('Main')}; see --interfaces and --ghc"
    return {"file": used, "compiler": files.compiler, "advice": None if used else advice}


def _rebuild_advice(program: Program) -> Iterator[Report]:
    runtime = program.runtime

    def advice(flag: str, since: tuple[int, int], adds: str) -> Report:
        needs = "" if runtime.version[:2] >= since else f" (needs GHC {since[0]}.{since[1]})"
        return {"flag": flag, "adds": adds + needs}

    if not len(program.ipe):
        adds = "source lines and types for frames and thunks; records' fields"
        yield advice("-finfo-table-map", (9, 2), adds)
    constructors = (
        each for each in program.ipe.entries("_con_info") if each.table_name.endswith("_con_info")
    )
    if not any(each.location for each in constructors):
        yield advice("-fdistinct-constructor-tables", (9, 2), "the line that allocated each constructor")
    if may_have_orig_thunk_frames(runtime) and not _uses_orig_thunk_frames(program):
        adds = "which thunk each update frame is evaluating, if not in use"
        yield advice("-forig-thunk-info", (9, 10), adds)
    if not runtime.has_symbols:
        yield {"flag": "no strip", "adds": "names for library code; a separate debug file does as well"}


def _uses_orig_thunk_frames(program: Program) -> bool:
    try:
        program.backtrace()
    except InspectError:
        return False
    return program.walker.met_orig_thunk_frame


def _symbols_text(report: Report) -> str:
    if not report["symbols"]:
        return "stripped"
    return "present" if report["symbol_file"] == report["runtime_file"] else f"in {report['symbol_file']}"


def text(report: Report, options: Namespace) -> Iterator[Line]:
    way = ", ".join(name for name in ("threaded", "profiled", "debug") if report[name]) or "vanilla"
    tables = "" if report["tables_next_to_code"] else ", tables not next to code"
    yield [(f"GHC {report['version']}", "heading"), f", {way}, {report['platform']}{tables}"]
    rows = [
        ("runtime in", report["runtime_file"]),
        ("symbols", _symbols_text(report)),
        ("capabilities", str(report["capabilities"] or "")),
        ("generations", str(report["generations"] or "")),
        ("provenance", f"{report['ipe_entries']:,} entries" if report["ipe_entries"] else "none"),
        ("interface files", report["interfaces"]["file"] or [(report["interfaces"]["advice"], "advice")]),
    ]
    yield from indented(properties(rows))
    yield [("Found by", "heading")]
    yield from indented(properties(report["found_by"].items()))
    if report["rebuild"]:
        yield [("A rebuild would add", "heading")]
        yield from indented(properties((advice["flag"], advice["adds"]) for advice in report["rebuild"]))
