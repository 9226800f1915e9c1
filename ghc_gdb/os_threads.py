"""gdb's threads and their registers."""

from __future__ import annotations

import gdb

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ghc_common.debugger.debuggee import Debuggee
    from ghc_common.target.machine import Machine


def is_resumed() -> bool:
    """Whether gdb has only paused the thread, for a step or a condition. No event marks such a pause."""
    thread = gdb.selected_thread()
    return thread is not None and thread.is_running()


def kernel_id(thread: gdb.InferiorThread) -> int:
    pid, lwp, tid = thread.ptid
    return lwp or tid or pid


def register(frame: gdb.PendingFrame | gdb.Frame, name: str, machine: Machine) -> int:
    return int(frame.read_register(name)) % (1 << 8 * machine.word_size)


def registers_of(frame: gdb.PendingFrame | gdb.Frame, debuggee: Debuggee) -> dict[str, int]:
    """As far as gdb can recover them."""
    registers = {}
    for name in debuggee.register_names:
        try:
            registers[name] = register(frame, name, debuggee.machine)
        except gdb.error:
            continue
    return registers
