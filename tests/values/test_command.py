"""`ghc closure`: its report against ghc-heap, its refusals, and every way in."""

import json
import re

import pytest

from tests.support import DEFAULT_GHC, build, make_core, session

from .samples import SOURCES, InProcess, open_program


def moving(ghc, **stop):
    core = make_core(build(SOURCES.with_name("moving"), ghc), **stop)
    return InProcess(open_program(core)), core.stdout.split()


def test_reports_agree_with_ghc_heap(built):
    kinds = set()
    for name, sample in built.samples.items():
        if name[-1].isdigit() and not name.endswith("-2"):
            continue
        report = built.json(f"{sample.pointer} -n 3")
        if sample.closure_type == "IND_STATIC":  # ghc-heap does not follow it.
            assert report["followed"][0]["kind"] == "IND_STATIC"
            continue
        kinds.add(report["closure_type"])
        assert report["closure_type"] == sample.closure_type, name
        assert (report["constructor"] or "") == sample.constructor, name
        if sample.pointers and report["fields"]:
            words = [int(field["word"], 16) for field in report["fields"] if not field["pointer"]]
            assert words == json.loads(sample.words), name
            assert len(report["fields"]) - len(words) == int(sample.pointers), name
    assert {"PAP", "AP_STACK", "THUNK_SELECTOR", "THUNK_STATIC", "BLACKHOLE", "FUN_STATIC"} <= kinds


def test_padding_is_not_a_field(values):
    assert values.json(values.pointer("nullary"))["fields"] == []
    assert [field["word"] for field in values.json(values.pointer("static-word"))["fields"]] == ["0x7"]


@pytest.mark.parametrize(
    ("name", "closure_type", "fields"),
    [
        ("ioref", "MUT_VAR", ["var"]),
        ("mvar", "MVAR", ["head", "tail", "value"]),
        ("tvar", "TVAR", ["current_value", "first_watch_queue_entry", "num_updates"]),
        ("weak", "WEAK", ["cfinalizers", "key", "value", "finalizer", "link"]),
        ("array#", "MUT_ARR_PTRS", ["ptrs", "size", "0", "1", "2"]),
        ("small-array#", "SMALL_MUT_ARR_PTRS", ["ptrs", "0", "1"]),
        ("bytecode", "BCO", ["instrs", "literals", "ptrs", "arity", "size"]),
        ("ap", "AP", ["fun", "n_args"]),
        ("short-bytes", "ARR_WORDS", ["bytes"]),
    ],
)
def test_the_runtimes_objects(built, name, closure_type, fields):
    report = built.json(built.inner(name))
    assert report["closure_type"].startswith(closure_type)
    assert sorted(field["name"] for field in report["fields"]) == sorted(fields)


def test_frames_of_threads_stacks_and_suspensions(built):
    thread = built.json(built.inner("thread"))
    assert thread["stack"]["complete"]
    assert "END_TSO_QUEUE" in [field.get("value") for field in thread["fields"]]
    assert thread["stack"]["frame_count"] > 1000
    [pointer] = [field["word"] for field in thread["fields"] if field["name"] == "stackobj"]
    assert built.json(pointer)["stack"] == thread["stack"]

    suspended = built.json(built.pointer("ap-stack"))["stack"]
    assert suspended["complete"]
    assert suspended["frame_count"] > 0


def test_a_continuation_shows_what_is_left_to_do(values):
    text = values.run(str(values.inner("continuation"))).text
    assert re.fullmatch(r"<continuation with \d+ words of frames>\n  #0 (.*\n)  #1 \1  #2 \1", text)


def test_raw_view(values):
    lines = values.run(f"{values.pointer('unboxed')} --raw").text.splitlines()
    address = values.pointer("unboxed") & ~7
    assert lines[0] == f"CONSTR at {address:#x}, 32 bytes, pointer tag 1"
    assert ["constructor", "Objects.Item"] in [line.split() for line in lines]
    assert re.fullmatch(rf'  {address + 8:#x}  1 :: \[Char\] +0x\w+ +"word"', lines[-3])
    assert re.fullmatch(rf"  {address + 16:#x}  2 :: Int# +0x3e8 +1000", lines[-2])
    dump = values.run(f"{values.inner('short-bytes')} --raw -n 5").text
    assert "73 68 6f 72 74\n  ... 1 more" in dump


def test_limits_come_from_the_options(values):
    assert values.json(f"{values.pointer('deep')} -d 1")["value"] == "Nest (Nest ...)"
    assert values.json(f"{values.pointer('powers')}")["truncated"]
    whole = values.json(f"{values.pointer('powers')} -n 0")
    assert (whole["value"], whole["truncated"]) == (values.samples["powers"].shown, False)


def test_tags_are_optional_and_a_wrong_one_is_noted(values):
    address = values.pointer("unboxed") & ~7
    assert values.json(address)["value"] == values.json(address + 1)["value"]
    assert values.json(address + 1)["caveats"] == []
    assert "tag" in values.json(address + 5)["caveats"][0]


def test_what_is_not_a_closure_is_refused(values):
    closure = values.program.closure(values.pointer("unboxed"))
    just = values.program.closure(values.pointer("mvar")).fields()[0]
    holder = values.program.closure(values.pointer("shared")).fields()[2]  # A pointer with tag 1.
    frame = values.json(values.inner("thread"))["stack"]["frames"][0]["address"]
    reasons = {
        0: "null pointer",
        3: "null pointer",
        0x1000: "not mapped",
        closure.address + 16: "is not a closure",
        closure.table.address: "info pointer",
        just.address: f"ghc closure {just.value:#x}",
        holder.address: f"ghc closure {holder.value:#x}",
        frame: "stack frame",
        1 << 64: "address space",
    }
    for address, reason in reasons.items():
        result = values.run(str(address))
        assert (result.ok, result.output) == (False, "")
        assert reason in result.error


def test_forwarding_pointers_in_mid_collection(ghc):
    opened, (value, _) = moving(ghc, stop_at="traverseWeakPtrList")
    report = opened.json(value)
    assert report["value"] == "Just 21"
    assert report["followed"] == [
        {"kind": "forwarded", "from": hex(int(value, 16) & ~7), "to": report["address"]}
    ]
    assert "moved by the collector" in opened.run(value).text


def test_indirections_are_followed_and_named(ghc):
    opened, (_, thunk) = moving(ghc, stop_at="performMajorGC")
    report = opened.json(thunk)
    assert report["value"] == '"12"'
    assert [step["kind"] for step in report["followed"]] == ["BLACKHOLE"]
    assert opened.run("Main.dropped").text.startswith("[6,5,4]\n")
    assert "evaluated CAF" in opened.run("Main.dropped").text


def test_a_collected_caf_is_not_passed_off_as_a_value(ghc):
    opened, _ = moving(ghc)
    assert opened.json("Main.kept")["value"] == "[3,2,1]"
    assert opened.json("Main.fresh")["value"] == "[9,8,7]"
    assert "may have been collected" in opened.run("Main.dropped").error


def test_every_interface_gives_the_same_answer(values, core_interface):
    names = ["map-3", "unicode-text", "thunk", "ap-stack"]
    with session(core_interface, values.core) as opened:
        for pointer in map(values.pointer, names):
            assert opened.json(f"closure {pointer:#x}") == values.json(pointer)
        for arguments in (f"{values.pointer('unicode')}", f"{values.pointer('pap')} --raw"):
            assert opened.text(f"closure {arguments}") == values.run(arguments).text
        assert not opened.run("closure 0x1000").ok


@pytest.mark.parametrize(
    ("interface", "setting"),
    [("gdb-live", "set print elements 2"), ("lldb-live", "settings set target.max-children-count 2")],
)
def test_live_processes_and_the_debuggers_own_limit(interface, setting):
    with session(interface, make_core(build(SOURCES.with_name("moving"), DEFAULT_GHC))) as opened:
        assert opened.json("closure Main.fresh")["value"] == "[9,8,7]"
        assert opened.json("closure Main.kept")["value"] == "[3,2,1]"
        assert opened.execute(setting).ok
        assert opened.json("closure Main.fresh")["value"] == "[9,8,... <3 elements>]"
