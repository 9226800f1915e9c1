"""`ghc-inspect run` on programs that end by an exception. Each one's source says which throw is the first."""

import json
import os
import re
import signal
import subprocess
import sys
from functools import cache

import pytest

from tests.exception_cases import FLAVOURS, FOLDER, executable
from tests.shell.watched import is_gone, status, wait_until
from tests.support import CLI, Live, build, cli, environment, ipe_flags, make_core, running, session, validate

SLOW = pytest.mark.slow
# The kind, the type, and what the stack of the first throw must have.
DEATHS = {
    "head": ("uncaught-exception", "ErrorCall", "originHead"),
    "lookup": ("uncaught-exception", "ErrorCall", "originLookup"),
    "read": ("uncaught-exception", "ErrorCall", "originRead"),
    "file": ("uncaught-exception", "IOException", "originFile"),
    "bracket": ("uncaught-exception", "Refused", "originRefuse"),
    "finally": ("uncaught-exception", "ArithException", "originDivide"),
    "with-file": ("uncaught-exception", "IOException", "originFile"),
    "mismatch": ("uncaught-exception", "ErrorCall", "originHead"),
    "try": ("uncaught-exception", "Refused", "originRefuse"),
    "wrap": ("uncaught-exception", "Refused", "originRefuse"),
    "wrap-later": ("uncaught-exception", "Refused", "originRefuse"),
    "handed-over": ("uncaught-exception", "ErrorCall", "originHead"),
    "same-caf": ("uncaught-exception", "ArithException", "originDivide"),
    "same-value": ("uncaught-exception", "Refused", "originRefuse"),
    "same-constant": ("uncaught-exception", "Refused", "originClosed"),
    "forked-exit": ("thread-died", "ErrorCall", "originHead"),
    "stack 0 +RTS -K4m": ("stack-overflow", "AsyncException", "originDepth"),
    "heap 0 +RTS -M20m": ("heap-overflow", "AsyncException", "originHoard"),
    "loop": ("non-termination", "NonTermination", "originKnot"),
    "deadlock": ("blocked-indefinitely", "BlockedIndefinitelyOnMVar", "originTake"),
    "storm 100000": ("uncaught-exception", "ArithException", "originDivide"),
    "storm-bracket 100000": ("uncaught-exception", "ArithException", "originDivide"),
    "storm-inside 100000": ("uncaught-exception", "ArithException", "originDivide"),
}
PASSED_ON = {
    *("file", "bracket", "finally", "with-file", "mismatch", "try", "wrap", "wrap-later", "handed-over"),
    *("storm-bracket 100000", "storm-inside 100000"),
}
IN_EVERY_RUN = {
    "plain": ("finally", "try", "wrap", "same-caf", "forked-exit", "loop", "deadlock", "storm 100000"),
    "stripped": ("handed-over", "loop"),
}


@cache
def watched(mode, flavour="plain", *options):
    return reports_of(*options, "--", executable(flavour), *mode.split())


def reports_of(*arguments):
    """The result, and its reports."""
    result = cli("run", "--json", "--output", "-", *arguments)
    document = json.loads(result.output.splitlines()[-1])
    validate("triage-groups", document)
    assert "ghc-inspect:" not in result.error
    return result, [group["report"] for group in document["groups"]]


def frames(stack):
    return " ".join(frame["description"] for frame in stack["frames"])


@pytest.mark.parametrize(
    ("mode", "flavour"),
    [
        pytest.param(mode, flavour, marks=() if mode in IN_EVERY_RUN.get(flavour, ()) else SLOW)
        for flavour in FLAVOURS
        for number, mode in enumerate(DEATHS)
        if flavour in ("plain", "9.6") or number % 3 == 2 or mode in ("loop", "deadlock")
    ],
)
def test_the_first_throw_is_reported(mode, flavour):
    _, (report,) = watched(mode, flavour)
    kind, type_name, origin = DEATHS[mode]
    assert (report["verdict"]["kind"], report["throws"][0]["type"]) == (kind, type_name)
    # 9.0 has no provenance, and 9.6 no orig-thunk frame to name a black hole by.
    if flavour != "9.0" and (flavour, mode) != ("9.6", "loop"):
        assert origin in frames(report["stacks"][0])
    assert (len(report["throws"]) > 1) == (mode in PASSED_ON)
    assert not re.search("decoy|secret", json.dumps(report))


def test_the_programs_status_and_output_are_its_own():
    alone = subprocess.run([executable(), "finally"], capture_output=True, text=True, check=False)
    result, _ = watched("finally")
    assert (result.status, result.error) == (alone.returncode, alone.stderr)


@pytest.mark.parametrize(
    "mode", ["exit", *(pytest.param(m, marks=SLOW) for m in ("handled", "timeout", "forked-success"))]
)
def test_what_is_no_failure_gives_no_report(mode):
    assert watched(mode)[1] == []


def test_a_wrapped_exception_shows_both():
    (report,) = watched("wrap")[1]
    assert [(each["type"], each["rethrow"]) for each in report["throws"]] == [
        ("Refused", False),
        ("Startup", False),
    ]
    assert [stack["title"] for stack in report["stacks"]][1:] == ["Where Startup was thrown"]


def test_the_message_and_the_thunks_are_shown_on_request():
    (report,) = watched("thunk", "plain", "--values")[1]
    facts = " ".join(report["facts"])
    assert 'The program printed "secret-7' in facts
    assert re.search(r"call stack starts with error at Main\.hs:70:", facts)
    assert re.search(r"evaluating a thunk made by Main\.prices \(Main\.hs:\d+", facts)


def test_all_the_threads_of_a_deadlock_are_shown_as_they_waited():
    (report,) = watched("deadlock")[1]
    assert "originOther" in frames(report["stacks"][1])
    waits = re.findall(r"waited in takeMVar on MVar (\w+)", " ".join(report["facts"]))
    assert len(set(waits)) == 2


@SLOW
@pytest.mark.parametrize(
    ("mode", "flavour", "options", "kinds"),
    [
        ("forked-crash", "plain", (), ["c-abort", "thread-died"]),
        ("forked-hang", "plain", ("--timeout", "3"), ["thread-died", "idle"]),
        ("bound-exit", "9.6", (), ["thread-died"]),
    ],
)
def test_a_thread_that_died_is_reported_with_a_later_failure(mode, flavour, options, kinds):
    reports = watched(mode, flavour, *options)[1]
    assert [report["verdict"]["kind"] for report in reports] == kinds
    assert '"worker"' in reports[kinds.index("thread-died")]["verdict"]["summary"]


@pytest.mark.parametrize(
    ("wanted", "counts"),
    [("all", {"Refused": 3, "ArithException": 2}), pytest.param("Main.Refused", {"Refused": 3}, marks=SLOW)],
)
def test_handled_throws_are_counted_by_stack(wanted, counts):
    result, reports = watched("handled", "plain", "--throws", wanted)
    assert {report["throws"][0]["type"]: report["times"] for report in reports} == counts
    assert "decoyRefuse" in frames(reports[0]["stacks"][0])
    assert result.status == 0


def with_libraries():
    return build(FOLDER / "Libraries.hs", flags=["-O", "-threaded", *ipe_flags()], libraries=True)


@SLOW
@pytest.mark.parametrize(
    ("mode", "origin"),
    [("wait", "Head"), ("wait-constant", "Closed"), ("link", "Head"), ("map-concurrently", "Closed")],
)
def test_async_passes_on_the_first_throw(mode, origin):
    _, (report,) = reports_of("--", with_libraries(), mode)
    assert f"origin{origin}" in frames(report["stacks"][0])
    assert report["throws"][0]["thread"] != report["throws"][-1]["thread"]
    assert report["crashed"]


@SLOW
@pytest.mark.parametrize("framework", ["hspec", "tasty"])
def test_what_a_test_suite_catches_is_counted(framework):
    result, (report,) = reports_of("--throws", "ErrorCall", "--", with_libraries(), framework)
    assert (result.status, report["times"]) == (1, 2)
    assert "originHead" in frames(report["stacks"][0])


def test_a_running_service_is_watched_and_left_alone(tmp_path):
    with running(Live(executable("stripped"), ("service",), hang=True), tmp_path) as process:
        _, (report,) = reports_of("--throws", "Refused", "--pid", process.pid, "--duration", "0.5")
        wait_until(lambda: status(process.pid, "TracerPid") == "0")
        assert process.poll() is None
    assert report["times"] > 1
    assert "decoyRefuse" in frames(report["stacks"][0])


def test_a_descendant_that_outlives_the_command_can_still_throw(tmp_path):
    pause = f"until [ -e {tmp_path}/go ]; do sleep 0.02; done"
    script = f"{pause} | {executable()} on-input >{tmp_path}/out 2>&1 &"
    waiting = f"until grep -q ready {tmp_path}/out; do sleep 0.02; done 2>/dev/null"
    assert cli("run", "--", "sh", "-c", f"exec >/dev/null 2>&1; {script} {waiting}").ok
    (tmp_path / "go").touch()
    wait_until(lambda: "survived" in (tmp_path / "out").read_text())


@pytest.mark.parametrize("kill", [os.kill, os.killpg])
def test_a_descendant_can_still_throw_after_run_is_killed(kill):
    script = f"exec 3<&0; setsid {executable()} on-input <&3 & echo $$ $! >&2; wait"
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    argv = [*CLI, "run", "--", "sh", "-c", script]
    with subprocess.Popen(argv, env=environment(), text=True, process_group=0, **streams) as process:
        command, descendant = map(int, process.stderr.readline().split())
        assert process.stdout.readline() == "ready\n"
        kill(process.pid, signal.SIGKILL)
        wait_until(lambda: is_gone(command) and status(descendant, "TracerPid") == "0")
        assert process.communicate() == ("survived\n", "")


@SLOW
@pytest.mark.parametrize(
    ("mode", "words"), [("stack", "recursion of Main.originDepth"), ("heap", "Main.Receipt")]
)
def test_running_out_of_memory_names_what_filled_it(mode, words):
    result, (report,) = reports_of("--", "sh", "-c", f"ulimit -v 200000; exec {executable()} {mode}")
    assert (result.status, report["verdict"]["kind"]) == (251, "out-of-memory")
    assert words in report["verdict"]["summary"]


@SLOW
def test_a_call_into_haskell_after_hs_exit():
    sources = {
        "Main.hs": "module Lib where\nforeign export ccall greet :: IO ()\ngreet :: IO ()\ngreet = pure ()\n",
        "host.c": '#include "HsFFI.h"\nvoid greet(void);\n'
        "int main(void) { hs_init(0, 0); hs_exit(); greet(); }\n",
    }
    _, (report,) = reports_of("--", build(sources, flags=["-no-hs-main", "host.c"]))
    assert report["verdict"]["kind"] == "runtime-exit"
    assert re.search("through greet.*not initialised", report["verdict"]["summary"])


@SLOW
def test_a_machine_without_hardware_breakpoints_says_so():
    start = (
        "import sys; from ghc_inspect import cli; from ghc_inspect.live import ptrace; "
        "ptrace.set_user_word = lambda *_: False; cli.main()"
    )
    argv = [sys.executable, "-c", start, "run", "--", executable(), "head"]
    done = subprocess.run(argv, capture_output=True, text=True, env=environment(), check=False)
    assert done.returncode == 1
    assert "could not be seen: this machine gives no hardware breakpoints" in done.stderr


@pytest.mark.parametrize("mode", ["refuse", pytest.param("read", marks=SLOW)])
def test_triage_at_a_throw_agrees_with_run(mode):
    with session("cli", make_core(executable(), [mode], stop_at="stg_raisezh")) as opened:
        assert opened.json("triage")["signature"] == watched(mode)[1][0]["signature"]
