"""Every command through every interface, on a small program and a large one.

Times are CPU seconds of a session's first command; in the shell, of the whole process.
"""

import argparse
import json
import re
import shlex
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from ghc_common.commands.table import COMMANDS
from tests import crash_cases
from tests.support import CORE_INTERFACES, INTERFACES, Core, cli, debugger, session

from .large_program import large_core
from .timing import Cost, Process, in_debugger, measure, opening, plain_backtrace, product, verdict

# Below this, a ratio between interfaces measures noise.
NOTICEABLE_SECONDS = 0.15
# `ccs` needs a profiled program, `core` is the debugger's own loading, and the rest need one that can run.
UNTIMED = ("ccs", "core", "catch", "step", "next", "finish")


def command_lines(core: Core, scratch: Path, interface: str, only: str) -> Iterator[tuple[str, str]]:
    # A live process has addresses of its own, so every interface names the same static closure.
    value = "Main.main"
    top = json.loads(cli("stack", "--json", "--core", core.path).text)["thread"]["address"]
    arguments = {
        "closure": value,
        "info": value,
        "ipe": "Main",
        "where": top,
        "block": top,
        "block-chain": top,
        "break": "Main.main",
        "heap retainers": "I#",
        "heap find": "I#",
        "heap graph": "GHC.Internal.TopHandler.flushStdHandles",  # The runtime keeps this one alive.
        "symbol": value,
        "address": value,
        "heap diff": shlex.quote(str(core.path)),
        "heap report": f"-o {scratch / 'report.html'}",
    }
    for command in COMMANDS:
        wanted = re.search(only, command.name) if only else command.name.split()[0] not in UNTIMED
        if wanted and (command.in_shell or interface != "cli"):
            yield command.name, f"{command.name} {arguments.get(command.name, '')}".strip()


def at_stop(interface: str, core: Core, *commands: str) -> Process:
    kind, _, live = interface.partition("-")
    if not live:
        return in_debugger(kind, core, *commands)
    tool, program = debugger(kind), [core.exe, *core.live.args]
    start = [tool.load, "run"]
    if kind == "gdb":
        script = [word for line in (*start, *commands) for word in ("-ex", line)]
        return Process([*tool.argv, *script, "--args", *program], tool.env)
    after_crash = [word for line in (*commands, "kill", "quit") for word in ("-k", line)]
    script = [word for line in start for word in ("-o", line)]
    return Process([*tool.argv, *script, *after_crash, "--", *program], tool.env)


def first_use(interface: str, core: Core, command: str, runs: int) -> Cost:
    """A debugger reads its own clock around the command: its start varies by more than most commands take."""
    if interface == "cli":
        cost = measure(product(interface, core, command), runs)
        # The shell's triage starts gdb.
        return cost._replace(cpu=cost.cpu - (opening("gdb", core) if command == "triage" else 0))
    with tempfile.NamedTemporaryFile("r") as log:
        python = "python" if interface.startswith("gdb") else "script"
        clock = f"{python} print(__import__('time').process_time(), file=open({log.name!r}, 'a', 1))"
        cost = measure(at_stop(interface, core, clock, f"ghc {command}", clock), runs)
        readings = [float(line) for line in log]
    return cost._replace(cpu=min(after - before for before, after in zip(readings[::2], readings[1::2])))


def table(core: Core, runs: int, only: str) -> None:
    costs: dict[str, dict[str, Cost]] = {}
    with tempfile.TemporaryDirectory() as scratch:
        for interface in INTERFACES:
            for name, line in command_lines(core, Path(scratch), interface, only):
                costs.setdefault(name, {})[interface] = first_use(interface, core, line, runs)
                print(".", end="", flush=True)
    print(f"\n{'':<20}", *(f"{interface:>9}" for interface in INTERFACES), "  spread   peak  goal: 3x")
    for name, row in costs.items():
        times = [cost.cpu for cost in row.values()]
        spread = max(times) / max(min(times), NOTICEABLE_SECONDS)
        cells = (f"{row[interface].cpu:9.2f}" if interface in row else " " * 9 for interface in INTERFACES)
        peak = next(iter(row.values())).peak_mb
        print(f"{name:<20}", *cells, f"{max(spread, 1):7.1f}x {peak:4.0f} MB {verdict(spread, 3)}")


def start_up(small: Core, large: Core) -> None:
    plain = plain_backtrace(small).cpu
    for interface in CORE_INTERFACES:
        ratio = measure(product(interface, small, "stack"), 9).cpu / plain
        print(f"first stack, small core, {interface}: {ratio:.1f}x bt ({plain:.3f} s), {verdict(ratio, 3)}")
    for name in ("gdb", "lldb"):
        alone = opening(name, large)
        extra = measure(product(name, large, "stack")).cpu - alone
        print(f"first stack, large core, {name}: {alone:.2f} s + {extra:.2f} s, {verdict(extra, 0.5)}")
    with session("gdb", large) as opened:
        for line in (
            "ghc stack",
            "ghc closure Main.main",
            "complete ghc closure GHC.Driver.Ma",
            "complete ghc break Table1",
            "complete ghc st",
            "ghc threads",
            "ghc break Main.main",
        ):
            seconds = []
            for _ in range(2):
                start = time.perf_counter()
                opened.execute(line)
                seconds.append(time.perf_counter() - start)
            print(f"`{line}` on the large core: {1000 * seconds[0]:.0f} ms, then {1000 * seconds[1]:.0f} ms")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["start", "small", "large"], help="start, small or large")
    parser.add_argument("--scale", type=float, default=10, help="1 is 10,000 threads and 5 million closures")
    parser.add_argument("--only", default="", help="a regular expression for the commands' names")
    options = parser.parse_args()
    small = crash_cases.core("ffi_unsafe_null")
    large = large_core(options.scale) if options.parts != ["small"] else small
    if "start" in options.parts:
        start_up(small, large)
    for name, core, runs in (("small", small, 3), ("large", large, 1)):
        if name in options.parts:
            print(f"\nThe {name} program")
            table(core, runs, options.only)
    if "small" in options.parts and not options.only:
        print("\nA small profiled program")
        table(crash_cases.core("retainer_profile"), 3, "ccs")


if __name__ == "__main__":
    main()
