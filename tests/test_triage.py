"""`ghc triage` on programs whose true cause of death is known."""

import io
import json
import os
import re
import shutil
from functools import cache

import pytest

from ghc_common.commands import dispatch
from ghc_common.commands.table import BY_NAME
from ghc_inspect import open_core
from ghc_inspect.session import ShellSession
from tests import crash_cases
from tests.support import Core, build, check_output, cli, compiler, ipe_flags, make_core, session, validate

CASES = crash_cases.crashing()
ASSORTED = [name for name in CASES if name.startswith("assorted/")]
IN_EVERY_RUN = ("retainer_profile", "linker_ccs_init", "callback_crash", "coerce_apply", "assorted/handler")
SLOW = pytest.mark.slow


def triage(core, *words):
    """The report and its text, with no debugger and in this process."""
    output, command = io.StringIO(), BY_NAME["triage"]
    options = dispatch.parse(command, list(words), ShellSession.prefix)
    shell = ShellSession(output=output)
    report = shell._ask(command, options, lambda: open_core(str(core.path), str(core.exe)))
    validate("triage", json.loads(json.dumps(report)))
    dispatch.present(command, options, shell, report)
    return report, output.getvalue()


@cache
def triaged(name):
    return triage(crash_cases.core(name))


def assert_explains(name, report, text):
    case = crash_cases.case(name)
    assert report["verdict"]["kind"] == case["verdict"], text
    assert report["crashed"]
    assert [word for word in case["must_name"] if word not in text] == [], text
    assert len(text.splitlines()) <= 120


def frames(stack, key="description"):
    return [frame[key] for frame in stack["frames"]]


@pytest.mark.parametrize("name", CASES)
def test_without_a_debugger(name):
    assert_explains(name, *triaged(name))


@pytest.mark.parametrize("kind", ["gdb", "lldb"])
@pytest.mark.parametrize("name", [pytest.param(n, marks=() if n in IN_EVERY_RUN else SLOW) for n in CASES])
def test_in_a_debugger(name, kind):
    with session(kind, crash_cases.core(name)) as opened:
        report = opened.json("triage")
        assert_explains(name, report, opened.text("triage"))
    searched = triaged(name)[0]
    assert report["signature"] == searched["signature"]
    # The debugger's unwinder is the oracle for the search, which may miss frames but must invent none.
    if report["stacks"][0]["language"] == "c" and not any(frames(report["stacks"][0], "searched")):
        assert set(frames(searched["stacks"][0], "pc")) <= set(frames(report["stacks"][0], "pc"))


@pytest.mark.parametrize("kind", ["gdb-live", pytest.param("lldb-live", marks=SLOW)])
@pytest.mark.parametrize("name", ["bytearray_overrun", pytest.param("linker_ccs_init", marks=SLOW)])
def test_in_a_live_process(name, kind):
    with session(kind, crash_cases.live(name)) as opened:
        assert_explains(name, opened.json("triage"), opened.text("triage"))


@pytest.mark.parametrize("name", [pytest.param(n, marks=() if n == CASES[0] else SLOW) for n in CASES])
def test_from_the_shell(name):
    with session("cli", crash_cases.core(name)) as opened:
        assert_explains(name, opened.json("triage"), opened.text("triage"))


@pytest.mark.parametrize(
    ("ghc", "flags"),
    [
        ("9.10.3", ("-threaded", "-with-rtsopts=-N2", "-optl-s", "-fno-info-table-map")),
        pytest.param("9.10.3", ("-debug",), marks=SLOW),
        pytest.param("9.10.3", ("-prof", "-optc-DPROFILING"), marks=SLOW),
        pytest.param("9.6.6", ("-dynamic", "-threaded"), marks=SLOW),
        pytest.param("9.0.2", (), marks=SLOW),
    ],
    ids=["stripped", "debug", "profiled", "dynamic", "old"],
)
def test_other_builds_get_the_same_verdicts(ghc, flags):
    has_symbols = not {"-optl-s", "-dynamic"} & set(flags)
    names = [name for name in ASSORTED if has_symbols or not crash_cases.case(name).get("needs_symbols")]
    verdicts = {name: triage(crash_cases.core(name, ghc, flags))[0]["verdict"] for name in names}
    kinds = {name: verdict["kind"] for name, verdict in verdicts.items()}
    assert kinds == {name: crash_cases.case(name)["verdict"] for name in names}
    steps = " ".join(triage(crash_cases.core("assorted/overrun", ghc, flags))[0]["next_steps"])
    assert ("-debug" in steps) != ("-debug" in flags)
    for mode, words in {"apply": "Main.Account", "bad-field": "Main.Account", "overrun": "16-byte"}.items():
        assert words in verdicts[f"assorted/{mode}"]["summary"]


def test_frames_are_joined_through_callbacks():
    report, _ = triaged("callback_crash")
    callback, c_code, main = report["stacks"]
    assert frames(callback)[:2] == ["Main.readCell", "Main.visit"]
    assert frames(c_code) == ["the wrapper Main.wrapVisitor", "rows_each"]
    assert frames(main)[:2] == ["Main.sumRows", "Main.main"]
    numbers = [number for stack in report["stacks"] for number in frames(stack, "index")]
    assert numbers == list(range(len(numbers)))


def test_c_recursion_is_folded():
    c_code = triaged("c_stack_overflow")[0]["stacks"][0]
    assert set(frames(c_code)) == {"nesting_depth"}
    assert len(c_code["frames"]) <= 3
    # Each frame holds a 1 KiB buffer, and the stack is limited to 2 MiB.
    assert 1900 < c_code["frame_count"] < 2048


def test_a_thread_of_c_is_not_blamed_on_haskell():
    report, _ = triaged("assorted/c-thread")
    assert [(stack["language"], stack["role"]) for stack in report["stacks"]] == [
        ("c", "crash"),
        ("haskell", "related"),
    ]


def test_facts_and_inferences_are_apart():
    for name in CASES:
        assert not re.search(r"probably|\bmay\b|likel", " ".join(triaged(name)[0]["facts"])), name
    assert "table_close" in " ".join(triaged("ffi_use_after_free")[0]["inferences"])


def test_the_referrer_comes_with_its_cost_centres():
    facts = " ".join(triaged("retainer_profile")[0]["facts"])
    assert re.search(r"pointer field 1 of the constructor Main\.Parcel .* cost-centre stack is Main\.", facts)
    assert "on the C stack" in facts


def test_the_distance_of_a_loaded_object_is_given():
    assert "within the 2 GB" in triaged("linker_ccs_init")[1]
    target = crash_cases.live("linker_ccs_init")
    report, text = triage(make_core(target.exe, [*target.args, "+RTS", "-xp"]))
    assert report["verdict"]["kind"] == "linker-initializer"
    assert "beyond the 2 GB" in text


def test_strings_are_shown_only_on_request():
    core = crash_cases.core("assorted/apply")
    report, text = triage(core)
    assert "secret" not in text + json.dumps(report)
    assert '"secret-2"' in triage(core, "--values")[1]
    overrun = crash_cases.core("assorted/text-overrun")
    assert "2d327265746e75" not in json.dumps(triage(overrun)[0])
    assert "hunter2-" in triage(overrun, "--values")[1]


@pytest.mark.parametrize("mode", ["short-text", "text-callback"])
def test_a_short_secret_in_a_pointer_is_hidden(mode):
    report, text = triaged(f"assorted/{mode}")
    assert not re.search("7265746e|Hunter|10.1.2.3", text + json.dumps(report))
    shown = triage(crash_cases.core(f"assorted/{mode}"), "--values")[1]
    assert "0x7265746e7548" in shown
    assert '"Hunter"' in shown


@pytest.mark.parametrize("symbol", ["check_invariant", "stg_catchzh"])
def test_a_core_from_a_debuggers_breakpoint_is_no_crash(symbol):
    core = make_core(crash_cases.executable("assorted"), ["debug-trap"], stop_at=symbol)
    report, _ = triage(core)
    assert (report["signal"]["name"], report["crashed"]) == ("SIGTRAP", False)


def test_signatures_differ_between_causes():
    same = {"handler": "null-read", "overrun-unasked": "overrun", "small-tagged": "small-integer"}
    same["text-overrun"] = "overrun"
    for variant, original in same.items():
        assert (
            triaged(f"assorted/{variant}")[0]["signature"] == triaged(f"assorted/{original}")[0]["signature"]
        )
    names = [name for name in CASES if name.partition("/")[2] not in same]
    signatures = {triaged(name)[0]["signature"]: name for name in names}
    assert sorted(signatures.values()) == sorted(names)


@pytest.mark.parametrize("mode", ["mutual-recursion", "nested", "bad-field", "unmapped"])
def test_signatures_survive_reruns_and_depth(mode):
    again = make_core(crash_cases.executable("assorted"), [mode, "40"])
    report, text = triage(again)
    assert report["signature"] == triaged(f"assorted/{mode}")[0]["signature"]
    assert len(text.splitlines()) <= 120


def test_signatures_survive_an_unrelated_edit():
    folder = crash_cases.FOLDER / "ffi_unsafe_null"
    source = (folder / "Main.hs").read_text().replace("\nmain = ", "\nmain = print (extra 3) >> ")
    source = source.replace(
        "\n-- setting_find", "\nextra :: Int -> [Int]\nextra n = [1 .. n]\n\n-- setting_find"
    )
    c_source = "int unrelated(void) { return 1; }\n" + (folder / "settings.c").read_text()
    edited = build({"Main.hs": source, "settings.c": c_source}, flags=["-O", *ipe_flags(), "settings.c"])
    report, text = triage(make_core(edited))
    assert text != triaged("ffi_unsafe_null")[1]
    assert report["signature"] == triaged("ffi_unsafe_null")[0]["signature"]


def test_a_hang_is_not_a_crash():
    report, text = triage(crash_cases.core("mvar_deadlock"))
    assert (report["crashed"], report["verdict"]["kind"]) == (False, "deadlock")
    assert [word for word in crash_cases.case("mvar_deadlock")["must_name"] if word not in text] == []
    assert len(text.splitlines()) <= 120


def test_a_program_that_is_not_haskell(tmp_path):
    (tmp_path / "plain.c").write_text("void clear(int *p) { *p = 0; }\nint main(void) { clear(0); }\n")
    check_output(["gcc", "plain.c", "-o", "plain"], cwd=tmp_path)
    report, text = triage(make_core(tmp_path / "plain"))
    assert report["verdict"]["kind"] == "c-fault"
    assert frames(report["stacks"][0])[:2] == ["clear", "main"]
    assert "no Haskell frames" in text


def test_a_damaged_thread_leaves_the_c_side(tmp_path):
    core = crash_cases.core("assorted/safe-null")
    program = open_core(str(core.path), str(core.exe))
    tso = program.threads.current().address
    load = program.backend.core.load_at(tso)
    shutil.copy(core.path, tmp_path / "core")
    with open(tmp_path / "core", "r+b") as file:
        file.seek(load.offset + tso - load.address)
        file.write(b"\xee" * 64)
    report, text = triage(Core(tmp_path / "core", core.exe))
    assert report["verdict"]["kind"] == "foreign-call-fault"
    assert "store_total" in text
    assert "Main.crash" in report["verdict"]["summary"]
    assert "thread cannot be read" in text


@SLOW
def test_ghci_with_bytecode_on_the_stack(ghc, tmp_path):
    source = tmp_path / "Look.hs"
    imports = "import Foreign\nimport System.IO.Unsafe\n"
    source.write_text(
        f"{imports}look :: Int\nlook = let n = unsafePerformIO (peek nullPtr) in n `seq` n + 1\n"
    )
    core = make_core(compiler(ghc), ["-e", "look", source], env={"PATH": os.environ["PATH"]})
    result = cli("triage", "--core", core.path, "--json")
    report = json.loads(result.text)
    assert report["verdict"]["kind"] == "haskell-bad-access"
    assert "bytecode" in frames(report["stacks"][0], "kind")
