"""`ghc stack` on real programs, against GHC's own `cloneMyStack`."""

import re

import pytest

from tests import crash_cases
from tests.support import INTERFACES, REPO, build, cli, ipe_flags, make_core, run_json, session

FOLDER = REPO / "tests/programs/stack_oracle"
WAYS_TO_CRASH = ("haskell", "unsafe", "safe", "handler", "callback")


def crashed(how, ghc="9.10.3", way=(), provenance=True):
    flags = [
        flag for flag in ipe_flags(ghc) if provenance and (flag != "-forig-thunk-info" or "-prof" not in way)
    ]
    return make_core(build(FOLDER, ghc, ["-O", "crash.c", "-optc-O0", *flags, *way]), [how])


def line_of(text):
    lines = (FOLDER / "Main.hs").read_text().splitlines()
    return next(number for number, line in enumerate(lines, 1) if text in line)


def check_against_oracle(core):
    report = run_json("cli", core, "stack -n 0 --no-fold")
    stack = report["callers"][0] if report["callers"] else report
    assert report["complete"]
    assert stack["chunks"] > 1
    assert stack["skipped_words"] < 4
    assert stack["frame_count"] == len(stack["frames"]) > 6000
    assert stack["frames"][-1]["kind"] == "stop"
    ours = [
        frame
        for frame in reversed(stack["frames"])
        if frame["kind"] == "return" and frame["named_by"] == "ipe"
    ]
    # GHC lists the outermost frame first. The last two have moved on since it decoded them.
    theirs = [re.sub(r"\((\d+),(\d+)\)", r"\1:\2", line) for line in core.stdout.splitlines()][:-2]
    assert 6000 < len(theirs) <= len(ours) <= len(theirs) + 2
    assert [place for frame, place in zip(ours, theirs) if place not in (frame["location"], ":")] == []


@pytest.mark.parametrize("how", WAYS_TO_CRASH)
def test_frames_are_those_that_ghc_decodes(how):
    check_against_oracle(crashed(how))


@pytest.mark.parametrize(
    ("version", "way"),
    [
        ("9.6.6", "-threaded"),
        ("9.10.3", "-prof"),
        *(pytest.param("9.10.3", way, marks=pytest.mark.slow) for way in ("-threaded", "-debug", "-dynamic")),
        *(pytest.param("9.6.6", way, marks=pytest.mark.slow) for way in ("", "-prof", "-debug")),
    ],
)
def test_other_releases_and_ways(version, way):
    check_against_oracle(crashed("unsafe", version, way.split()))


@pytest.mark.parametrize(
    "way", ["", *(pytest.param(w, marks=pytest.mark.slow) for w in ("-threaded", "-prof", "-debug"))]
)
def test_a_release_without_provenance_still_has_a_stack(way):
    report = run_json("cli", crashed("unsafe", "9.0.2", way.split()), "stack")
    assert report["complete"]
    assert report["frame_count"] > 6000
    assert {"update", "catch", "atomically", "stop"} <= {frame["kind"] for frame in report["frames"]}
    assert not any("frame_dummy" in frame["description"] for frame in report["frames"])
    assert report["hints"] == ["Build with -g to see source lines."]


@pytest.mark.parametrize("how", ["haskell", "handler", "callback"])
def test_every_interface_gives_the_same_text(how):
    core = crashed(how)
    answers = {}
    for interface in INTERFACES:
        with session(interface, core) as opened:
            if how == "handler" and interface == "gdb-live":
                assert "SIGSEGV" in opened.execute("info program").output
            answers[interface] = opened.text("stack").rstrip()
            assert opened.text("backtrace").rstrip() == answers[interface]
            if interface != "cli":
                assert opened.execute("ghc-stack").text.rstrip() == answers[interface]
    assert answers == dict.fromkeys(INTERFACES, answers["cli"])


def test_the_default_view_fits_a_screen_and_tells_the_story():
    report = run_json("cli", crashed("haskell"), "stack")
    frames = report["frames"]
    assert len(frames) < 24
    assert (frames[0]["kind"], frames[0]["name"]) == ("running", "readNull")
    thunk = next(frame for frame in frames if frame["kind"] == "update")
    assert thunk["location"].startswith(f"Main.hs:{line_of('-- the thunk')}:")
    assert thunk["type"] == "Int"
    assert [frame["repeat"] for frame in frames if "repeat" in frame] == [
        {"frames": 2, "times": 3000, "same_names": True}
    ]
    controls = [
        frame["kind"] for frame in frames if frame["kind"] not in ("running", "return", "update", "runtime")
    ]
    assert controls == ["catch_retry", "catch_stm", "atomically", "catch", "catch", "stop"]
    assert frames[-1]["index"] == report["frame_count"] - 1


def test_full_shows_payloads_by_bitmap():
    frames = run_json("cli", crashed("haskell"), "stack --full")["frames"]
    wide = next(frame for frame in frames if frame.get("frame_type") == "RET_BIG")
    assert sum(field["word"] == hex(4242) and not field["pointer"] for field in wide["fields"]) == 70
    assert "Just True" in [field.get("value") for frame in frames for field in frame.get("fields", ())]


def test_a_callback_shows_the_thread_that_called_c():
    report = run_json("cli", crashed("callback"), "stack")
    (caller,) = report["callers"]
    assert report["frames"][0]["name"] == "readNull"
    assert caller["thread"]["status"] == "in a foreign call"
    assert (
        run_json("cli", crashed("callback"), f"stack --thread {caller['thread']['id']}")["frames"]
        == caller["frames"]
    )


def test_limits_and_a_stack_pointer_of_the_users():
    with session("cli", crashed("safe")) as opened:
        whole, top = opened.json("stack"), opened.json("stack -n 2")
        assert [frame["index"] for frame in top["frames"]] == [0, 1]
        assert top["frames"][1]["omitted_after"] == whole["frame_count"] - 2
        last = whole["frames"][-3]
        assert opened.json(f"stack --sp {last['address']}")["frame_count"] == 3


def test_irregular_recursion_keeps_both_ends():
    exe = build(REPO / "tests/programs/deep", "9.10.3", ["-O", *ipe_flags("9.10.3")])
    report = run_json("cli", make_core(exe, ["irregular", 50_000]), "stack")
    assert len(report["frames"]) <= 30
    assert report["frames"][-1]["kind"] == "stop"
    hidden = sum(
        frame.get("omitted_after", 0)
        + (frame["repeat"]["frames"] * (frame["repeat"]["times"] - 1) if "repeat" in frame else 0)
        for frame in report["frames"]
    )
    assert hidden + len(report["frames"]) == report["frame_count"] > 50_000


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("--thread 99", "no Haskell thread 99"),
        ("--sp 0x10", "not inside the stack"),
        ("-n x", "not a whole number"),
    ],
)
def test_bad_arguments_get_one_sentence(arguments, cause):
    result = cli("stack", *arguments.split(), "--core", crashed("safe").path)
    assert (result.status, result.output) == (2, "")
    assert cause in result.error
    assert result.error.count("\n") == 1


@pytest.mark.parametrize("name", ["coerce_apply", "ffi_unsafe_null"])
def test_searching_optimised_c_frames_agrees_with_unwinding_them(name):
    core = crash_cases.core(name)
    searched, unwound = (run_json(interface, core, "stack") for interface in ("cli", "gdb"))
    assert (searched["sp_found_by"], unwound["sp_found_by"]) == ("search", "unwinding")
    assert searched["frames"] == unwound["frames"]
    assert searched["skipped_words"] == unwound["skipped_words"] == 0
