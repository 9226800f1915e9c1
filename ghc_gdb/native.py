"""What only gdb can do: unwind C frames and evaluate expressions. The shell command needs no more of it."""

from __future__ import annotations

import os
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, TypeVar

import gdb

from ghc_common import log
from ghc_common.errors import InspectError
from ghc_common.target.backend import NativeFrame, SourceLine

from .os_threads import kernel_id, register

if TYPE_CHECKING:
    from collections.abc import Callable, Iterator

    from ghc_common.target.machine import Machine

T = TypeVar("T")

_SHOWN_BY_ADDRESS = (gdb.TYPE_CODE_STRUCT, gdb.TYPE_CODE_UNION, gdb.TYPE_CODE_ARRAY, gdb.TYPE_CODE_FUNC)


def _despite_unwinding(action: Callable[[], T]) -> T:
    """gdb's first use of a frame looks for its caller, and on s390x fails if it finds none. It looks once."""
    with suppress(gdb.error):
        return action()
    return action()


class NativeGdb:
    def __init__(self, inferior: gdb.Inferior, machine: Machine) -> None:
        self._inferior, self.machine = inferior, machine

    @contextmanager
    def _innermost_frame(self, wanted_id: int) -> Iterator[gdb.Frame]:
        """gdb reads frames only from the selected thread, so the user's selection is put back afterwards."""
        selected = gdb.selected_thread()
        wanted = next((thread for thread in self._inferior.threads() if kernel_id(thread) == wanted_id), None)
        if wanted is None:
            raise gdb.error("the thread has exited")
        if wanted == selected:
            yield _despite_unwinding(gdb.newest_frame)
            return
        frame = _despite_unwinding(gdb.selected_frame)
        try:
            wanted.switch()
            yield _despite_unwinding(gdb.newest_frame)
        finally:
            selected.switch()
            _despite_unwinding(frame.select)

    def _register(self, frame: gdb.Frame, name: str) -> int | None:
        try:
            return register(frame, name, self.machine)
        except (gdb.error, ValueError):
            return None

    def native_frames(self, thread: int, limit: int, is_last: Callable[[int], bool]) -> list[NativeFrame]:
        frames: list[NativeFrame] = []
        with log.skipping("the rest of a C stack", gdb.error), self._innermost_frame(thread) as newest:
            frame: gdb.Frame | None = newest
            is_caller = False
            while frame is not None and len(frames) < limit:
                line = frame.find_sal()
                frames.append(
                    NativeFrame(
                        frame.pc(),
                        self._register(frame, self.machine.c_sp) or 0,
                        self._register(frame, self.machine.stg_registers["Sp"]),
                        frame.name(),
                        _source_line(line),
                        is_caller,
                    )
                )
                if is_last(frame.pc()):
                    break
                if frame.type() != gdb.INLINE_FRAME:
                    is_caller = frame.type() != gdb.SIGTRAMP_FRAME
                frame = frame.older()
        return frames

    def source_line(self, address: int) -> SourceLine | None:
        return _source_line(gdb.find_pc_line(address))

    def evaluate(self, expression: str) -> int:
        try:
            try:
                value = gdb.parse_and_eval(expression)
            except gdb.error as error:
                if "unknown type" not in str(error):
                    raise
                value = gdb.parse_and_eval(f"&({expression})")  # A symbol with no debug information.
            if value.type.strip_typedefs().code in _SHOWN_BY_ADDRESS and value.address is not None:
                value = value.address
            return int(value) % (1 << 8 * self.machine.word_size)
        except gdb.error as error:
            raise InspectError(f"cannot read {expression!r} as an address: {error}") from None


def _source_line(line: gdb.Symtab_and_line) -> SourceLine | None:
    return (
        SourceLine(os.path.basename(line.symtab.filename), line.line) if line.symtab and line.line else None
    )
