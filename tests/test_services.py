"""Services on warp, async, stm, resource-pool, process and conduit, each healthy and wedged."""

import json
import re
import zlib
from contextlib import contextmanager
from pathlib import Path

import pytest

from ghc_common.diagnose.hangs import transactions
from ghc_common.target.observations import Transaction, from_note
from ghc_inspect.live.backend import RunningProcess
from ghc_inspect.live.watching import watched
from tests import service_cases
from tests.support import Core, cli, make_core, run_json, running, session, validate

HEALTHY = ("idle", "busy")
# The kind of verdict on the wedged form, and what its first line must say. The program fixes each count.
PAIRS = {
    "pool": (
        "deadlock",
        r"36 threads in Main\.transfer .* a Pool with 0 of 4 free.* all 4 holders .*Main\.audit",
    ),
    "queue": (
        "stalled",
        r"\d+ threads in Main\.enqueue .* full TBQueue \(8 of 8\); no thread .* Async \d+ .*IOE",
    ),
    "lock": (
        "stalled",
        r'300 threads in Main\.signRequest .* "refresher" holds in Main\.refreshToken .* fd \d+',
    ),
    "cancel": (
        "stalled",
        r'\(main\) .*cancel.* "worker" in Main\.drain .* uninterruptibleMask.* empty TQueue',
    ),
    "child": ("deadlock", r"exit of child process \d+ \(seq\), which is blocked writing to a full pipe"),
    "mutex": ("deadlock", r"lock_store .* the C mutex at \w+, which it has itself taken"),
    "database": ("stalled", r"36 threads .* a Pool with 0 of 4 free, of whose 4 holders .* input on fd \d+"),
    "backlog": (
        "stalled",
        r'\d+ threads in Main\.enqueue .* \(8 of 8\), whose reader is thread \d+ "shipper"',
    ),
    "retry": ("stalled", r'300 threads in Main\.signRequest .* "refresher" holds in Main\.refreshToken'),
    "bare": ("stalled", r"20 threads in Main\.bump .* a lock that no handler will put back"),
    "actor": (
        "stalled",
        r"\d+ threads in Main\.ask .* Async \d+ has died of an exception \((Overflow|ArithException)\)",
    ),
    "record": ("stalled", r'19 threads in Main\.withSession .* the TMVar that .* "user" holds .* empty Chan'),
    "qsem": ("deadlock", r"300 threads .* a QSem with 0 free.* all 2 holders"),
    "qsemn": ("deadlock", r"300 threads .* a QSemN with 0 free.* all 2 holders"),
    "tsem": ("deadlock", r"300 threads .* a TSem with 0 free.* all 2 holders"),
    "conduit": ("stalled", r"a full pipe .* read by process \d+ \(cat\), which is blocked writing"),
    "input": ("deadlock", r"\(sort\), which waits for input on a pipe that this process keeps open"),
    "handle": ("stalled", r"in Main\.logLine .* the lock of the Handle for fd (\d+) .* write to fd \1\b"),
    "mutexes": ("deadlock", r'"caller" and .* "caller" are deadlocked.* lock_both .* the C mutex'),
    "fork": ("stalled", r"child process \d+ \(prog\), which is stuck itself: .*Main\.signRequest"),
    "finalizer": ("stalled", r"[Aa] finalizer.* Main\.finalizerService .* a full MVar"),
    "shutdown": ("stalled", r"flush of stdout .* the Handle for fd 1 .* write to fd 1\b"),
    "exit": ("shutdown", r"in close_store, waiting for the C mutex"),
    "livelock": ("stm-livelock", r'"auditor" .* in Main\.totalUp'),
    "heap": ("gc-thrashing", r"of its time in the collector"),
    "unsafe": ("unsafe-call", r"unsafe foreign call to hash_password"),
}
QUICK = ("pool", "queue", "lock", "child")
# What a core without the note cannot show.
NEED_A_PROCESS = ("child", "input", "conduit", "fork", "retry", "livelock", "heap", "unsafe")


def each(names):
    return [pytest.param(name, marks=[] if name in QUICK else pytest.mark.slow) for name in names]


def triage(*target):
    result = cli("triage", "--json", "--debugger", "none", *target)
    assert result.ok, result.error
    report = json.loads(result.output)
    validate("triage", report)
    return report


@contextmanager
def service(folder, *arguments):
    with running(service_cases.live(*arguments), folder) as process:
        yield process.pid


def plain_core(*arguments, flags=()):
    live = service_cases.live(*arguments, flags=flags)
    return make_core(live.exe, live.args, env=live.env, hang=True)


def check_wedged(name, verdict):
    kind, pattern = PAIRS[name]
    assert verdict["kind"] == kind, verdict
    assert re.search(pattern, verdict["summary"]), verdict


@pytest.mark.parametrize("name", each(PAIRS))
def test_a_process_is_told_from_its_healthy_twin(name, tmp_path):
    with service(tmp_path, name, "healthy") as pid:
        healthy = triage("--pid", pid)["verdict"]
    assert healthy["kind"] in HEALTHY, healthy
    with service(tmp_path, name, "wedged") as pid:
        wedged = triage("--pid", pid)
    check_wedged(name, wedged["verdict"])
    assert not re.search(r"hunter2|127\.0\.0\.1", json.dumps(wedged))


def test_restarts_are_counted_by_a_watcher_that_seldom_gets_to_look(tmp_path, monkeypatch):
    monkeypatch.setattr(transactions, "_POLL", 0.03)
    with service(tmp_path, "livelock", "wedged") as pid:
        states = max(watched(RunningProcess(pid)).history.running.values(), key=len)
    assert Transaction.NONE not in states
    assert states.count(Transaction.INVALID) >= len(states) / 3


@pytest.mark.slow
@pytest.mark.parametrize("threads", [1, 2])
def test_long_transactions_that_commit_are_no_livelock(threads, tmp_path):
    with service(tmp_path, "counter", "healthy", threads) as pid:
        assert triage("--pid", pid)["verdict"]["kind"] == "busy"


@pytest.mark.slow
def test_a_busy_program_that_is_caught_asleep_is_explained(tmp_path):
    with service(tmp_path, "naps", "healthy") as pid:
        looks = (triage("--pid", pid) for _ in range(50))
        busy = (look["facts"] for look in looks if look["verdict"]["kind"] == "busy")
        facts = next(facts for facts in busy if facts[-1] == "Threads: 1 sleeping.")
    assert re.fullmatch(r"Thread \d+ \(main\) in Main\.napService .* it works between sleeps\.", facts[0])


@pytest.mark.slow
def test_a_plain_core_is_enough_for_most_and_each_cause_has_its_own_signature():
    names = [name for name in PAIRS if name not in NEED_A_PROCESS]
    reports = {name: triage("--core", plain_core(name, "wedged").path) for name in names}
    for name, report in reports.items():
        check_wedged(name, report["verdict"])
    assert len({report["signature"] for report in reports.values()}) == len(names)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["database", "backlog", "lock"])
def test_one_stop_of_a_loaded_service_raises_no_alarm(name):
    report = triage("--core", plain_core(name, "healthy").path)
    assert report["verdict"]["kind"] == "busy"
    assert "look again" in report["next_steps"][0].lower()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "words"), [("pool", "a Pool with 0 of 4 free"), ("queue", "TBQueue (8 of 8)")]
)
def test_libraries_are_recognised_without_symbols(name, words):
    verdict = triage("--core", plain_core(name, "wedged", flags=["-optl-s"]).path)["verdict"]
    assert (verdict["kind"], words in verdict["summary"]) == (PAIRS[name][0], True)


def test_idle_threads_are_named_in_their_libraries_terms(tmp_path):
    with service(tmp_path, "idle", "healthy") as pid:
        assert triage("--pid", pid)["verdict"]["kind"] == "idle"
        report = json.loads(cli("threads", "--json", "--pid", pid).output)
    validate("threads", report)
    waits = {}
    for thread in report["threads"]:
        waits.setdefault(thread["label"], []).append((thread["id"], thread["wait"]))
    for label in ("chan", "tqueue", "tbqueue", "tchan"):
        assert [wait["resource"]["kind"] for _, wait in waits[label]] == [f"empty_{label}"] * 3
    assert not any("resource" in wait for label in ("mailbox", "tmvar") for _, wait in waits[label])
    ((scheduler, sleep),), ((_, waiter),) = waits["scheduler"], waits["waiter"]
    assert 0 < sleep["seconds_left"] < 600
    assert waiter["description"].startswith(f"for Async {scheduler},")
    assert len(waits["racer"][0][1]["resource"]["threads"]) == 2


def test_a_snapshot_keeps_what_a_core_lacks(tmp_path):
    with service(tmp_path, "child", "wedged") as pid:
        assert cli("snapshot", "--pid", pid, "-o", tmp_path / "core").ok
    core = Core(tmp_path / "core", service_cases.live("child", "wedged").exe)
    for interface in ("cli", "gdb", "lldb"):
        check_wedged("child", run_json(interface, core, "triage")["verdict"])


@pytest.mark.slow
def test_a_core_without_the_note_says_what_it_lacks():
    report = triage("--core", plain_core("child", "wedged").path)
    assert "exit of child process" in report["verdict"]["summary"]
    assert any("snapshot" in step for step in report["next_steps"])


@pytest.mark.slow
@pytest.mark.parametrize("interface", ["gdb-live", "lldb-live"])
def test_a_debugger_sees_the_child_of_a_live_process(interface):
    with session(interface, service_cases.live("child", "wedged")) as opened:
        check_wedged("child", opened.json("triage")["verdict"])


@pytest.mark.slow
def test_run_watches_before_its_time_runs_out(tmp_path):
    live, report = service_cases.live("retry", "wedged"), tmp_path / "report"
    cli("run", "--timeout", 5, "--output", report, "--", live.exe, *live.args)
    assert re.search(PAIRS["retry"][1], report.read_text())
    assert "that it was watched, 300 of those threads did not run" in report.read_text()


def test_watching_wakes_no_thread(tmp_path):
    """The kernel counts each time that a thread goes back to sleep."""

    def switches(pid):
        paths = sorted(Path(f"/proc/{pid}/task").glob("*/status"))
        return [re.findall(r"ctxt_switches:\s+(\d+)", path.read_text()) for path in paths]

    with service(tmp_path, "handle", "wedged") as pid:
        before = switches(pid)
        seen = watched(RunningProcess(pid))
        assert switches(pid) == before
    (full,) = (file for file in seen.processes[pid].descriptors.values() if file.writes and file.unread)
    assert full.capacity - 10_000 < full.unread <= full.capacity
    note = seen.to_note()
    assert from_note(note) == seen
    later = zlib.compress(b"[2, {}]")
    assert [from_note(each) for each in (note[:-40], note[:40] + bytes(9) + note[49:], later, b"")] == [
        None
    ] * 4


@pytest.mark.slow
@pytest.mark.parametrize(("form", "kind"), [("wedged", "blocked-forever"), ("healthy", "idle")])
def test_a_variable_is_found_behind_a_million_closures(form, kind):
    assert triage("--core", plain_core("large", form, 400_000).path)["verdict"]["kind"] == kind
