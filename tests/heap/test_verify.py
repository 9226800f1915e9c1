"""Damage is found, with its holder; a healthy program stopped anywhere raises no alarm."""

import json
import os
import shutil
from pathlib import Path

import pytest

from ghc_common.heap.census import census
from ghc_common.heap.verify import count_skipped, verify
from tests.support import DEFAULT_GHC, GHC_VERSIONS, Core, Live, compiler, session
from tests.support.provision import ensure_program
from tests.support.targets import running

from .zoo import program_of, zoo, zoo_core


@pytest.mark.parametrize(
    ("damage", "kind", "holder", "field", "words"),
    [
        ("header", "invalid_header", "Main.Holder", "field 1", "0x4141414141414140"),
        ("tag", "wrong_tag", "Main.Holder", "field 1", "tag 2, which does not fit its Main.First"),
        ("wild", "dangling", "Main.Holder", "field 1", "outside the heap"),
        ("stale", "dangling", "Main.Holder", "field 1", "nursery"),
        ("unrecorded", "unrecorded", "Main.Holder", "field 1", "on no mutable list"),
        ("clean", "unrecorded", "MUT_ARR_PTRS", "element 900", "marked clean"),
        ("card", "unrecorded", "MUT_ARR_PTRS", "element 900", "card"),
    ],
)
def test_damage(damage, kind, holder, field, words):
    verdict = verify(program_of(zoo_core(damage)))
    assert verdict.counts == {kind: 1}
    (problem,) = verdict.problems
    assert (problem.holder_name, problem.field) == (holder, field) and words in problem.message


def test_a_damaged_heap_fails_verify_and_still_has_a_census(core_interface):
    with session(core_interface, zoo_core("header")) as opened:
        result = opened.run("heap verify")
        assert not result.ok and "invalid header in Main.Holder" in result.output
        assert core_interface != "cli" or result.status == 1
        report = opened.json("heap census")
        assert report["skipped"] == 1 and report["total_count"] > 70000


def test_a_core_that_is_cut_short(tmp_path):
    core = zoo_core("littered")
    whole = sum(row.objects for row in census(program_of(core)))
    data, cut = core.path.read_bytes(), Core(tmp_path / "core", core.exe)
    # Blank a megablock's worth around some of the objects, descriptors included.
    middle = data.index(b"A" * 200)
    shutil.copy(core.path, cut.path)
    with cut.path.open("r+b") as file:
        file.seek(middle - (1 << 19))
        file.write(bytes(1 << 20))
    program = program_of(cut)
    assert sum(row.objects for row in census(program)) < whole and count_skipped(program) > 0


_IN_GHCI = (
    "data Own = Own Int",  # Its info table is made at run time, and is in no file.
    "Foreign.newStablePtr $! Own 1",
    'System.IO.hPutStrLn System.IO.stderr "ready" >> Control.Concurrent.threadDelay maxBound',
)


@pytest.mark.slow
@pytest.mark.parametrize(
    "commands",
    [
        ["attach {pid}"],
        ["file {exe}", "set exec-file-mismatch off", "attach {pid}"],
        ["set sysroot /", "target remote | {server} --attach - {pid}"],
    ],
    ids=["attached", "named", "remote"],
)
def test_no_false_alarm_however_gdb_reaches_ghci(commands, tmp_path):
    """Debian's compilers are started as `ld.so PROGRAM`."""
    arguments = tuple(word for line in _IN_GHCI for word in ("-e", line))
    ghci = Live(compiler(), arguments, {"PATH": os.environ["PATH"]})
    with running(ghci, tmp_path) as process, session("gdb", None) as gdb:
        mapped = Path(f"/proc/{process.pid}/maps").read_text().split()
        exe = next(word for word in mapped if Path(word).name.startswith("ghc"))
        for command in commands:
            assert gdb.execute(
                command.format(pid=process.pid, exe=exe, server=ensure_program("gdbserver"))
            ).ok
        assert gdb.json("heap verify")["problem_count"] == 0
        assert gdb.json("heap retainers Own")["matches"] == 1


# Runs inside gdb. It stops at each place, and then every few instructions.
_STOPS = """
import gdb, json, random
random.seed({seed})
found = []
for place in {places!r}:
    point = gdb.Breakpoint("*" + place)
    point.ignore_count = random.randrange(3, 12)
    gdb.execute("continue", to_string=True)
    point.delete()
    for _ in range({steps}):
        gdb.execute("stepi %d" % random.choice([1, 1, 2, 3, 5, 8, 40, 200]), to_string=True)
        where = gdb.execute("x/i $pc", to_string=True)
        try:
            report = json.loads(gdb.execute("ghc heap verify --json", to_string=True))
            found.append([where, report["objects"], report["collecting"], []])
        except gdb.error:
            from ghc_gdb.session import SESSION
            from ghc_common.heap.verify import verify
            found.append([where, 0, None, verify(SESSION.program, 2).problems])
print(json.dumps(found))
"""
_PLACES = [
    *(
        "GarbageCollect",
        "scavenge_stack",
        "evacuate",
        "traverseWeakPtrList",
        "resetNurseries",
        "threadPaused",
    ),
    *("dirty_MUT_VAR", "stg_upd_frame_info", "stg_putMVarzh", "stg_takeMVarzh", "stmCommitTransaction"),
    *("threadStackOverflow", "threadStackUnderflow", "raiseAsync", "createThread", "stg_mkWeakzh"),
    *("stg_gc_noregs", "allocatePinned", "stg_yieldzh"),
]


def stop_everywhere(exe, options, steps, seed=1):
    live = Live(exe, ("churn", "+RTS", "-A64k", "-kc4k", "-V0", *options), stop_at="GarbageCollect")
    with session("gdb-live", live) as opened:
        output = opened.python(_STOPS.format(places=_PLACES, steps=steps, seed=seed))
    stops = json.loads(output.splitlines()[-1])
    assert [(where, problems) for where, _, _, problems in stops if problems] == []
    assert {collecting for _, _, collecting, _ in stops} == {True, False}
    assert min(objects for _, objects, _, _ in stops) > 300


def test_no_false_alarm_at_arbitrary_stops():
    stop_everywhere(zoo(), [], steps=3)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("version", "flags", "options"),
    [
        *((version, "", "") for version in GHC_VERSIONS),
        *((DEFAULT_GHC, "", options) for options in ("-G3", "-c", "-xn")),
        (DEFAULT_GHC, "-threaded", "-N2"),
    ],
)
def test_no_false_alarm_at_many_more_stops(version, flags, options):
    stop_everywhere(zoo(version, *flags.split()), options.split(), steps=12, seed=2)
