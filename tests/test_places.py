"""The commands that triage rests on, against what the programs themselves say."""

import re
from pathlib import Path

import pytest

from ghc_common.rts.blocks import Blocks
from ghc_inspect import open_core
from tests import crash_cases
from tests.support import DEFAULT_GHC, GHC_VERSIONS, build, check_output, make_core, session

PROGRAM = Path(__file__).parent / "programs" / "places"
FLAGS = ("pinned", "large", "compact", "nonmoving")
OBJECTS = ("old", "young", "pinned", "large", "huge", "compact")
VERSIONS = [pytest.param(v, marks=() if v == DEFAULT_GHC else pytest.mark.slow) for v in GHC_VERSIONS]


def stopped(ghc, *options):
    core = make_core(build(PROGRAM, ghc, ["-O", "describe.c"]), ["+RTS", *options])
    return core, {name: rest for name, *rest in map(str.split, core.stdout.splitlines())}


@pytest.mark.parametrize("ghc", VERSIONS)
@pytest.mark.parametrize("collector", ["--copying-gc", "--nonmoving-gc"])
def test_blocks_agree_with_the_runtime(ghc, collector):
    core, said = stopped(ghc, collector)
    with session("gdb", core) as opened:
        for name in OBJECTS:
            address, descriptor, start, blocks, generation, *flags = said[name]
            block = opened.json(f"block {address}")
            if name == "old" and collector == "--nonmoving-gc":
                # Bdescr() stops at the object's own block, and a segment is a group of eight.
                assert (block["blocks"], block["generation"]) == (8, 1)
                assert "nonmoving" in block["flags"]
                assert 56 <= block["slot_bytes"] <= 64
            else:
                assert (block["descriptor"], block["start"]) == (descriptor, start), name
                assert (block["blocks"], block["generation"]) == (int(blocks), int(generation)), name
                assert [str(int(flag in block["flags"])) for flag in FLAGS] == flags, name
                assert opened.json(f"block {descriptor}") == block
            place = opened.json(f"where {address}")
            assert (place["kind"], place["closure"]) == ("heap-object", address), name
        first, count = said["nursery"]
        chain = opened.json(f"block-chain {first} --limit 3")
        assert (chain["group_count"], len(chain["groups"]), chain["problem"]) == (int(count), 3, None)


def test_where(core_interface):
    core, said = stopped(DEFAULT_GHC, "--copying-gc")
    with session(core_interface, core) as opened:
        for kind in ("c-stack", "malloc", "c-code", "static-data"):
            assert opened.json(f"where {said[kind][0]}")["kind"] == kind
        # The later megablocks of a huge object have no descriptors.
        inside = opened.text(f"where {int(said['huge'][0], 16) + 3_000_000}")
        assert "3,000,000 bytes into a byte array of 3,500,000 bytes" in inside
        assert opened.json("where Main.main")["kind"] == "static-closure"
        assert "in no block of the Haskell heap" in opened.run("block 16").error
        assert "-prof" in opened.run("ccs").error


def test_heap_bounds_come_from_the_target():
    core, said = stopped(DEFAULT_GHC, "-xb0x7000000000")
    blocks = open_core(str(core.path), str(core.exe)).shared(Blocks)
    assert blocks.reserved.start == 0x7000000000
    assert hex(blocks.at(int(said["large"][0], 16)).descriptor) == said["large"][1]


def test_cost_centres():
    with session("gdb", crash_cases.core("retainer_profile")) as opened:
        current = opened.json("ccs")
        labels = [centre["label"] for centre in current["cost_centres"]]
        assert (labels[0], labels[-2:]) == ("census", ["main", "MAIN"])
        assert opened.json(f"ccs {current['address']}")["cost_centres"] == current["cost_centres"]
        parcel = re.search(r"Main\.Parcel at (0x\w+)", opened.text("triage"))[1]
        assert "Main.main " in opened.text(f"ccs {parcel}")
        assert "neither a closure nor" in opened.run("ccs 8").error


def test_the_runtime_linker(core_interface):
    core = crash_cases.core("linked_haskell")
    closure = hex(int(core.stderr, 16))  # from the linker's own lookupSymbol
    listing = check_output(["nm", "-S", core.exe.with_name("Plugin.o")])
    size = int(re.search(r"\w+ (\w+) T Plugin_probe_info", listing)[1], 16)
    with session(core_interface, core) as opened:
        (loaded,) = opened.json("mappings")["objects"]
        assert loaded["path"].endswith("Plugin.o")
        assert any(int(s["start"], 16) <= int(closure, 16) < int(s["end"], 16) for s in loaded["sections"])
        (start,) = opened.json("symbol Plugin_start_closure")["symbols"]
        assert (start["address"], start["runtime_linked"]) == (closure, True)
        symbols = {symbol["name"]: symbol for symbol in opened.json("symbol Plugin.probe")["symbols"]}
        assert symbols["Plugin_probe_info"]["size"] == size
        inside = opened.json(f"address {symbols['Plugin_probe_info']['address']}+2")
        assert (inside["symbol"]["haskell"], inside["offset"]) == ("Plugin.probe", 2)
        assert "Plugin.start" in opened.text(f"where {closure}")
        assert not opened.run("symbol no_such_thing").ok
