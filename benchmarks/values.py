"""Showing large values, beside gdb's own `bt` on the same core."""

from tests.support import CORE_INTERFACES, DEFAULT_GHC
from tests.values.samples import Values, values_core

from .timing import measure, opening, plain_backtrace, product

CASES = [
    ("a small value", "unboxed", ""),
    ("a map of 20,000", "big-map", ""),
    ("a list of a million", "million", ""),
    ("the same map, whole", "big-map", "-n 0"),
    ("100,000 levels, whole", "deep", "-d 0"),
]


def main() -> None:
    values = Values(values_core(DEFAULT_GHC))
    yardstick = plain_backtrace(values.core).cpu
    print(f"CPU time beyond opening the core, in units of gdb's bt ({yardstick:.2f} s)")
    for interface in CORE_INTERFACES:
        start = opening(interface, values.core)
        for title, name, options in CASES:
            cost = measure(product(interface, values.core, f"closure {values.pointer(name):#x} {options}"), 2)
            seconds = cost.cpu - start
            print(f"{interface:5}{title:24}{seconds:6.2f} s{seconds / yardstick:6.1f}{cost.peak_mb:6.0f} MB")


if __name__ == "__main__":
    main()
