"""Wherever a healthy program stops, all its threads are found, their stacks are whole, and so is its heap."""

import json
import os
import shutil
from collections import Counter
from pathlib import Path

import pytest

from ghc_common.rts.collector import Phase, collector_phase
from ghc_inspect.live.process import LiveProcess
from tests.support import (
    DEFAULT_GHC,
    REPO,
    Live,
    build,
    check_output,
    cli,
    compiler,
    ipe_flags,
    running,
    session,
)

SAMPLER = (REPO / "tests/sampler.py").read_text()
SOURCES = REPO / "tests/programs/sampled"
SMALL_AREAS = ("-A64k", "-kc4k", "-kb256")
PROGRAMS = ("pure", "foreign", "continuation", "shared", "deadlock")
# The compiler's flags, and the runtime's.
MODES = {
    "copying": ([], []),
    "compacting": ([], ["-c"]),
    "nonmoving": (["-threaded"], ["--nonmoving-gc", "-N2"]),
    "parallel": (["-threaded"], ["-N2", "-A1m"]),
    "profiled": (["-prof"], []),
    "debug": (["-debug"], []),
    "dynamic": (["-dynamic", "-threaded"], ["-N2"]),
    "stripped": (["-threaded"], ["--nonmoving-gc"]),
}
BUSY_PLACES = (
    "GarbageCollect scavenge_stack threadPaused threadStackOverflow threadStackUnderflow move_STACK "
    "stg_upd_frame_info stg_gc_noregs stg_ap_p_fast stg_catchzh raiseAsync stg_raisezh stg_atomicallyzh "
    "suspendThread resumeThread churn rts_lock StgReturn"
)
LIST_PLACES = (
    "GarbageCollect traverseWeakPtrList isAlive resurrectThreads throwToSingleThreaded scheduleFinalizers "
    "compact nonmovingCollect nonmovingTidyThreads nonmovingResurrectThreads createThread"
)


def sweep(gdb, output, method, stops, places=(), heap_every=0):
    roster = int(output.split()[0], 16)
    call = f"sample({method}, {stops}, {roster}, {list(places)}, {heap_every})"
    outcome = json.loads(gdb.python(f"{SAMPLER}\nimport json\nprint(json.dumps({call}))").splitlines()[-1])
    assert not outcome["faults"], f"{len(outcome['faults'])} faults:\n" + "\n".join(outcome["faults"][:6])
    seen = outcome["seen"]
    assert seen["stacks"] >= stops - seen.get("unreadable", 0)
    assert seen.get("unreadable") == seen.get("COMPACTING")
    return seen


def built(mode, ghc=DEFAULT_GHC):
    provenance = [flag for flag in ipe_flags(ghc) if mode != "profiled" or flag != "-forig-thunk-info"]
    return build(SOURCES, ghc, ["-O", *provenance, "work.c", "-optc-O0", *MODES[mode][0]])


def swept(mode, programs, method, stops, folder, *, ghc=DEFAULT_GHC, places="", heap_every=0):
    exe = built(mode, ghc)
    symbols = {line.split()[-1]: line.split()[0] for line in check_output(["nm", exe]).splitlines()}
    addresses = [int(symbols[name], 16) for name in places.split() if name in symbols]
    if mode == "stripped":
        exe = shutil.copy(exe, folder)
        check_output(["strip", exe])
    ticks = [] if method == "by_clock" else ["-V0"]
    first = symbols.get("GarbageCollect")  # A shared runtime does not name it.
    arguments = (*programs, "+RTS", *SMALL_AREAS, *MODES[mode][1], *ticks)
    with session("gdb", Live(exe, arguments, hang=not first, stop_at=first and f"*0x{first}")) as gdb:
        while "ready" not in gdb.stdout:
            assert gdb.execute(f"tbreak *0x{first}").ok
            assert gdb.execute("continue").ok
        return sweep(gdb, gdb.stdout, method, stops, addresses, heap_every)


@pytest.mark.parametrize("program", ["pure", "shared", "foreign"])
def test_stops_around_the_runtime(program, tmp_path):
    seen = swept("copying", [program], "by_instructions", 90, tmp_path, places=BUSY_PLACES)
    assert seen.keys() >= {"in Haskell", "in C"}


@pytest.mark.parametrize("mode", ["copying", "stripped"])
def test_stops_while_a_callback_gets_its_thread(mode, tmp_path):
    swept(mode, ["foreign"], "through_function", 1, tmp_path, places="GarbageCollect createStrictIOThread")


def test_stops_while_an_exception_is_put_on_a_stack(tmp_path):
    swept("copying", ["shared"], "through_function", 1, tmp_path, places="GarbageCollect raiseAsync")


@pytest.mark.parametrize("mode", ["copying", "stripped"])
def test_stops_while_the_collector_holds_threads(mode, tmp_path):
    swept(
        mode, ["deadlock", "continuation"], "by_instructions", 45, tmp_path, places=LIST_PLACES, heap_every=15
    )


def test_the_layout_fits_while_a_nursery_shrinks():
    program = Live(built("copying"), ("pure", "+RTS", "-H4m", "-A64k"), stop_at="GarbageCollect")
    with session("gdb", program) as gdb:
        # Its first block is freed before the list is given another.
        owner = gdb.python(
            "from ghc_gdb import program; r = program().runtime\n"
            "block = r.field(r.field(r.capabilities[0], 'Capability.r.rNursery'), 'nursery.blocks')\n"
            "print(block + r.layout.offset('bdescr.gen'))"
        )
        for command in (f"watch -l *(long *){int(owner)}", "continue"):
            assert gdb.execute(command).ok
        assert gdb.execute("bt 2").text.count("freeGroup") == 1
        check = "from ghc_common.rts.releases import failed_check; print(failed_check(program().runtime))"
        assert gdb.python(check).strip() == "None"


def test_a_heap_in_the_middle_of_compaction_is_said_to_be_unreadable():
    with session("gdb", Live(built("compacting"), ("deadlock", "+RTS", "-c"), stop_at="compact")) as gdb:
        # The first major collections find nothing old to move.
        for command in ("break threadStablePtrTable", "ignore $bpnum 3", "continue"):
            assert gdb.execute(command).ok
        for command in ("threads", "stack", "heap census", "closure 0x4200004000"):
            assert "compacting collector" in gdb.run(command).error, command
        assert "compacting collector" in gdb.run("triage").output
        # A crash at that moment still gets its verdict.
        for command in ("delete", "set $rip = 8", "continue"):
            gdb.execute(command)
        assert gdb.run("triage").output.startswith("collector-fault")


def test_a_live_process_is_read_after_its_compaction(tmp_path):
    with running(Live(built("compacting"), ("deadlock", "+RTS", "-c", "-A64k")), tmp_path) as process:
        live, phases = LiveProcess(process.pid), Counter()

        def ask(program):
            phases[collector_phase(program().runtime)] += 1
            return program().threads.all

        while not phases[Phase.COMPACTING]:
            assert live.look(ask).answer


@pytest.mark.slow
@pytest.mark.parametrize("programs", [PROGRAMS[:3], PROGRAMS[3:]], ids=",".join)
@pytest.mark.parametrize("mode", MODES)
def test_stops_by_the_clock(mode, programs, tmp_path):
    swept(mode, programs, "by_clock", 100, tmp_path, heap_every=20)


@pytest.mark.slow
@pytest.mark.parametrize("mode", ["compacting", "nonmoving"])
def test_stops_in_each_release(ghc, mode, tmp_path):
    swept(mode, PROGRAMS, "by_clock", 40, tmp_path, ghc=ghc, heap_every=20)
    swept(mode, ["deadlock"], "by_instructions", 60, tmp_path, ghc=ghc, places=LIST_PLACES)


def busy_ghci():
    arguments = ("-DINTERPRETED", "-e", ":main pure shared", str(SOURCES / "Main.hs"))
    return Live(compiler(), arguments, {"PATH": os.environ["PATH"]})


@pytest.mark.slow
def test_stops_in_the_interpreter(tmp_path):
    with running(busy_ghci(), tmp_path) as process, session("gdb", None) as gdb:
        # The compiler may have been started through a dynamic loader, which gdb would take for the program.
        mapped = Path(f"/proc/{process.pid}/maps").read_text().split()
        exe = next(word for word in mapped if Path(word).name.startswith("ghc"))
        for command in (f"file {exe}", "set exec-file-mismatch off", f"attach {process.pid}"):
            assert gdb.execute(command).ok
        seen = sweep(gdb, (tmp_path / "stdout").read_text(), "by_clock", 200, heap_every=50)
    assert seen["in the interpreter"]


@pytest.mark.slow
def test_the_heap_of_a_busy_interpreter_is_sound_by_pid(tmp_path):
    with running(busy_ghci(), tmp_path) as process:
        for _ in range(8):
            assert cli("heap", "verify", "--json", "--pid", process.pid).json()["problem_count"] == 0
