"""`ghc threads` against what programs say of themselves with `threadStatus`."""

from argparse import Namespace
from types import SimpleNamespace

import pytest

from ghc_common.commands.inspect import threads as threads_command
from ghc_common.diagnose.hangs import explain_hang
from ghc_common.rts.thread_groups import group_threads
from ghc_common.rts.thread_records import ID
from ghc_common.rts.waits import Waits
from ghc_inspect import open_core
from tests import hang_cases
from tests.support import DEFAULT_GHC, GHC_VERSIONS, build, ipe_flags, make_core, run_json, session

# The runtime's reasons that `threadStatus` shows in each way.
REASONS = {
    "ThreadBlocked BlockedOnMVar": {"BlockedOnMVar", "BlockedOnMVarRead"},
    "ThreadBlocked BlockedOnSTM": {"BlockedOnSTM"},
    "ThreadBlocked BlockedOnBlackHole": {"BlockedOnBlackHole"},
    "ThreadBlocked BlockedOnException": {"BlockedOnMsgThrowTo"},
    "ThreadBlocked BlockedOnForeignCall": {"BlockedOnCCall"},
    "ThreadBlocked BlockedOnOther": {"BlockedOnRead", "BlockedOnWrite", "BlockedOnDelay"},
}
KINDS = {
    "taker": "take_mvar",
    "reader": "read_mvar",
    "putter": "put_mvar",
    "chooser": "stm",
    "sleeper": "delay",
    "receiver": "io",
    "sender": "io",
    "evaluator": "read_mvar",
    "follower": "black_hole",
    "masked": "take_mvar",
    "killer": "throw_to",
    "impatient": "take_mvar",
    "caller": "foreign_call",
}


def check_waits(report, stdout, threaded=True):
    """The entries by the program's own names for its threads."""
    by_id = {thread["id"]: thread for thread in report["threads"]}
    ids, named = hang_cases.ids(stdout), {}
    for name, number, status in hang_cases.reported(stdout):
        if status == "ThreadFinished":
            assert number not in by_id
            continue
        named[name] = thread = by_id[number]
        assert thread["why_blocked"] in REASONS[status]
        assert (thread["wait"]["kind"], thread["service"]) == (KINDS[name], None)
        assert thread["stack"]["complete"]
    assert len(named) == len(KINDS) - (not threaded)
    waits = {name: thread["wait"] for name, thread in named.items()}
    assert waits["taker"]["objects"] == waits["reader"]["objects"] != waits["putter"]["objects"]
    queued = {ids[name] for name in ("taker", "reader", "evaluator", "masked", "impatient")}
    assert (set(waits["taker"]["queue"]), waits["taker"]["queue_length"]) == (queued, len(queued))
    assert len(set(waits["chooser"]["objects"])) == 2
    assert waits["follower"]["thread"] == ids["evaluator"]
    assert waits["killer"]["thread"] == ids["masked"]
    assert "uninterruptibleMask" in waits["killer"]["description"]
    # Two pipes are made in a row: the first one's reading end, and the second one's writing end.
    assert waits["sender"]["descriptor"] == waits["receiver"]["descriptor"] + 3
    services = sorted(thread["service"] for thread in by_id.values() if thread["service"])
    assert services == ["io_manager", "io_manager", "timer_manager"] * threaded
    assert [thread["status"] for thread in by_id.values() if thread["main"]] == ["sleeping"]
    return named


def test_waits(interface):
    with session(interface, hang_cases.core("waits")) as opened:
        named = check_waits(opened.json("threads"), opened.stdout)
        text = opened.text("threads")
    for name in ("taker", "reader", "putter", "chooser", "sleeper", "follower", "killer", "caller"):
        assert named[name]["label"] == name
        assert named[name]["location"].startswith(hang_cases.marked_line(name))
    assert named["follower"]["wait"]["thunk"]["location"].startswith(hang_cases.marked_line("evaluator"))
    assert named["caller"]["wait"]["os_thread"]
    if interface.endswith("live"):
        assert named["caller"]["wait"]["function"] == "park"
    assert all(thread["wait"]["description"] in text for name, thread in named.items() if name != "sleeper")
    assert text.count("a service thread") == 2


def builds():
    for ghc in GHC_VERSIONS:
        for threaded in (True, False):
            quick = (ghc, threaded) in [("9.0.2", True), (DEFAULT_GHC, False)]
            yield pytest.param(ghc, threaded, (), marks=[] if quick else pytest.mark.slow)
        for flag in ("-O0", "-prof", "-dynamic", "-optl-s"):
            yield pytest.param(ghc, True, (flag,), marks=pytest.mark.slow, id=f"{ghc}{flag}")


@pytest.mark.parametrize(("ghc", "threaded", "flags"), list(builds()))
def test_waits_in_other_builds(ghc, threaded, flags):
    core = hang_cases.core("waits", ghc, threaded, flags)
    check_waits(run_json("cli", core, "threads"), core.stdout, threaded)


@pytest.mark.slow
def test_labels_in_the_debug_runtime_of_9_0():
    core = hang_cases.core("waits", "9.0.2", flags=["-debug"])
    named = check_waits(run_json("cli", core, "threads"), core.stdout)
    assert [thread["label"] for thread in named.values()] == list(named)


def test_choosing_threads():
    core = hang_cases.core("waits")
    ids = hang_cases.ids(core.stdout)
    with session("gdb", core) as opened:
        (one,) = opened.json(f"threads -i {ids['sleeper']} -n 1")["threads"]
        assert (one["id"], len(one["stack"]["frames"])) == (ids["sleeper"], 1)
        assert '"sleeper", sleeping' in opened.text(f"stack --thread {ids['sleeper']}")
        everyone = {thread["id"]: thread["status"] for thread in opened.json("threads --all")["threads"]}
        assert everyone[ids["finished"]] == "finished"
        assert ids["finished"] not in [thread["id"] for thread in opened.json("threads --all -b")["threads"]]
        assert "no Haskell thread 999" in opened.run("threads -i 999").error


@pytest.mark.parametrize("kind", ["queued", "apart", "sleeping"])
def test_equal_stacks_are_grouped(kind):
    core = hang_cases.core(f"crowd {kind} 300")
    with session("cli", core) as opened:
        report, text = opened.json("threads"), opened.text("threads")
    by_id, ids = {thread["id"]: thread for thread in report["threads"]}, hang_cases.ids(core.stdout)
    crowd = max(report["groups"], key=lambda group: group["count"])
    assert crowd["count"] == len(crowd["threads"]) == 300
    members = [by_id[number] for number in crowd["threads"]]
    assert {thread["stack"]["frame_count"] for thread in members} == {5}
    objects = {tuple(thread["wait"].get("objects", ())) for thread in members}
    assert len(objects) == (300 if kind == "apart" else 1)
    assert by_id[ids["printing"]]["group"] != by_id[ids["quitting"]]["group"]
    assert "300 threads" in text
    assert len(text.splitlines()) < 50


def test_finished_threads_are_counted_and_set_off_no_search(monkeypatch):
    core = hang_cases.core("crowd finished 300")
    program = open_core(str(core.path), str(core.exe), None)
    searches = []
    monkeypatch.setattr(program.memory, "find_word", lambda *arguments: searches.append(arguments) or ())
    assert len(group_threads(program)[-1]) == 300
    for thread in program.threads.all:
        program.walker.walk(thread.stack_object)
    assert len(searches) <= len(program.runtime.capabilities) + 2
    with session("cli", core) as opened:
        assert opened.json("threads")["finished"] == 300
        assert "300 more threads have finished" in opened.text("threads")
        assert "300 finished" in opened.text("triage")


@pytest.mark.parametrize("scenario", ["waits", "server", "locks", "crowd sleeping 300"])
def test_groups_agree_with_walking_every_stack(scenario):
    core = hang_cases.core(scenario)
    program = open_core(str(core.path), str(core.exe), None)
    groups = group_threads(program)
    assert sorted(record[ID] for group in groups for record in group) == [t.id for t in program.threads.all]
    for group in groups:
        threads = map(program.threads.of_record, group)
        assert len({(t.status, program.backtrace(t).stack.keys.tobytes()) for t in threads}) == 1


@pytest.mark.parametrize("field", ["global_link", "stackobj", "block_info", "trec", "label", "bound"])
@pytest.mark.parametrize("name", ["taker", "chooser", "sleeper", "follower", "killer", "caller"])
def test_a_damaged_thread_is_still_listed(name, field):
    core = hang_cases.core("waits")
    number = hang_cases.ids(core.stdout)[name]
    shell = SimpleNamespace(program=open_core(str(core.path), str(core.exe), None))
    healthy, backend = open_core(str(core.path), str(core.exe), None), shell.program.backend
    at = healthy.threads.with_id(number).address + healthy.runtime.layout.offset(f"StgTSO.{field}")

    def read(address, size):
        data = bytearray(healthy.backend.read(address, size))
        if address <= at <= address + size - 8:
            data[at - address : at - address + 8] = (0xBAD0).to_bytes(8, "little")
        return bytes(data)

    backend.read = read
    report = threads_command.run(shell, Namespace(json=True, id=None, all=False, blocked=False, frames=5))
    (entry,) = (thread for thread in report["threads"] if thread["id"] == number)
    assert bool(report["problems"]) == (field == "global_link")
    assert entry["stack"]["complete"] == (field != "stackobj")
    verdict = explain_hang(shell.program)
    assert verdict.kind in ("stalled", "busy", "unknown" if report["problems"] else "idle")


def test_a_pointer_to_a_request_is_not_a_descriptor():
    """Windows and the poll I/O manager have no compiler here, so their block_info is made up."""
    core = hang_cases.core("waits", threaded=False)
    program = open_core(str(core.path), str(core.exe), None)
    receiver, waits = program.threads.with_id(hang_cases.ids(core.stdout)["receiver"]), Waits(program)
    assert waits.of(receiver).descriptor == receiver.block_info > 2
    assert Waits(program).of(receiver._replace(block_info=receiver.address)).descriptor is None


THREE_CAFS = """
import Control.Concurrent
import Control.Exception
import Control.Monad
import System.IO
import System.IO.Unsafe

nap :: Int -> Int
nap n = unsafePerformIO (threadDelay 1000000000 >> pure n)
{-# NOINLINE nap #-}

alpha, beta, gamma :: Int
alpha = nap 1
beta = nap 2
gamma = nap 3
{-# NOINLINE alpha #-}
{-# NOINLINE beta #-}
{-# NOINLINE gamma #-}

main :: IO ()
main = do
  forM_ [alpha, beta, gamma] (forkIO . void . evaluate)
  replicateM_ 10 yield >> putStrLn "ready" >> hFlush stdout >> threadDelay 1000000000
"""


@pytest.mark.slow
def test_threads_in_different_cafs_are_not_grouped():
    core = make_core(build(THREE_CAFS, "9.6.6", ["-O", *ipe_flags("9.6.6")]), hang=True)
    stacks = [thread["stack"]["frames"] for thread in run_json("cli", core, "threads -n 0")["threads"]]
    cafs = [frame["name"] for frames in stacks for frame in frames if frame["kind"] == "update"]
    assert cafs == ["alpha", "beta", "gamma"]
