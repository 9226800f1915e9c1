"""gdb's own commands on Haskell frames."""

import re

import pytest

from tests.support import GHC_VERSIONS, Live, check_output, debugger, make_core, session

from .program import PIE, call_order, executable, in_order, line_of, tool

GDBS = [tool("gdb"), "gdb-18"]


def at_inspect(name="gdb", depth=3, flags=(), **options):
    live = Live(executable(*flags), (str(depth),), stop_at="inspect")
    return session("gdb", live, debugger=debugger(name), **options)


def frame_lines(gdb, command="bt"):
    return re.findall(r"^#\d+ .*", gdb.execute(command).text, re.MULTILINE)


@pytest.mark.parametrize("name", GDBS)
def test_frames_are_in_call_order_and_can_be_selected(name):
    with at_inspect(name) as gdb:
        text = gdb.execute("bt").text
        assert in_order(text, *call_order(3)), text
        assert text.count("Main.descend") == 3
        assert re.search(r" main \(.*\n$", text)
        assert re.fullmatch(r"\$1 = 0x\w+ Square 7\n", gdb.execute("print c").text)

        selected = gdb.execute("up 3").text
        assert f"Haskell: Main.descend at Main.hs:{line_of('below <- descend')}" in selected
        assert "below <- descend" in selected
        assert re.search(r"slot\d = 0x\w+ Square 7", gdb.execute("info locals").text)
        assert "Main.bottom" in gdb.execute("down").text
        assert gdb.execute("bt full").text.count("Square 7") >= 4
        gdb.execute("frame function each")
        assert gdb.execute("print total").text.endswith("= 1000\n")

        with_frames = gdb.json("stack")
        gdb.execute("set ghc frames off")
        assert "Main.descend" not in gdb.execute("bt").text
        assert "is off" in gdb.execute("show ghc").text
        assert gdb.json("stack") == with_frames
        assert with_frames["sp_found_by"] == "unwinding"
        gdb.execute("set ghc frames on")
        assert gdb.execute("bt").text == text


@pytest.mark.parametrize("name", GDBS)
def test_stepping_and_finishing_cross_between_the_languages(name):
    with at_inspect(name) as gdb:
        gdb.execute("finish")
        assert "sum += a" in gdb.execute("next").text
        assert "return sum" in gdb.execute("until").text
        assert "is $2 = 29" in gdb.execute("finish").text
        # `bottom` collects garbage, which moves the stack, before it returns.
        assert "Haskell: Main.descend" in gdb.execute("finish").text
        assert gdb.execute("bt").text.count("Main.descend") == 3
        # Each level returns to the same instruction.
        gdb.execute("up")
        gdb.execute("finish")
        assert gdb.execute("bt").text.count("Main.descend") == 1
        for _ in range(12):
            gdb.execute("stepi")
            assert in_order(gdb.execute("bt").text, "each", "Main.outer", "hs_main")
        gdb.execute("frame function each")
        assert f"= {1000 + 30 + 3 * 49}\n" in gdb.execute("finish").text


def test_a_deep_stack_keeps_both_ends():
    with at_inspect(depth=100_000) as gdb:
        text = gdb.execute("bt").text
        hidden = int(re.search(r"<([\d,]+) Haskell frames not shown", text)[1].replace(",", ""))
        assert text.count("Main.descend") + hidden == 100_000
        assert text.count("\n") < 230
        assert in_order(text, *call_order(2))
        gdb.execute("set ghc frame-limit 1000")
        assert 1000 < len(frame_lines(gdb)) < 1030
        gdb.execute("set ghc frame-limit unlimited")
        assert "not shown" not in gdb.execute("bt 1500").text


@pytest.mark.parametrize("name", [tool("gdb"), tool("gdb-18")])
def test_a_threaded_position_independent_program_with_shared_libraries(name):
    with at_inspect(name, flags=PIE) as gdb:
        text = gdb.execute("thread apply all bt").text
        assert in_order(text, *call_order(3)[:-2]), text
        assert "hs_main" in text


@pytest.mark.slow
@pytest.mark.parametrize("flags", [(), ("-g",), ("-optl-s",), ("-prof",)], ids=str)
@pytest.mark.parametrize("ghc", GHC_VERSIONS)
def test_the_frames_are_those_of_ghc_stack(ghc, flags):
    flags = (*flags, "-fno-orig-thunk-info") if "-prof" in flags and ghc == "9.10.3" else flags
    core = make_core(executable(*flags, ghc=ghc), ["3"], env={"CRASH": "1"})
    with session("gdb", core) as gdb:
        report, text = gdb.json("stack"), gdb.execute("bt").text
        frames = [frame for stack in (report, *report["callers"]) for frame in stack["frames"]]
        # `bt` has the address in a column of its own.
        described = (frame["description"] for frame in frames if frame["kind"] != "stop")
        expected = (
            re.sub(r"0x\w+( in)?", lambda m: "unnamed code" + " of" * bool(m[1]), each) for each in described
        )
        assert in_order(text, *expected), text
        assert text.count("start of Haskell thread") == 2


def test_breakpoint_commands_run_once_and_see_the_frames():
    with session("gdb", executable(*PIE), setup=["set breakpoint pending on"]) as gdb:
        script = gdb.folder / "script"
        script.write_text("break Main_zdwarea_info\ncommands\nsilent\nbt 1\ncontinue\nend\nrun > stdout\n")
        text = gdb.execute(f"source {script}").text
        shapes = re.findall(r"^#0 .* Main.area \(arg1=0x\w+ (.*)\)", text, re.MULTILINE)
        assert shapes == ["Dot", "Square 2", "Circle 9", "Square 4", "Circle 1", *["Square 7"] * 3]
        assert "Haskell:" not in text


def test_a_c_program_is_left_alone(tmp_path):
    (tmp_path / "plain.c").write_text("int main(void) { return *(volatile int *)0; }\n")
    check_output(["gcc", "-g", "plain.c", "-o", "plain"], cwd=tmp_path)
    hooks = "s = gdb.current_progspace(); print(s.frame_unwinders, s.frame_filters, s.pretty_printers)"
    with session("gdb", Live(tmp_path / "plain")) as gdb:
        assert "main () at plain.c:1" in gdb.execute("bt").text
        assert gdb.python(hooks) == "[] {} []\n"
        assert not gdb.execute("help hookpost-up").ok
        assert gdb.python("import sys; print('ghc_common.program' in sys.modules)") == "False\n"
        gdb.execute("kill")
        gdb.execute(f"file {executable()}")
        assert "ghc" in gdb.python(hooks)
        gdb.execute(f"file {tmp_path / 'plain'}")
        assert gdb.python(hooks) == "[] {} []\n"


def test_the_users_own_hook_stays():
    with at_inspect(setup=["define hookpost-up\necho mine\\n\nend"]) as gdb:
        assert gdb.execute("up 3").text.endswith("mine\n")
        assert "Haskell: Main.bottom" in gdb.execute("down").text


def test_running_code_is_listed_once_at_every_instruction():
    """Neither function is recursive, so one that is named twice is one call counted twice."""
    with session("gdb", Live(executable(), ("1",), stop_at="main")) as gdb:
        gdb.text("break Main.mixed")
        gdb.execute("continue")
        seen = set()
        for _ in range(100):
            frames = gdb.json("stack -n 4")["frames"]
            names = [frame["name"] for frame in frames if frame["name"] in ("mixed", "area")]
            assert len(names) == len(set(names)), frames
            assert "main" in [frame["name"] for frame in frames], frames
            seen.update(names)
            gdb.execute("stepi")
        assert seen == {"mixed", "area"}
