"""The same program, built by real compilers for 32-bit, Arm and big-endian CPUs."""

import dataclasses

import pytest

from tests.support import Core, cli, make_core, session

from .cross import AARCH64, I386, S390X, multiarch_gdb
from .portable import check_all, check_stack

pytestmark = pytest.mark.slow
emulated = pytest.mark.parametrize("cpu", [AARCH64, S390X], ids=lambda cpu: cpu.name)
crashes = pytest.mark.parametrize("arguments", [(), ("c",)], ids=["in-haskell", "in-c"])


def innermost(cpu):
    return "descend" if cpu is S390X else "fetch"  # LLVM inlines it


def check_whole_program(opened, cpu, arguments, printed=None):
    runtime = opened.json("runtime")
    assert runtime["platform"] == f"{cpu.name}-linux"
    assert runtime["tables_next_to_code"] == (cpu is not S390X)
    check_all(opened, printed, innermost(cpu))
    verdict = opened.json("triage")["verdict"]
    assert verdict["kind"] == ("foreign-call-fault" if arguments else "haskell-bad-access"), verdict
    assert "null" in verdict["summary"]
    assert opened.json("heap verify")["problem_count"] == 0
    counts = {row["name"]: row["count"] for row in opened.json("heap census --limit 0")["rows"]}
    assert [counts[f"Main.{name}"] for name in ("Sample", "Circle", "Named", "Box")] == [1, 1, 1, 1]


@crashes
def test_i386(interface, arguments):
    with session(interface, make_core(I386.build(), arguments)) as opened:
        check_whole_program(opened, I386, arguments)


@emulated
@crashes
def test_core_of_another_cpu(core_interface, cpu, arguments):
    core = cpu.emulated_core(*arguments)
    options = {
        "gdb": {"debugger": multiarch_gdb(), "setup": [f"set sysroot {cpu.root}"]},
        "lldb": {"setup": [f"platform select remote-linux --sysroot {cpu.root}"]},
    }
    with session(core_interface, core, **options.get(core_interface, {})) as opened:
        if core_interface == "cli":
            opened.options += ["--sysroot", cpu.root]
        check_whole_program(opened, cpu, arguments)
        assert opened.json("stack")["caveats"] == []


@emulated
def test_core_that_names_no_files(cpu):
    """The program is found from its first argument, and the libraries are missed by name."""
    with session("cli", Core(cpu.emulated_core().path)) as opened:
        (caveat,) = check_stack(opened, innermost(cpu))["caveats"]
    assert f"/lib/{cpu.name}-linux-gnu/" in caveat


@emulated
@crashes
def test_live_under_qemu(cpu, arguments, tmp_path):
    setup = [f"set sysroot {cpu.root}"]
    with (
        cpu.serving(tmp_path / "socket", *arguments),
        session("gdb", cpu.build(), debugger=multiarch_gdb(), setup=setup) as opened,
    ):
        assert opened.execute(f"target remote {tmp_path / 'socket'}").ok
        assert opened.execute("continue").ok
        check_whole_program(opened, cpu, arguments, cpu.emulated_core().stdout)


@pytest.mark.parametrize("cpu", [I386, AARCH64, S390X], ids=lambda cpu: cpu.name)
def test_stripped(cpu, tmp_path):
    core = make_core(cpu.build()) if cpu is I386 else cpu.emulated_core()
    cpu.strip(tmp_path / "stripped")
    with session("cli", dataclasses.replace(core, exe=tmp_path / "stripped")) as opened:
        # Without symbols or tables beside it, nothing names running code.
        check_stack(opened, None if cpu is S390X else "fetch")


def test_program_for_another_cpu_is_refused():
    result = cli("stack", "--core", AARCH64.emulated_core().path, "--exe", S390X.build())
    assert "another CPU" in result.error
