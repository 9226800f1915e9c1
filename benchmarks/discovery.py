"""Finding the runtime in large programs, against the time that a debugger takes to open the same core."""

import timeit

from ghc_common.loaded import Binary
from ghc_common.stop import Stop
from ghc_common.target.core_backend import CoreBackend
from tests.releases import RELEASES, WITH_SYMBOLS, Release, aborted
from tests.support import CORE_INTERFACES, build, make_core

from .heap import PROGRAM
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
    _census(largest)
    _new_stop(largest)


def _census(release: Release) -> None:
    """A small heap in a large binary, against a large heap in a small one."""
    large_heap = make_core(build(PROGRAM, flags=["-O", "-with-rtsopts=-T"]), ["tree", 5_000_000])
    ours, limit = (
        measure(product("cli", core, "heap census"), runs=3).cpu
        for core in (aborted(release, busy=True), large_heap)
    )
    print(f"census of {release.name}: {ours / limit:.2f} of one of 5M closures  {verdict(ours, limit)}")


def _new_stop(release: Release) -> None:
    core = aborted(release, busy=True)
    backend = CoreBackend(str(core.path), str(core.exe))
    binary = Binary(backend)
    alone, shared = (
        min(timeit.repeat(lambda known=known: Stop(backend, known).threads.running(), number=10)) / 10
        for known in (None, binary)
    )
    print(f"a stop's running threads: {shared * 1e6:.0f} us, {shared / alone:.3f} of a new binary's")


if __name__ == "__main__":
    main()
