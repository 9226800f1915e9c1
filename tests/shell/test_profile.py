"""`profile` and `top`, on a program whose two callers share one function three to one."""

import gzip
import itertools
import json
import os
import re
import shutil
import signal
import subprocess
import tarfile

import jsonschema
import pytest

from ghc_common.profile.samples import COLLECTOR, Mode, Owner, Profile, Site
from ghc_common.target import proc
from ghc_inspect.profile import formats
from ghc_inspect.profile.recorder import Recorder
from ghc_inspect.profile.subject import Subject
from tests.support import (
    CLI,
    DEFAULT_GHC,
    GHC_VERSIONS,
    check_output,
    cli,
    environment,
    validate,
)
from tests.support.provision import conda_environment, ensure_program, once

from .profiled import FOREVER, program, working
from .watched import status, ticking, wait_until


def sample(pid, mode, count):
    """Until there are so many samples, however long that takes."""
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGCHLD])
    try:
        with Recorder(pid, Mode(mode), 2000) as recorder:
            for part in range(1, 11):  # Each wait has a deadline.
                wait_until(
                    lambda n=count * part / 10: recorder.profile.samples >= n or not recorder.is_running
                )
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)
    assert recorder.failure is None
    return recorder.profile


def share_of_most(profile):
    totals = {cost.site.function: cost.total for cost in profile.functions()}
    return totals["Main.most"] / (totals["Main.most"] + totals["Main.least"])


SPLITS = [
    ("cpu", "spin", "Main.work;Main.spin"),
    ("cpu", "safe", "Main.work;grind;mix"),
    ("cpu", "unsafe", "Main.work;grind;mix"),
    ("cpu", "deep", "Main.work;Main.deep"),
    ("wall", "sleep", "Main.work;[sleeping]"),
    ("allocation", "churn", "Main.churn"),
    ("allocation", "large", "Main.work;stg_newPinnedByteArrayzh"),
]


@pytest.mark.parametrize(("mode", "work", "path"), SPLITS)
def test_both_callers_lead_to_the_work(mode, work, path):
    with working(work, FOREVER) as process:
        profile = sample(process.pid, mode, 200)
    text = formats.folded(profile, "", [])
    for caller in ("most", "least"):
        assert re.search(rf"(?m)^Main\.main;Main\.{caller};.*{re.escape(path)}", text)
    assert "Main.deep;Main.deep" not in text
    assert profile.lost <= 10


@pytest.mark.slow
@pytest.mark.parametrize(("mode", "work"), [split[:2] for split in SPLITS])
def test_the_split_is_three_to_one(mode, work):
    with working(work, FOREVER) as process:
        profile = sample(process.pid, mode, 10_000)
    assert share_of_most(profile) == pytest.approx(0.75, abs=0.03)
    assert profile.lost < 100


@pytest.mark.slow
@pytest.mark.parametrize("mode", Mode)
@pytest.mark.parametrize(
    ("ghc", "way"),
    [
        *((ghc, ()) for ghc in GHC_VERSIONS),
        (DEFAULT_GHC, ("-dynamic",)),
        (DEFAULT_GHC, ("-threaded", "-optl-s")),
    ],
)
def test_other_compilers_and_ways(ghc, way, mode):
    threads = [2, 1000, "+RTS", "-N2"] if "-threaded" in way else []
    with working("churn", FOREVER, *threads, exe=program(ghc, way)) as process:
        profile = sample(process.pid, mode, 1500)
    assert profile.lost < 15
    assert mode is not Mode.CPU or profile.share_of(COLLECTOR) > 0
    if ghc != "9.0.2":  # which has no provenance
        assert 0.55 < share_of_most(profile) < 0.9


@pytest.mark.slow
def test_threads_that_change_while_they_are_read():
    with working("churn", FOREVER, 2, 20, "+RTS", "-N2", "-A64k") as process:
        profile = sample(process.pid, "wall", 50_000)
    assert profile.lost < 500


def test_a_command_and_its_children_are_followed_and_unchanged(tmp_path):
    script = '"$0" spin 400 && "$1" churn 20000; exit 3'
    # A sample makes a busy thread leave the CPU, which of itself only the runtime's timer does.
    until_sampled = f"""
        for program in "$0" "$1"; do
            "$program" spin {FOREVER} >/dev/null &
            until awk '/^Name/ {{t = /ticker/}} /^voluntary/ && !t {{n += $2}} END {{exit n < 100}}' \\
                /proc/$!/task/*/status; do sleep 0.02; done
            kill $!
        done 2>/dev/null
    """
    programs = program(), shutil.copy(program(), tmp_path / "second")
    options = "--json", "--rate", 1000, "-o", tmp_path / "out.folded"
    result = cli("profile", *options, "--", "sh", "-c", until_sampled + script, *programs)
    *output, last = result.output.splitlines()
    alone = subprocess.run(["sh", "-c", script, *programs], capture_output=True, text=True, check=False)
    assert (result.status, output) == (3, alone.stdout.splitlines())
    validate("profile", json.loads(last))
    lines = (tmp_path / "out.folded").read_text().splitlines()
    assert all(re.fullmatch(r"(prog|second);.* \d+", line) for line in lines)


def test_a_program_that_ends_during_a_sample_holds_up_nothing(monkeypatch):
    def die(subject, thread, raw):
        os.kill(subject.pid, signal.SIGKILL)
        return capture(subject, thread, raw)

    capture = Subject.capture
    monkeypatch.setattr(Subject, "capture", die)
    argv = ["sh", "-c", f'"$0" spin {FOREVER}; exit 3', program()]
    with subprocess.Popen(argv, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as shell:
        shell.stdout.readline()
        with Recorder(shell.pid, Mode.CPU, 100) as recorder:
            wait_until(lambda: shell.poll() == 3)
    assert recorder.failure is None


@pytest.mark.parametrize(
    ("work", "path"),
    [
        ("sort", r";order;qsort;.*libc\.so\.6\+0x\w+ \(under qsort\)"),
        # The runtime copies frames to each new chunk of a stack.
        pytest.param("deep", r"\[scheduler\];mem(cpy|move) ", marks=pytest.mark.slow),
    ],
    ids=["sort", "deep"],
)
def test_libc_code_with_no_symbol_is_named_by_its_caller(work, path):
    def is_seen():
        with recorder.lock:
            return re.search(path, formats.folded(recorder.profile, "", []))

    with (
        working(work, FOREVER, 1, 0, "+RTS", "-kb15k") as process,
        Recorder(process.pid, Mode.CPU, 2000) as recorder,
    ):
        wait_until(is_seen)
    assert not [cost for cost in recorder.profile.functions() if re.fullmatch(r"libc\S*", cost.site.function)]


@pytest.mark.parametrize("mode", Mode)
def test_no_call_is_disturbed(tmp_path, mode):
    with ticking(tmp_path, args=["calls"]) as pid:
        assert cli("profile", "--pid", pid, "--mode", mode, "--rate", 1000, "--duration", 0.3).ok


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_the_program_runs_on_however_sampling_ends(tmp_path, number):
    with working("churn", FOREVER) as process:
        argv = [
            *CLI,
            "profile",
            "--pid",
            str(process.pid),
            "--mode",
            "allocation",
            "-o",
            tmp_path / "out.html",
        ]
        with subprocess.Popen(argv, env=environment(), stdout=subprocess.DEVNULL) as profiler:
            wait_until(lambda: any(status(t, "TracerPid") != "0" for t in proc.threads_of(process.pid)))
            profiler.send_signal(number)
        assert (profiler.returncode, bool((tmp_path / "out.html").read_text())) == (
            (0, True) if number == signal.SIGINT else (-9, False)
        )
        assert sample(process.pid, "allocation", 20).total > 0


def test_top():
    with working("churn", FOREVER, 1, 50) as process:
        report = cli("top", "--pid", process.pid, "--duration", 0.5, "--json").json()
    assert report["threads"]["blocked reading an MVar"] == 50
    assert report["allocation_rate"] > 0
    assert "Main.churn" in [cost["function"] for cost in report["callers"]]


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        ([], "give --pid or a command"),
        (["--rate", "0", "true"], "samples a second"),
        (["-o", "out.svg", "true"], "give --format"),
        (["--duration", "long", "true"], "give a time"),
        (["--pid", "0"], "there is no process 0"),
        (["true"], "no Haskell program ran"),
    ],
)
def test_bad_input(tmp_path, arguments, said):
    result = cli("profile", *arguments, cwd=tmp_path)
    assert (result.status, said in result.error) == (2, True)


@pytest.fixture
def small():
    main, inner = (
        Site("Main.main", "Main.hs:3:1-9", Owner.USER),
        Site("Main.a;\nb", "A.hs:(7,1)-(9,2)", Owner.USER),
    )
    profile = Profile(Mode.CPU)
    profile.add("prog", (main, inner), 0.75)
    profile.add("prog", (main._replace(location="Main.hs:4:1-9"),), 0.25)
    return profile


def test_totals_and_folded_stacks(small):
    assert [(cost.own, cost.total) for cost in small.functions()] == [(0.75, 0.75), (0.25, 1)]
    assert formats.folded(small, "", []) == "Main.main 250000\nMain.main;Main.a:\\nb 750000\n"


def test_memory_is_bounded():
    profile = Profile(Mode.CPU)
    sites = [Site(str(number), None, Owner.USER) for number in range(40)]
    for path in itertools.product(sites, repeat=3):
        profile.add("prog", path, 1)
    assert (profile.total, len(list(profile.stacks())) < 52_000) == (40**3, True)


def test_an_earlier_profile_is_replaced_but_no_other_gzip_file(tmp_path, small):
    path = tmp_path / "out.pb.gz"
    for contents, error in (
        (formats.pprof(small, "", []), "no Haskell program"),
        (gzip.compress(b"\x7fELF"), "another name"),
    ):
        path.write_bytes(contents)
        assert error in cli("profile", "-o", path, "true").error


@pytest.mark.slow
def test_pprof_reads_its_format(tmp_path, small):
    (tmp_path / "out.pb.gz").write_bytes(formats.pprof(small, "title", []))
    go = conda_environment("go", "go-nocgo") / "bin/go"
    listing = check_output([go, "tool", "pprof", "-top", "-lines", tmp_path / "out.pb.gz"])
    assert re.search(r"750ms +75.00% .* A\.hs:7", listing)
    assert re.search(r" 0 +0% .* 750ms .*Main\.main Main\.hs:3", listing)


@pytest.mark.slow
def test_speedscopes_schema_accepts_its_format(small):
    folder = once(
        "speedscope", lambda folder: check_output([ensure_program("npm"), "pack", "speedscope"], cwd=folder)
    )
    with tarfile.open(next(folder.glob("*.tgz"))) as archive:
        schema = json.load(archive.extractfile("package/dist/release/file-format-schema.json"))
    jsonschema.validate(json.loads(formats.speedscope(small, "title", [])), schema)
