"""Older and newer debuggers give the shell's answers, and a remote target those of a local one."""

import shlex
from compression import zstd

import pytest

from tests.support import OTHER_DEBUGGERS, Core, debugger, make_core, session
from tests.support.provision import ensure_program

from .portable import FAULT_ADDRESS, check_all, native_build

COMMANDS = ("stack --full -n 5", "threads -n 0", "closure Main.values --raw", "info Main_Box_con_info")


def fault_seen(opened, kind):
    module = f"ghc_{kind}"
    program = "ghc_gdb.program()" if kind == "gdb" else "ghc_lldb.program(debugger)"
    return opened.python(f"import {module}; print(*{program}.backend.fault()[1::2])").split()


@pytest.mark.slow
@pytest.mark.parametrize("name", ["gdb", "lldb", *OTHER_DEBUGGERS])
@pytest.mark.parametrize("gcore", [False, True], ids=["kernel", "gcore"])
def test_core(name, gcore):
    core, tool = make_core(native_build(), gcore=gcore), debugger(name)
    with session("cli", core) as shell, session(tool.kind, core, debugger=tool) as opened:
        for command in COMMANDS:
            assert opened.json(command) == shell.json(command)


@pytest.mark.slow
@pytest.mark.parametrize("name", OTHER_DEBUGGERS)
def test_live_and_compressed(name, tmp_path):
    core, tool = make_core(native_build(), ["c"]), debugger(name)
    with session(f"{tool.kind}-live", core, debugger=tool) as opened:
        check_all(opened)
    (tmp_path / "a core.zst").write_bytes(zstd.compress(core.path.read_bytes()))
    (tmp_path / "a core").symlink_to(core.path)
    with session(tool.kind, None, debugger=tool) as opened:
        for file in ("a core", "a core.zst"):
            opened.text(f'core "{tmp_path / file}"')
            check_all(opened, core.stdout)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["lldb-21", "lldb-22"])
def test_minidump(name, tmp_path):
    core, tool = make_core(native_build(), ["c"]), debugger(name)
    with session("lldb-live", core, debugger=tool) as opened:
        assert opened.execute(f"process save-core --plugin-name=minidump --style=full {tmp_path}/dump").ok
    with session("lldb", Core(tmp_path / "dump", core.exe), debugger=tool) as opened:
        check_all(opened, core.stdout)


@pytest.mark.slow
def test_gdbserver():
    core = make_core(native_build())
    server = shlex.join([str(ensure_program("gdbserver")), "-", str(core.exe)])
    with session("gdb", core.exe) as opened:
        assert opened.execute(f"target remote | {server}").ok
        assert opened.execute("continue").ok
        check_all(opened, core.stdout)


@pytest.mark.parametrize(("kind", "select"), [("gdb", "thread 2"), ("lldb", "thread select 2")])
def test_the_fault_outlasts_a_change_of_thread(kind, select):
    with session(f"{kind}-live", make_core(native_build())) as opened:
        assert opened.execute(select).ok
        assert fault_seen(opened, kind) == ["SIGSEGV", str(FAULT_ADDRESS)]
