"""`ghc break`, the arguments at such a stop, and gdb's conditions."""

import pytest

from tests.support import debugger, session

from .program import PIE, executable, line_of, tool

TOOLS = [tool(name) for name in ("gdb", "lldb", "gdb-18", "lldb-21", "lldb-22")]


def unstarted(name, *flags):
    chosen = debugger(name)
    return session(chosen.kind, executable(*flags), debugger=chosen)


def top(opened):
    frame = opened.json("stack -n 1")["frames"][0]
    arguments = {a["name"]: a.get("value") or int(a["word"], 16) for a in frame.get("arguments", ())}
    return frame["description"], arguments


@pytest.mark.parametrize("flags", [(), PIE], ids=["fixed", "pie"])
@pytest.mark.parametrize("name", TOOLS)
def test_breakpoints_set_before_the_start_survive_a_rerun(name, flags):
    with unstarted(name, *flags) as opened:
        assert "Main.mixed (worker)" in [
            b["description"] for b in opened.json("break Main.mixed")["breakpoints"]
        ]
        opened.json("break halve")
        opened.json("break Main.bottom")  # It has no symbol.
        opened.json(f"break Main.hs:{line_of('below <- descend')}")
        is_gdb = name.startswith("gdb")
        opened.execute(
            "set disable-randomization off" if is_gdb else "settings set target.disable-aslr false"
        )
        for _ in range(2):
            assert opened.execute("run").ok
            # The Double# between these is in a register of another kind.
            assert top(opened) == (
                "Main.mixed",
                {"argument 1": "Circle 1", "argument 3": 77, "argument 4": "Just 6"},
            )
            opened.execute("continue")
            assert top(opened) == ("Main.halve", {})
            opened.execute("continue")
            assert top(opened) == ("Main.bottom", {"argument 1": "Square 7"})
            opened.execute("continue")
            assert top(opened) == ("Main.descend", {})
            opened.execute("kill")


@pytest.mark.parametrize("flags", [(), PIE], ids=["static", "shared"])
def test_a_library_function_is_found_by_its_public_name(flags):
    with unstarted("gdb", *flags) as gdb:
        gdb.execute("tbreak main")
        gdb.execute("run")
        assert "ghc break Data.Map.deleteMin" in gdb.execute("complete ghc break Data.Map.deleteM").text
        gdb.json("break Data.Map.deleteMin")
        for command in ("continue", "run"):
            gdb.execute(command)
            description, arguments = top(gdb)
            assert description == "Data.Map.Internal.deleteMin"
            assert "'b'" in arguments["argument 1"]


@pytest.mark.parametrize("name", [tool("gdb"), tool("gdb-18")])
def test_conditions_on_a_constructor(name):
    with unstarted(name) as gdb:
        gdb.text('break Main.area if $ghc_is($ghc_arg(1), "Circle")')
        assert "Main.area (arg1=0x" in gdb.execute("run").text
        assert top(gdb) == ("Main.area", {"argument 1": "Circle 9"})
        assert gdb.execute("output $ghc_constructor($ghc_arg(1))").text == '"Circle"'
        assert gdb.execute("output $ghc_show($ghc_field($ghc_arg(1), 1))").text == '"9"'
        assert gdb.execute('output $ghc_is($ghc_arg(1), "Main.Circle")').text in ("1", "true")
        for wrong, message in [
            ("$ghc_arg(2)", "no argument 2"),
            ("$ghc_field($ghc_arg(1), 2)", "Circle has no field 2"),
            ("$ghc_is(8)", "usage"),
            ('$ghc_is(8, "Just")', "0x8"),
        ]:
            assert message in gdb.execute(f"print {wrong}").error
        gdb.execute("delete")
        side = "$ghc_field($ghc_field($ghc_arg(1), 1), 1)"
        gdb.text(f'break Main.area if $ghc_is($ghc_arg(1), "Square") && {side} == 7')
        gdb.execute("continue")
        assert top(gdb) == ("Main.area", {"argument 1": "Square 7"})


def test_completion_and_mistakes():
    with unstarted("gdb") as gdb:
        assert gdb.execute("complete ghc break Main.bot").text == "ghc break Main.bottom\n"
        assert "ghc break Main.hs:\n" in gdb.execute("complete ghc break Main.h").text
        for location, message in [
            ("Main.nothing", "found no code"),
            ("Wrong.area", "try Main.area"),
            ("Main.hs:9999", "no code is recorded"),
            ("", "usage"),
            ("Main.area if no_such_variable", "No breakpoint was kept"),
        ]:
            assert message in gdb.run(f"break {location}").error
        assert "No breakpoints" in gdb.execute("info breakpoints").text


def test_a_pause_at_a_breakpoint_does_not_repeat_it():
    """Meanwhile the runtime's timer zeroes the heap limit, which fails a check and starts the code again."""
    with unstarted("gdb") as gdb:
        gdb.json("break Main.outer")
        gdb.execute("run")
        gdb.python("import ghc_gdb; runtime = ghc_gdb.program().runtime")
        gdb.python("limit = runtime.capabilities[0] + runtime.layout.offset('Capability.r.rHpLim')")
        gdb.python("gdb.selected_inferior().write_memory(limit, bytes(8))")
        assert gdb.execute("set $r15 = $rbp").ok  # and the stack has no room either
        assert "exited normally" in gdb.execute("continue").text
