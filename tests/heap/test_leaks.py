"""`heap leaks` on a service in which each of the usual leaks can be turned on."""

import re
from functools import cache

import pytest

from ghc_common.commands.heap.leaks import leaks_json
from tests.binaries import stripped
from tests.support import Live, build, ipe_flags, make_core, session
from tests.support.results import validate

from .zoo import PROGRAMS, line_of, program_of

REQUESTS = 20_000


@cache
def service():
    return build(PROGRAMS / "Service.hs", flags=["-O", "-threaded", *ipe_flags()])


def core(*leaks, requests=REQUESTS):
    return make_core(service(), [requests, *leaks])


def leaks(later, earlier=None):
    report = leaks_json(program_of(later), earlier and program_of(earlier))
    validate("heap leaks", {"schema": 1, **report})
    return report


@pytest.mark.parametrize(
    ("leak", "kind", "count", "words", "line"),
    [
        ("sessions", "container", 20_000, "a Map", '"sessions" ->'),
        ("tokens", "container", 20_000, "a HashMap", "(n * 7919)"),
        ("history", "container", 80_000, "a Seq", '"history" ->'),
        ("audit", "container", 40_000, "a Chan", None),
        ("lines", "container", 20_000, "a list", '"lines" ->'),
        ("recent", "container", 20_000, "Main.Recent", "entry <- Recent"),
        ("copies", "container", 500, "a list", '"copies" ->'),
        ("totals", "thunk_chain", 40_000, "in a chain", '"totals" ->'),
        ("hooks", "closure_chain", 60_000, "in a chain", '"hooks" ->'),
        ("schedule", "list_in_caf", 80_000, "CAF", "schedule = "),
        ("report", "list_in_frame", 80_000, "frame", "let events"),
        ("headers", "slices", 500, "under 1%", '"headers" ->'),
        ("titles", "slices", 500, "under 1%", '"titles" ->'),
        ("keys", "pinned_fragmentation", 1000, "5% full", '"keys" ->'),
        ("heartbeats", "threads", 2000, "not ended", "heartbeat server n ="),
        ("jobs", "finished_threads", 2000, "in a list", '"jobs" ->'),
        ("timers", "timers", 20_000, "pending", None),
        ("callbacks", "stable_pointers", 20_000, "freed", '"callbacks" ->'),
        ("finalizers", "finalizers", 20_000, "waiting", '"finalizers" ->'),
        ("retries", "deep_stack", 80_000, "a deep stack", "retrying finish n ="),
    ],
)
def test_each_leak_is_the_only_suspect(leak, kind, count, words, line):
    (suspect,) = leaks(core(leak, "bounded"))["suspects"]
    assert (suspect["kind"], suspect["count"]) == (kind, pytest.approx(count, rel=0.01))
    assert words in suspect["description"]
    places = [each["location"] for each in (*suspect["sites"], suspect["code"]) if each]
    assert line is None or any(place.startswith(line_of(line, "Service.hs") + ":") for place in places)


def test_a_healthy_heap_has_no_suspects():
    report = leaks(core("bounded", requests=100_000))
    memory = report["memory"]
    assert report["suspects"] == [] and memory["outside_bytes"] < 1e6
    assert min(memory.values()) >= 0 and 2 * memory["total_bytes"] == sum(memory.values())


@pytest.mark.parametrize("interface", ["cli", "gdb-live", "lldb"])
def test_malloc_is_the_headline(interface):
    target = Live(service(), (str(REQUESTS), "malloc")) if interface.endswith("live") else core("malloc")
    with session(interface, target) as opened:
        (suspect,) = opened.json("heap leaks")["suspects"]
        assert (suspect["kind"], suspect["bytes"]) == (
            "outside_heap",
            pytest.approx(2016 * REQUESTS, rel=0.03),
        )
        assert re.search(r"4\d\.\d MB outside the Haskell heap", opened.text("heap census"))


def test_growth_outranks_size():
    earlier, later = (core("prices", "sessions", "totals", requests=n) for n in (REQUESTS // 4, REQUESTS))
    assert [each["count"] for each in leaks(later)["suspects"]] == [100_000, 20_000, 40_000]
    report = leaks(later, earlier)
    assert [each["count"] for each in report["steady"]] == [100_000]
    assert [each["count"] for each in report["suspects"]] == [20_000, 40_000]
    for each in report["suspects"]:
        assert each["growth_bytes"] == pytest.approx(0.75 * each["bytes"], rel=0.15)
    assert leaks(later, later)["suspects"] == []


def test_the_first_lines_say_it_all():
    with session("cli", core("prices", "sessions", "totals")) as opened:
        start = "\n".join(opened.text("heap leaks").splitlines()[:20])
    assert re.search(r"3\. [\d.]+ MB: 40,000 thunks in a chain", start)
    assert (
        re.search(r"Held by +thread \d+ .*, frame #\d+ Main\.", start)
        and "Main.Server (sessions) > IORef >" in start
    )
    assert line_of('"sessions" ->', "Service.hs") in start


def test_what_two_containers_share_is_found_with_both():
    first = leaks(core("indexed"))["suspects"][0]
    assert first["sites"][0]["name"] == "Main.Session"
    names = {
        step["name"].rpartition(".")[0] for path in ("path", "other_path") for step in first[path]["steps"]
    }
    assert {"Data.Map.Internal", "Data.HashMap.Internal"} <= names


def test_a_stripped_program(tmp_path):
    suspects = leaks(stripped(core("prices", "sessions", "totals"), tmp_path))["suspects"]
    assert [each["kind"] for each in suspects] == ["container", "container", "thunk_chain"]
