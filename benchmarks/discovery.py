"""Finding the runtime in large programs, against the time that a debugger takes to open the same core."""

from __future__ import annotations

from tests.releases import RELEASES, WITH_SYMBOLS, aborted
from tests.support import CORE_INTERFACES

from .timing import measure, opening, product, verdict


def main() -> None:
    print(f"{'program':<30} {'command':<8} {'via':<5} {'opening':>8} {'ours':>7} {'limit':>7}")
    largest = next(release for release in RELEASES if release.name == "pandoc")
    for release, command in ((largest, "runtime"), (largest, "stack"), (WITH_SYMBOLS, "stack")):
        core = aborted(release, busy=False)
        label = f"{release.name}, {core.exe.stat().st_size >> 20} MB"
        limit = 0.5 if release is WITH_SYMBOLS else max(2 * opening("gdb", core), 1)
        for interface in CORE_INTERFACES:
            alone = opening(interface, core)
            ours = measure(product(interface, core, command), runs=3).cpu - alone
            print(
                f"{label:<30} {command:<8} {interface:<5} {alone:7.2f}s {ours:6.2f}s {limit:6.2f}s  "
                f"{verdict(ours, limit)}"
            )


if __name__ == "__main__":
    main()
