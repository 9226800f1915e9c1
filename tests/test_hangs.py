"""Verdicts on programs that hang for known reasons, and on some that are healthy."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ghc_common.diagnose.hangs import explain_hang
from ghc_common.diagnose.hangs.cycles import disjoint_cycles
from ghc_common.diagnose.hangs.wait_graph import WaitGraph
from ghc_common.diagnose.waiting import references
from ghc_inspect import open_core
from tests import crash_cases, hang_cases
from tests.support import DEFAULT_GHC, GHC_VERSIONS, session

# The kind of verdict with and without -threaded, and the threads that it must put first.
SCENARIOS = {
    "locks": ("deadlock", "deadlock", ["first", "second", "third"]),
    "brackets": ("deadlock", "deadlock", ["first", "second"]),
    "callback": ("deadlock", "deadlock", ["outer", "inner"]),
    "patient": ("idle", "idle", []),
    "relock": ("deadlock", "deadlock", ["nested"]),
    "transactions": ("deadlock", "deadlock", ["first", "second"]),
    "lazy-lock": ("deadlock", "deadlock", ["first", "second"]),
    "killers": ("deadlock", "deadlock", ["first", "second"]),
    "knot": ("thunk-loop", "thunk-loop", ["looper"]),
    "forgotten": ("blocked-forever", "blocked-forever", ["main"]),
    "actors": ("mutual-wait", "mutual-wait", ["first", "second"]),
    "server": ("idle", "idle", ["acceptor"]),
    "waits": ("stalled", "stalled", []),
    "spin": ("gc-sync", "non-allocating-loop", ["spinner"]),
    "unsafe-call": ("gc-sync", "unsafe-call", ["caller"]),
    "safe-call": ("busy", "blocking-call", []),
    "busy": ("busy", "busy", []),
}


def opened(core):
    return open_core(str(core.path), str(core.exe), None)


def cases():
    for ghc in GHC_VERSIONS:
        for threaded in (True, False):
            for scenario, (kind, other_kind, _) in SCENARIOS.items():
                quick = ghc == DEFAULT_GHC and (
                    threaded or kind != other_kind or scenario in ("server", "patient")
                )
                yield pytest.param(scenario, ghc, threaded, marks=[] if quick else pytest.mark.slow)


@pytest.mark.parametrize(("scenario", "ghc", "threaded"), list(cases()))
def test_verdict(scenario, ghc, threaded):
    core = hang_cases.core(scenario, ghc, threaded)
    verdict, ids = explain_hang(opened(core)), hang_cases.ids(core.stdout)
    *kinds, names = SCENARIOS[scenario]
    assert verdict.kind == kinds[not threaded]
    assert [thread.id for thread in verdict.threads[: len(names)]] == [ids[name] for name in names]
    assert all(f"hread {ids[name]}" in verdict.summary for name in names)
    if verdict.kind != "deadlock":
        assert "deadlock" not in repr(verdict).lower()


@pytest.mark.parametrize(
    ("scenario", "marks"), [("knot", ["total", "share"]), ("spin", ["spinner"]), ("forgotten", ["main"])]
)
def test_summary_has_the_lines(scenario, marks):
    summary = explain_hang(opened(hang_cases.core(scenario))).summary
    assert all(hang_cases.marked_line(mark) in summary for mark in marks)


@pytest.mark.parametrize(
    ("scenario", "words"),
    [
        ("watchdog", "unless one throws it an exception"),
        ("reentry", "has called back into Haskell"),
        ("computing", "is computing in a foreign call to crunch"),
    ],
)
def test_summary_says_what_sets_a_case_apart(scenario, words):
    assert words in explain_hang(opened(hang_cases.core(scenario))).summary


@pytest.mark.parametrize(
    ("scenario", "kind"), [("spin", "non-allocating-loop"), ("unsafe-call", "unsafe-call")]
)
def test_a_stripped_program_shows_a_capability_that_is_kept(scenario, kind):
    verdict = explain_hang(opened(hang_cases.core(scenario, threaded=False, flags=["-optl-s"])))
    assert (verdict.kind, verdict.summary.split()[0]) == (kind, "Apparently")


def test_signatures_differ_between_hangs():
    verdicts = [explain_hang(opened(hang_cases.core(scenario))) for scenario in SCENARIOS]
    stuck = [(each.kind, *each.signature) for each in verdicts if each.kind not in ("idle", "busy")]
    assert len(set(stuck)) == len(stuck)


@pytest.mark.parametrize("scenario", ["unsafe-call", "safe-call"])
def test_summary_names_the_c_function(scenario):
    assert "call to park" in explain_hang(opened(hang_cases.core(scenario, threaded=False))).summary


def test_triage_explains_a_hang(interface):
    core = crash_cases.core("mvar_deadlock")
    with session(interface, core) as opened:
        verdict, text = opened.json("triage")["verdict"], opened.text("triage")
    assert verdict["kind"] == "deadlock"
    assert all(name in text for name in crash_cases.case("mvar_deadlock")["must_name"])


def test_who_could_fill_an_mvar_is_an_inference():
    core = hang_cases.core("server")
    verdict, ids = explain_hang(opened(core)), hang_cases.ids(core.stdout)
    (logger,) = (text for text in verdict.inferences if f'thread {ids["logger"]} "logger" waits' in text)
    assert logger.count('"worker"') == 3
    assert "acceptor" not in logger
    assert any(text.startswith("A timer is set to wake") and "alarm" in text for text in verdict.inferences)
    assert not any("could" in fact for fact in verdict.facts)


@pytest.mark.parametrize("scenario", ["transactions", "forgotten", "watchdog", "server", "actors", "patient"])
def test_the_search_of_the_whole_heap_agrees_with_the_short_one(scenario, monkeypatch):
    short = WaitGraph(opened(hang_cases.core(scenario))).liveness
    monkeypatch.setattr(references, "_BUDGET", 0)
    whole = WaitGraph(opened(hang_cases.core(scenario))).liveness
    assert whole.settled
    assert (whole.stuck - whole.woken_outside, whole.known) == (
        short.stuck - short.woken_outside,
        short.known,
    )
    assert bool(whole.stuck) == (scenario in ("transactions", "forgotten", "watchdog"))


@given(st.lists(st.lists(st.integers(0, 7), max_size=3), min_size=8, max_size=8))
def test_cycles_are_real_and_disjoint(edges):
    cycles = disjoint_cycles(range(8), edges.__getitem__)
    members = [node for cycle in cycles for node in cycle]
    assert len(members) == len(set(members))
    assert all(b in edges[a] for cycle in cycles for a, b in zip(cycle, [*cycle[1:], cycle[0]]))
    left = set(range(8))
    for _ in range(8):
        left = {node for node in left if left.intersection(edges[node])}
    assert bool(cycles) == bool(left)
