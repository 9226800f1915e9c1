"""The generated layouts against installed compilers, and the table's format against itself."""

import random
import re
import subprocess
from functools import cache
from pathlib import Path

import pytest

from ghc_common.layouts import TABLE_PATH, Table, Way, known_versions, load_layout, parse_version
from tools.generate_layouts import GenerationError
from tools.generate_layouts.platforms import PLATFORMS, WAYS
from tools.generate_layouts.source import read_tree
from tools.generate_layouts.table import expand, render

from .support.compilers import GHC_VERSIONS, compiler

ABI = "x86_64-linux"
VANILLA = Way(threaded=False, profiled=False, debug=False)
THREADED = VANILLA._replace(threaded=True)


def output_of(*command, stdin=None):
    result = subprocess.run(command, input=stdin, capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stderr
    return result.stdout


@cache
def installed_runtime(ghc):
    """The folders of that compiler's runtime: its headers, and its libraries."""
    libdir = Path(output_of(compiler(ghc), "--print-libdir").strip())
    return next(libdir.rglob("DerivedConstants.h")).parent, next(libdir.rglob("libHSrts*.a")).parent


def derived_constant_pairs(header, layout):
    """(GHC's figure, ours) for all that both DerivedConstants.h and the layout describe."""
    derived = {name: int(value) for name, value in re.findall(r"^#define (\w+) (\d+)$", header, re.MULTILINE)}
    ours = {f"SIZEOF_{struct}": size for struct, size in layout.sizes.items()}
    ours |= {f"SIZEOF_{s}_NoHdr": size - layout.sizes["StgHeader"] for s, size in layout.sizes.items()}
    for name, (offset, _) in layout.fields.items():
        is_closure = layout.has(name.split(".")[0] + ".header") and not name.startswith("StgThunkHeader")
        ours["OFFSET_" + name.replace(".", "_")] = offset - is_closure * layout.sizes["StgHeader"]
    ours |= layout.constants
    return {name: (derived[name], ours[name]) for name in derived.keys() & ours.keys()}


def symbol_size_pairs(archive, layout):
    """(the linker's size, ours) for the runtime's static structs."""
    listing = output_of("nm", "--print-size", "--defined-only", archive)
    found = {
        name: int(size, 16) for size, name in re.findall(r"^\w+ (\w+) [BbCDd] (\w+)$", listing, re.MULTILINE)
    }
    sizes = layout.sizes
    ours = {
        "MainCapability": sizes["Capability"],
        "RtsFlags": sizes["RTS_FLAGS"],
        "nonmovingHeap": sizes["NonmovingHeap"],
        "CC_MAIN": sizes["CostCentre"],
        "CCS_MAIN": sizes["CostCentreStack"],
        "the_gc_thread": sizes["gc_thread"] + 64 * sizes["gen_workspace"],  # see rts/sm/GC.c
    }
    return {name: (found[name], ours[name]) for name in found.keys() & ours.keys()}


def disagreements(pairs):
    return {name: pair for name, pair in pairs.items() if pair[0] != pair[1]}


def way_of(archive):
    tags = archive.stem.split("_")
    return Way("thr" in tags, "p" in tags, "debug" in tags)


@pytest.mark.parametrize("ghc", GHC_VERSIONS)
def test_agrees_with_the_compilers_derived_constants(ghc):
    header = (installed_runtime(ghc)[0] / "DerivedConstants.h").read_text()
    pairs = derived_constant_pairs(header, load_layout(parse_version(ghc), ABI, THREADED))
    assert {"OFFSET_Capability_sparks", "OFFSET_StgTSO_why_blocked", "SIZEOF_generation"} <= pairs.keys()
    assert len(pairs) > 150
    assert disagreements(pairs) == {}


@pytest.mark.parametrize("ghc", GHC_VERSIONS)
def test_agrees_with_symbol_sizes_in_every_built_runtime(ghc):
    archives = sorted(installed_runtime(ghc)[1].glob("libHSrts*.a"))
    assert set(map(way_of, archives)) == set(WAYS)
    for archive in archives:
        pairs = symbol_size_pairs(archive, load_layout(parse_version(ghc), ABI, way_of(archive)))
        assert {"MainCapability", "RtsFlags", "nonmovingHeap"} <= pairs.keys()
        assert disagreements(pairs) == {}, archive.name


@pytest.mark.parametrize("ghc", GHC_VERSIONS)
@pytest.mark.parametrize("way", [VANILLA, Way(True, True, True)], ids=lambda way: way.name)
def test_agrees_with_gcc_on_the_installed_headers(ghc, way):
    layout = load_layout(parse_version(ghc), ABI, way)
    public = re.compile(r"(Stg\w+|Message\w*|TRecEntry|bdescr|generation|nursery|CostCentre\w*|RTS_FLAGS)\.")
    claims = []
    for name, (offset, size) in layout.fields.items():
        if public.match(name):
            struct, field = name.split(".", 1)
            claims.append(f"offsetof({struct}, {field}) == {offset}")
            claims.append(f"sizeof({struct}) == {layout.sizes[struct]}")
            if size:
                claims.append(f"sizeof((({struct} *)0)->{field}) == {size}")
    assert len(claims) > 1000
    source = '#include "Rts.h"\n' + "".join(f'_Static_assert({claim}, "{claim}");\n' for claim in claims)
    macros = [f"-D{name}" for name, on in zip(("THREADED_RTS", "PROFILING", "DEBUG"), way) if on]
    output_of("gcc", "-fsyntax-only", f"-I{installed_runtime(ghc)[0]}", *macros, "-xc", "-", stdin=source)


@pytest.mark.parametrize(
    ("name", "changes"),
    [
        ("StgCatchFrame.exceptions_blocked", [(8, 10, 1), (9, 6, 4)]),
        ("Capability.current_segments", [(9, 2, 6), (9, 4, 1), (9, 4, 5), (9, 6, 1), (9, 6, 2)]),
        ("BlockedOnIOCompletion", [(9, 0, 1), (9, 2, 2)]),
        ("StgTSO.label", [(9, 6, 1)]),
        ("ANN_FRAME", [(9, 14, 0)]),
    ],
)
def test_names_come_and_go_in_patch_releases(name, changes):
    versions = known_versions()
    present = [load_layout(version, ABI, VANILLA).has(name) for version in versions]
    assert [v for v, now, before in zip(versions, present, [False, *present]) if now != before] == changes


@pytest.mark.parametrize("abi", PLATFORMS)
def test_fields_lie_inside_their_structs(abi):
    chance = random.Random(abi)
    for version in known_versions():
        layout = load_layout(version, abi, chance.choice(WAYS))
        assert layout.fields["StgHeader.info"] == (0, PLATFORMS[abi].word_size)
        assert layout.sizes["bdescr"] == layout.constants["BDESCR_SIZE"]
        assert all(
            at + size <= layout.sizes[name.split(".")[0]] for name, (at, size) in layout.fields.items()
        )


@pytest.mark.parametrize(
    ("version", "abi", "cause"), [((9, 10, 99), ABI, "GHC 9.10.99"), ((9, 10, 3), "vax-vms", "vax-vms")]
)
def test_an_unknown_runtime_is_refused(version, abi, cause):
    with pytest.raises(LookupError, match=cause):
        load_layout(version, abi, VANILLA)


def test_any_history_survives_the_table_format():
    chance = random.Random(1)
    lines = [f"S.f{field} {offset} 8" for field in range(3) for offset in (0, 8)] + ["S size 16", "C = -1"]
    releases = {
        version: {(abi, way): frozenset(chance.sample(lines, 7)) for abi in PLATFORMS for way in WAYS}
        for version in [(9, 2, 1), (9, 2, 10), (9, 10, 1), (9, 4, 1), (10, 0, 1)]
    }
    table = Table(render(releases, dict.fromkeys(releases, "a b")))
    assert {version: expand(table, version) for version in table.origins} == releases


def test_the_table_names_the_generators_abis():
    assert Table(Path(TABLE_PATH).read_text()).abis == list(PLATFORMS)


def test_a_folder_that_is_not_ghc_is_refused(tmp_path):
    with pytest.raises(GenerationError, match="is not GHC's source"):
        read_tree(tmp_path)
