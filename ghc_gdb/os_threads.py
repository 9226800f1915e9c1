"""gdb's threads."""

from __future__ import annotations

import gdb


def is_resumed() -> bool:
    """Whether gdb has only paused the thread, for a step or a condition. No event marks such a pause."""
    thread = gdb.selected_thread()
    return thread is not None and thread.is_running()


def kernel_id(thread: gdb.InferiorThread) -> int:
    pid, lwp, tid = thread.ptid
    return lwp or tid or pid
