"""`ghc triage` on small cores, against gdb's plain `bt` on the same core."""

from tests import crash_cases
from tests.support import CORE_INTERFACES

from .timing import measure, plain_backtrace, product, verdict

CASES = ("ffi_unsafe_null", "callback_crash", "coerce_apply", "c_stack_overflow", "retainer_profile")
GOAL = 4


def main() -> None:
    print(f"{'core':<18} {'via':<20} {'bt':>7} {'triage':>7} {'ratio':>6}  goal: {GOAL}x")
    for name in CASES:
        core = crash_cases.core(name)
        plain = plain_backtrace(core).cpu
        ways = {interface: product(interface, core, "triage") for interface in CORE_INTERFACES}
        ways["cli --debugger none"] = product("cli", core, "triage --debugger none")
        for way, process in ways.items():
            ours = measure(process).cpu
            ratio = ours / plain
            print(f"{name:<18} {way:<20} {plain:6.2f}s {ours:6.2f}s {ratio:5.1f}x  {verdict(ratio, GOAL)}")


if __name__ == "__main__":
    main()
