"""A stripped program against the same program with its symbols, which are the oracle."""

import random
import re
from bisect import bisect_right

import pytest

from ghc_common.binary.closure_types import ClosureType
from ghc_common.binary.code_name import Name
from ghc_common.binary.code_tables import CodeTables
from ghc_common.binary.info_tables import InfoTables
from ghc_common.binary.runtime_symbols import RuntimeSymbols
from ghc_common.binary.zencoding import parse_symbol
from ghc_common.discovery.variables import FINDERS
from tests.binaries import crashed, locations, opened, shows_the_crash, stripped
from tests.support import DEFAULT_GHC, build, check_output, ipe_flags, make_core, run_json, session
from tests.support.provision import conda_environment, write_script
from tests.synthetic import Process

BITS = str.maketrans("PN", "01")
PARALLEL = ("-threaded", "-fkeep-cafs", "-with-rtsopts=-N3 -xn -G3")
BUILDS = {
    "9.10.3": (DEFAULT_GHC,),
    "9.6.6": ("9.6.6",),
    "9.0.2": ("9.0.2",),
    "static, three capabilities": (DEFAULT_GHC, "-optl-static", *PARALLEL),
}
SLOW_BUILDS = {
    "8.10.7": ("8.10.7",),
    "8.10.7 threaded": ("8.10.7", *PARALLEL),
    "9.0.2 threaded": ("9.0.2", *PARALLEL),
    "9.6.6 threaded": ("9.6.6", *PARALLEL),
    "9.6.6 profiled": ("9.6.6", "-prof"),
    "debug": (DEFAULT_GHC, "-debug", *PARALLEL),
    "gold": (DEFAULT_GHC, "-optl-fuse-ld=gold"),
}
RUNTIME_FRAMES = {
    "stg_ap_pp",
    "stg_block_putmvar",
    "stg_block_readmvar",
    "stg_block_takemvar",
    "stg_block_throwto",
    "stg_enter",
    "stg_maskAsyncExceptionszh_ret",
    "stg_maskUninterruptiblezh_ret",
    "stg_unmaskAsyncExceptionszh_ret",
}


def ghc_8_10():
    home = conda_environment("ghc-8.10.7", "ghc=8.10.7")
    wrapper = home.parent / "ghc"
    if not wrapper.exists():
        check_output([home / "bin/ghc-pkg", "recache"])
        write_script(wrapper, f'PATH="{home}/bin:$PATH" exec ghc "$@"')
    return wrapper


@pytest.fixture(
    scope="module", params=[*BUILDS, *(pytest.param(name, marks=pytest.mark.slow) for name in SLOW_BUILDS)]
)
def pair(request, tmp_path_factory):
    """A core with its program, and with a stripped copy."""
    ghc, *flags = {**BUILDS, **SLOW_BUILDS}[request.param]
    core = crashed(ghc_8_10() if ghc == "8.10.7" else ghc, *flags)
    return core, stripped(core, tmp_path_factory.mktemp("stripped"))


def stacks(core, interface="cli"):
    threads = run_json(interface, core, "threads -n 0")["threads"]
    return {thread["id"]: thread["stack"] for thread in threads}


def symbols(exe):
    """Name, address and size of each, by nm."""
    rows = (line.split() for line in check_output(["nm", "-S", "--defined-only", exe]).splitlines())
    return [(row[-1], int(row[0], 16), int(row[1], 16) if len(row) == 4 else 0) for row in rows]


def test_structures_are_those_that_the_symbols_name(pair):
    full, bare = (opened(core).runtime for core in pair)
    address = {name: at for name, at, _ in symbols(pair[0].exe)}
    assert bare.generations[0] == bare.memory.word(address["generations"])
    assert bare.generations[-1] == bare.memory.word(address["oldest_gen"])
    assert len(bare.capabilities) == bare.memory.integer(address["n_capabilities"], 4)
    assert bare.capabilities == full.capabilities
    assert (bare.version, bare.way, bare.tables_next_to_code) == (full.version, full.way, True)
    assert bare.build.found_by["generations"] == bare.build.found_by["capabilities"] == "structure"
    for name, find in FINDERS.items():
        if name == "nonmovingHeap" and not bare.layout.has("NonmovingAllocator.block_size"):
            continue
        size = 4 if name == "SPT_size" else bare.word_size
        found, expected = (
            bare.memory.integer(at, size) if at else 0 for at in (find(bare), address.get(name))
        )
        assert found == expected, name


def test_every_thread_has_the_same_frames_and_lines(pair):
    full, bare = map(stacks, pair)
    assert full.keys() == bare.keys()
    named = set()
    for number, stack in bare.items():
        assert stack["complete"]
        assert locations(stack) == locations(full[number])
        for frame, oracle in zip(stack["frames"], full[number]["frames"], strict=True):
            assert frame.get("info") == oracle.get("info")
            if frame["kind"] != "running":
                # Only a symbol shows which binding GHC split `childHandler1` from.
                assert frame["name"] in (None, oracle["name"], f"{oracle['name']}1")
            named.add(frame["name"])
    assert named >= RUNTIME_FRAMES


def test_recovered_names_never_reach_past_the_real_symbols(pair):
    images = opened(pair[1]).runtime.images
    recovered, real = 0, symbols(pair[0].exe)
    starts = sorted(address for _, address, _ in real)
    for name, address, _ in real:
        if re.match(r"_*stg_|rts_|hs_", name) and (symbol := images.symbol_named(name)):
            assert symbol.address == address, name
            assert not symbol.size or address + symbol.size <= starts[bisect_right(starts, address)], name
            recovered += 1
    assert recovered > 60


def test_library_code_is_put_in_its_own_package_or_none(pair):
    full, bare = map(opened, pair)
    placed = 0
    for name, address, size in symbols(pair[0].exe)[::5]:
        if not size or not name.endswith(("_info", "_slow")) or not parse_symbol(name):
            continue
        last = address + size - 1
        if name.endswith("_slow"):
            assert bare.names.table_before(last) is None, name  # and not the function before it
            continue
        assert bare.names.table_before(address).address == address, name
        assert bare.names.table_before(last) in (full.names.table_before(last), None), name
        guess, haskell = bare.names.of_code(last), parse_symbol(name)
        if guess.package and not guess.location:  # A constructor's table may be a copy in its user's module.
            assert guess.package == Name(unit=haskell.unit or "main").package, name
            assert guess.module in (None, haskell.module), name
        placed += bool(guess.place)
    assert placed > 50


@pytest.mark.parametrize("flags", [(), ("-dynamic",)], ids=["many symbols", "few symbols"])
def test_symbols_around_an_address_are_those_that_nm_lists(flags):
    core = crashed(DEFAULT_GHC, *flags)
    image = opened(core).runtime.images.all[0]
    starts = sorted({address for _, address, _ in symbols(core.exe) if image.segment_at(address)})
    for address in random.Random(0).sample(range(starts[0], starts[-1]), 2000) + starts[:-1:7]:
        index = bisect_right(starts, address)
        assert [symbol.address for symbol in image.symbols_around(address)] == starts[index - 1 : index + 1]


def test_caf_is_named_without_orig_thunk_frames(tmp_path):
    source = "import Foreign\nimport System.IO.Unsafe\n{-# NOINLINE table #-}\ntable :: Int\n"
    source += "table = unsafePerformIO (peek nullPtr) + 1\nmain = print table\n"
    core = make_core(build(source, "9.6.6", ["-O", *ipe_flags("9.6.6")]))
    for target in (core, stripped(core, tmp_path)):
        frames = run_json("cli", target, "stack")["frames"]
        assert "evaluating CAF Main.table" in [frame["description"] for frame in frames]


def test_debuggers_show_source_lines_of_a_stripped_program(interface, tmp_path):
    core = crashed()
    bare = stripped(core, tmp_path)
    target = type(core.live)(bare.exe) if "live" in interface else bare
    with session(interface, target) as debugger:
        assert shows_the_crash(debugger.json("stack"))
        runtime = debugger.json("runtime")
    assert (runtime["version"], runtime["symbols"]) == (DEFAULT_GHC, False)
    assert "no strip" in [advice["flag"] for advice in runtime["rebuild"]]


def recovered_names(version, signatures):
    """The names that are given to frames which lie in this order, each as its bitmap or its type."""
    process = Process(version=version)
    tables = [
        process.frame_table(each, 1, 0)
        if isinstance(each, ClosureType)
        else process.frame_table(ClosureType.RET_SMALL, len(each), int("0" + each[::-1].translate(BITS), 2))
        for each in signatures
    ]
    runtime = process.runtime()
    vars(runtime)["exports"] = {}
    reader = InfoTables(runtime)
    symbols = RuntimeSymbols(runtime, reader, CodeTables(runtime, reader))
    vars(symbols)["_enter"] = tables[0] - 32
    found = map(symbols.before, tables)
    return [symbol.name[4:-5] if symbol.address == at else None for symbol, at in zip(found, tables)]


def test_the_order_of_frames_in_9_12():
    """As utils/genapply and rts/Jumps.h have them: vectors and underflow frames are in files of their own."""
    kinds = "v f d l n p pv pp ppv ppp pppv pppp ppppp pppppp".split()
    applies = [kind.strip("v").translate(str.maketrans("fdlnp", "NNNNP")) for kind in kinds]
    assert recovered_names((9, 12, 2), applies) == [f"ap_{kind}" for kind in kinds]
    any_file_then_underflow = ["PP", "P", ClosureType.UNDERFLOW_FRAME]
    assert recovered_names((9, 8, 4), any_file_then_underflow)[1] == "keepAlive_frame"
    assert recovered_names((9, 12, 2), any_file_then_underflow) == [None] * 3
