"""`ghc threads` and `triage` on many threads of five frames, against gdb's plain `bt` on a small core."""

from tests import crash_cases, hang_cases
from tests.support import CORE_INTERFACES

from .timing import measure, plain_backtrace, product, verdict

GOAL = 4
COUNTS = (10, 10_000, 100_000)
# All on one MVar; each with a label and an MVar of its own; in threadDelay; ended but referenced.
KINDS = ("queued", "apart", "sleeping", "finished")


def main() -> None:
    yardstick = plain_backtrace(crash_cases.core("ffi_unsafe_null")).cpu
    print(f"gdb's bt: {yardstick * 1000:.0f} ms; goal: {GOAL}x for {COUNTS[1]:,} threads, then linear")
    print(f"{'threads':<9} {'command':<19}" + "".join(f"{count:>9,}" for count in COUNTS) + "  us a thread")
    for kind in KINDS:
        cores = [hang_cases.core(f"crowd {kind} {count}") for count in COUNTS]
        runs = [(interface, "threads") for interface in CORE_INTERFACES]
        runs = [*runs, ("gdb", "threads --json")] if kind == KINDS[0] else runs[:2]
        for interface, command in [*runs, ("gdb", "triage")]:
            few, many, most = (measure(product(interface, core, command), runs=3).cpu for core in cores)
            each = (f"{(cost - few) / n * 1e6:5.1f}" for cost, n in zip((many, most), COUNTS[1:]))
            has_goal = interface != "lldb" and command == "threads"
            print(
                f"{kind:<9} {interface:<4} {command:<14}"
                + "".join(f"{cost / yardstick:8.1f}x" for cost in (few, many, most)),
                *each,
                verdict(many / yardstick, GOAL) * has_goal,
            )


if __name__ == "__main__":
    main()
