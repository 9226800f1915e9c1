"""From a stop to the frames of a sample. Names are worked out once for each piece of code."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

from ..binary.closure_types import ClosureType
from ..binary.code_name import NamedBy
from ..binary.zencoding import c_title
from ..cstack.frames import c_runs
from ..cstack.process import Process
from ..errors import DamageError
from ..rts.collector import Phase, collector_phase
from ..stacks.frame_names import FrameKind, describe_frame, describe_running, holds_running_frame, instruction
from .capture import TOP_CHUNKS
from .samples import C_THREAD, COLLECTOR, OMITTED, SCHEDULER, Owner, Site

if TYPE_CHECKING:
    from ..cstack.frames import CFrame
    from ..cstack.live_sp import Activation
    from ..rts.threads import Thread
    from ..stacks.frame_names import FrameName
    from ..stackwalk import Stack
    from ..stop import Stop
    from .capture import Capture, Copied
    from .samples import Sites

_HEAP_OVERFLOW = 1  # what a thread returns to the scheduler when its nursery is full
_MAX_REMEMBERED, _MAX_SHAPES = 10_000, 16
_WITH_CODE = (FrameKind.RETURN, FrameKind.UPDATE, FrameKind.RUNNING)
_BYTECODE = Site("[interpreted code]", None, Owner.USER)


class _CCode(NamedTuple):
    title: str
    is_hidden: bool  # in a system library, which has symbols only for what it exports


class SiteReader:
    """Raises DamageError for a stack that cannot be read whole."""

    def __init__(self, capture: Capture) -> None:
        self._capture = capture
        self._frames: dict[int, Site | None] = {}  # by a stack's keys
        self._running: dict[int, Site | None] = {}  # by pc
        self._c_stacks: dict[tuple[str, int], list[tuple[list[tuple[int, int]], list[Site]]]] = {}
        self._c_code: dict[int, _CCode] = {}  # by pc

    def of_os_thread(self, stop: Stop, os_thread: int, copied: Copied) -> Sites:
        """What an OS thread is spending its time on."""
        if copied.tso:
            thread = stop.threads.at(copied.tso)
            if not thread.in_foreign_call:
                return self.of_thread(stop, thread, copied) or (SCHEDULER,)
        if copied.capability and _is_collecting(stop, copied):
            return COLLECTOR, *self._innermost_c(stop, os_thread)
        if copied.tso:
            return *self.of_thread(stop, thread, copied), *self._c_frames(stop, os_thread)
        if copied.capability:
            return SCHEDULER, *self._innermost_c(stop, os_thread)
        frames = self._c_frames(stop, os_thread)
        return COLLECTOR if any(f.function.startswith("nonmoving") for f in frames) else C_THREAD, *frames

    def of_thread(self, stop: Stop, thread: Thread, copied: Copied | None = None) -> Sites:
        _, activation, stack = stop.backtrace(thread, TOP_CHUNKS)
        inner: list[Site | None] = []
        skip = 0
        if activation:
            if activation.c_pc is not None:
                inner += reversed(self._c_frames(stop, activation.os_thread))
            inner.append(self._running_site(stop, activation))
            skip = holds_running_frame(stop, activation, stack)
        elif stop.threads.is_executing(thread) and not thread.interpreted:
            # It is on its way into or out of the scheduler, and its saved stack pointer is right.
            inner += [*self._innermost_c(stop, stop.backend.os_threads()[0]), SCHEDULER] if copied else []
        inner += self._stack_sites(stop, stack, skip)
        if len(stack.objects) == TOP_CHUNKS and stack[-1].table.type != ClosureType.STOP_FRAME:
            outer = list(filter(None, self._stack_sites(stop, self._oldest(stop, thread, stack, copied), 0)))
            # A recursion that reaches from one end to the other hides nothing.
            inner += outer if outer and outer[0] in inner else [OMITTED, *outer]
        return tuple(reversed(dict.fromkeys(filter(None, inner))))

    def _oldest(self, stop: Stop, thread: Thread, top: Stack, copied: Copied | None) -> Stack:
        known = self._capture.oldest_chunks
        if len(known) > _MAX_REMEMBERED:
            known.clear()
        start = copied.older if copied else top.objects[-1]
        chunk = known.pop(thread.id, 0) or self._capture.find_oldest(start)
        stack = stop.walker.walk(chunk, max_chunks=1)
        if not len(stack) or stack[-1].table.type != ClosureType.STOP_FRAME:
            raise DamageError(chunk, "the stack's oldest chunk has moved")
        known[thread.id] = chunk
        return stack

    def _stack_sites(self, stop: Stop, stack: Stack, skip: int) -> list[Site | None]:
        """Innermost first, and each once, which folds any recursion."""
        if stack.problem:
            raise DamageError(0, stack.problem)
        keys = dict.fromkeys(stack.keys[skip:])
        for key in keys.keys() - self._frames.keys():
            frame = stack[stack.keys.index(key)]
            # A plain update frame is named by its thunk, which may have been overwritten since the stop.
            is_plain = frame.table.type == ClosureType.UPDATE_FRAME and not frame.thunk
            self._frames[key] = None if is_plain else _site(describe_frame(stop, frame))
        return list(map(self._frames.__getitem__, keys))

    def _running_site(self, stop: Stop, activation: Activation) -> Site | None:
        pc = instruction(activation)
        if pc not in self._running:
            self._running[pc] = _site(describe_running(stop, activation))
        return self._running[pc]

    def _c_frames(self, stop: Stop, os_thread: int) -> list[Site]:
        """Outermost first, as far back as Haskell code."""
        registers, machine = stop.backend.registers(os_thread), stop.runtime.machine
        leaf = self._c_code_at(stop, registers[machine.pc])
        if len(self._c_stacks) > _MAX_REMEMBERED:
            self._c_stacks.clear()
        known = self._c_stacks.setdefault((leaf.title, registers[machine.c_sp]), [])
        # The search is slow, and the same calls leave the same return addresses in the same places.
        for returns, sites in known:
            if all(stop.memory.word_at(slot) == address for slot, address in returns):
                return sites
        frames, caller = c_runs(Process(stop.backend, stop), os_thread, registers)[0]
        sites = list(dict.fromkeys(self._c_sites(stop, frames)[::-1]))[::-1]
        callers = filter(None, [*frames[1:], caller])
        returns = [(frame.sp - machine.word_size, frame.pc) for frame in callers]
        known[:] = [(returns, sites), *known[:_MAX_SHAPES]]
        return sites

    def _c_sites(self, stop: Stop, frames: list[CFrame]) -> list[Site]:
        """Outermost first. An offset in libc says little, so it comes with the nearest caller's name."""
        sites, caller = [], ""
        for frame in reversed(frames):
            code = self._c_code_at(stop, frame.instruction)
            title = frame.imported or code.title
            if frame.imported or not code.is_hidden:
                caller = title
            elif caller:
                title += f" (under {caller})"
            sites.append(Site(title, None, Owner.C))
        return sites

    def _innermost_c(self, stop: Stop, os_thread: int) -> list[Site]:
        code = self._c_code_at(stop, stop.backend.registers(os_thread)[stop.runtime.machine.pc])
        # Only the call to it says that such code is `memcpy`.
        return self._c_frames(stop, os_thread)[-1:] if code.is_hidden else [Site(code.title, None, Owner.C)]

    def _c_code_at(self, stop: Stop, pc: int) -> _CCode:
        if pc not in self._c_code:
            process = Process(stop.backend, stop)
            symbol, extent = process.symbol_name(pc), process.function_at(pc)
            name = symbol or (extent and process.code_title(extent.start))
            title = c_title(name) if name else f"[{process.file_name(pc) or 'unnamed code'}]"
            self._c_code[pc] = _CCode(title, not symbol and process.in_system_library(pc))
        return self._c_code[pc]


def _is_collecting(stop: Stop, copied: Copied) -> bool:
    """The first and last moments of a collection leave no mark, but a full nursery always leads to one."""
    is_full = not copied.tso and stop.runtime.field(copied.capability, "Capability.r.rRet") == _HEAP_OVERFLOW
    return is_full or collector_phase(stop.runtime) is not Phase.NONE


def _site(frame: FrameName) -> Site | None:
    """None for the runtime's own frames, which stand for no code that has been called."""
    name = frame.name
    if frame.kind is FrameKind.BYTECODE:
        return _BYTECODE
    if frame.kind not in _WITH_CODE or frame.code is None:
        return None
    is_named = name.source not in (None, NamedBy.C)  # Otherwise it is told by its address.
    title = (is_named and name.qualified) or (
        f"[unnamed code in {name.place}]" if name.place else "[unnamed code]"
    )
    if name.instance:
        title += f" (instance {name.instance})"
    owner = (
        Owner.RUNTIME if name.source is NamedBy.RUNTIME else Owner.USER if name.is_users else Owner.LIBRARY
    )
    return Site(title, name.location, owner)
