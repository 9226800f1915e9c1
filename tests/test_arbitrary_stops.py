"""Wherever a healthy program stops, every thread's stack is walked to its end, with no invented frame."""

import json

import pytest

from tests.support import REPO, Live, build, gdb_script, ipe_flags

SAMPLER = (REPO / "tests/sampler.py").read_text()
SMALL_AREAS = ("+RTS", "-A64k", "-kc4k", "-kb256")


def sample(ghc, flags, mode, runtime_options, method, stops, seed=1):
    provenance = [flag for flag in ipe_flags(ghc) if "-prof" not in flags or flag != "-forig-thunk-info"]
    exe = build(REPO / "tests/programs/sampled", ghc, ["-O", *provenance, "work.c", "-optc-O0", *flags])
    live = Live(exe, (mode, *SMALL_AREAS, *runtime_options), stop_at="GarbageCollect")
    script = f"{SAMPLER}\nimport json\nprint(json.dumps(sample({method}, {stops}, {seed})))"
    outcome = json.loads(gdb_script(live, script).splitlines()[-1])
    assert not outcome["faults"], f"{len(outcome['faults'])} faults:\n" + "\n".join(outcome["faults"][:6])
    assert outcome["seen"]["stacks"] >= stops
    return outcome["seen"]


@pytest.mark.parametrize("mode", ["pure", "shared", "foreign"])
def test_stops_around_the_runtime(mode):
    seen = sample("9.10.3", [], mode, ["-V0"], "by_instructions", 120)
    assert seen.keys() >= {"in Haskell", "in C"}


def test_stops_while_a_callback_gets_its_thread():
    assert sample("9.10.3", [], "foreign", ["-V0"], "through_thread_creation", 1)["stops"] > 10


@pytest.mark.slow
@pytest.mark.parametrize("mode", ["pure", "shared", "foreign"])
@pytest.mark.parametrize("way", ["", "-threaded", "-prof", "-debug"])
def test_stops_by_the_clock(ghc, way, mode):
    seen = sample(ghc, way.split(), mode, ["-N2", "-A1m"] if way == "-threaded" else [], "by_clock", 100)
    assert seen.keys() & {"in Haskell", "in C"}
