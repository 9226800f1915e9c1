"""What the extension costs gdb's and lldb's own commands: each job with it, against the same without."""

import tempfile
from pathlib import Path

from tests.native.program import executable
from tests.support import check_output, debugger, make_core

from .timing import Process, in_debugger, measure, plain_backtrace, verdict

STEPS = 500
RUN_DEEP = "run 1000000 +RTS -ki64m"  # so large a stack keeps the steps out of the runtime
C_PROGRAM = "volatile long n; int main(void) { for (;;) n++; }\n"


def live(exe: Path, *commands: str, load: bool) -> Process:
    tool = debugger("gdb")
    script = [word for command in commands for word in ("-ex", command)]
    return Process([*tool.argv, *(["-iex", tool.load] if load else []), *script, exe], tool.env)


def extra_per_step(exe: Path, start: list[str], step: list[str], load: bool) -> float:
    return (
        measure(live(exe, *start, *step, load=load), 3).cpu - measure(live(exe, *start, load=load), 3).cpu
    ) / STEPS


def row(job: str, ours: float, bare: float, limit: float | None = None) -> None:
    goal = f"goal {limit}x: {verdict(ours / bare, limit)}" if limit else ""
    print(f"{job:<44} {1000 * bare:8.2f} {1000 * ours:8.2f} {ours / bare:6.2f}x  {goal}")


def main() -> None:
    exe = executable()
    small, deep = (make_core(exe, [depth], env={"CRASH": "1"}) for depth in (3, 1_000_000))
    print(f"{'CPU time, ms':<44} {'without':>8} {'with':>8}")
    for name in ("gdb", "lldb"):
        ours, bare = (measure(in_debugger(name, None, load=load), 15).cpu for load in (True, False))
        row(f"{name}: start", ours, bare, 1.3)
    plain = plain_backtrace(small).cpu
    row(
        "gdb: small core, ghc-stack against bt",
        measure(in_debugger("gdb", small, "ghc-stack"), 9).cpu,
        plain,
        3,
    )
    row("gdb: small core, bt", measure(in_debugger("gdb", small, "bt")).cpu, plain)
    row("gdb: a million frames, bt", measure(in_debugger("gdb", deep, "bt")).cpu, plain_backtrace(deep).cpu)
    with tempfile.TemporaryDirectory() as folder:
        (Path(folder) / "loop.c").write_text(C_PROGRAM)
        check_output(["gcc", "-g", "loop.c", "-o", "loop"], cwd=folder)
        in_c, in_haskell = ["tbreak main", "run"], ["tbreak Main_zdwdescend_info", RUN_DEEP]
        one_by_one = [f"python for _ in range({STEPS}): gdb.execute('stepi')"]
        for job, program, start, step in [
            ("one stepi in a C program", Path(folder) / "loop", in_c, one_by_one),
            ("one stepi in Haskell code", exe, in_haskell, one_by_one),
            ("each step of `stepi N` in Haskell code", exe, in_haskell, [f"stepi {STEPS}"]),
        ]:
            row(f"gdb: {job}", *(extra_per_step(program, start, step, load) for load in (True, False)))
    start = ["ghc break Main.descend", RUN_DEEP, "delete"]
    steps = [f"python for _ in range({STEPS}): gdb.execute('ghc step', to_string=True)"]
    print(f"{'gdb: one `ghc step`':<44} {'':>8} {1000 * extra_per_step(exe, start, steps, load=True):8.2f}")


if __name__ == "__main__":
    main()
