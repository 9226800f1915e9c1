"""The state of a process at a crash: everything that the diagnoses ask about."""

from __future__ import annotations

import re
from functools import cached_property
from typing import TYPE_CHECKING

from .. import log
from ..binary.code_name import NamedBy
from ..cstack.frames import CRun, c_runs
from ..cstack.words import return_addresses
from ..errors import InspectError
from ..target.cpu.code import AccessKind
from ..target.signals import was_sent
from .access import faulting_access
from .haskell_site import SIGNATURE_FRAMES, name_signature, shape_signature, site_words, stack_names

if TYPE_CHECKING:
    from ..binary.code_name import Name
    from ..cstack.frames import CFrame
    from ..cstack.process import Process
    from ..rts.threads import Thread
    from ..target.backend import Fault

_NAMED_FRAMES = 64
_MAX_CALLBACKS = 10_000


def _first_fault(process: Process, ending: Fault) -> tuple[dict[str, int], Fault]:
    """A signal handler may have caught a fault, and then ended the process by another signal."""
    registers = process.backend.registers(ending.thread)
    sp = registers.get(process.machine.c_sp)
    if sp is not None and was_sent(ending):
        for slot, value in return_addresses(
            process.memory, process.is_code, sp, process.stack_pointers.values()
        ):
            if process.code.is_sigreturn(value):
                saved, fault = process.code.interrupted(slot, ending.thread)
                if fault:
                    return saved, fault
    return registers, ending


class Scene:
    def __init__(self, process: Process, fault: Fault) -> None:
        self.process = process
        self.stop = process.stop
        self.ending = fault
        self.registers, self.fault = _first_fault(process, fault)
        self.access = faulting_access(process, self.fault, self.registers)
        self.pc = self.registers.get(process.machine.pc, 0)
        self.runs = c_runs(process, fault.thread, self.registers)
        self._lost_callers = self.access is not None and self.access.use is AccessKind.RETURN
        if self._lost_callers and self.runs[0].frames:
            self.runs = [CRun(self.runs[0].frames[:1], None)]
        self.c_frames = self.runs[0].frames  # from the fault to the nearest Haskell code
        self.in_haskell = not self.c_frames and self.runs[0].haskell_caller is not None
        self.problems: list[str] = []

    @property
    def has_caller(self) -> bool:
        """Whether the innermost frame has only just been called: its return address tops the stack."""
        caller = self.c_frames[1] if len(self.c_frames) > 1 else self.runs[0].haskell_caller
        return caller is not None and caller.sp - self.c_frames[0].sp <= 3 * self.process.machine.word_size

    def word(self, word: int, *sources: int) -> str:
        """As a report may show it. The faulting address tells as much as the pointer that led to it."""
        if self.access and word in (self.access.address, self.fault.address):
            sources += (self.access.pointer,)
        return self.process.privacy.word(word, *sources)

    def stg_register(self, name: str) -> int:
        return self.registers.get(self.process.machine.stg_registers[name], 0)

    def frame_in(self, pattern: str) -> CFrame | None:
        """The innermost of `c_frames` whose function's name matches."""
        matches = re.compile(pattern).fullmatch
        return next((frame for frame in self._distinct_frames if matches(frame.function(self.process))), None)

    def frame_in_library(self, prefix: str) -> CFrame | None:
        named = ((frame, self.process.file_name(frame.instruction) or "") for frame in self._distinct_frames)
        return next((frame for frame, file in named if file.startswith(prefix)), None)

    def frame_using(self, pattern: str) -> CFrame | None:
        """The innermost unnamed function that uses a matching string: what is left after `strip`."""
        process, matches = self.process, re.compile(pattern).match
        for frame in self._distinct_frames[:_NAMED_FRAMES]:
            extent = process.function_at(frame.instruction)
            anonymous = not frame.function(self.process) and not process.in_system_library(frame.pc)
            if extent and anonymous and any(map(matches, process.strings_used_in(extent))):
                return frame
        return None

    @cached_property
    def _distinct_frames(self) -> list[CFrame]:
        first: dict[int, CFrame] = {}
        for frame in self.c_frames:
            first.setdefault(frame.pc, frame)
        return list(first.values())

    @cached_property
    def culprit(self) -> CFrame | None:
        """The innermost C frame that is not the system's own, or else the system function that was called."""
        frames = [frame for frame in self._distinct_frames if self.process.is_code(frame.instruction)]
        if self.frame_in("ffi_call") and (glue := self.frame_in_library("libffi")) in frames[1:]:
            frames = frames[: frames.index(glue)] if glue else frames  # The interpreter calls C through it.
        own = (frame for frame in frames if not self.process.in_system_library(frame.pc))
        return next(own, frames[-1] if frames else None)

    def c_title(self, frame: CFrame) -> str:
        return frame.placed_title(self.process)

    def c_signature(self, frame: CFrame | None) -> str:
        return frame.signature(self.process) if frame else ""

    @cached_property
    def threads(self) -> list[Thread]:
        """The Haskell thread that led to the fault, then those that it is a callback of."""
        if self.stop is None:
            return []
        threads = self.stop.threads
        chain: list[Thread] = []
        try:
            # Only the threaded runtime records its OS threads. Otherwise the C stack has to show the link.
            interpreting = self.frame_in("interpretBCO|ffi_call")
            cut_off = self._lost_callers and self.fault.thread == min(self.process.stack_pointers)
            if self.runs[0].haskell_caller or interpreting or cut_off or self.stop.runtime.way.threaded:
                thread = threads.on_os_thread(self.fault.thread)
                while thread and len(chain) < _MAX_CALLBACKS:
                    chain.append(thread)
                    thread = threads.caller_of(thread)
        except InspectError as error:
            self.problems.append(f"the Haskell thread cannot be read: {error}")
        if self.runs[0].haskell_caller and not chain and not self.problems:
            self.problems.append("the Haskell thread cannot be read, so its frames are missing")
        return chain

    @cached_property
    def bystanders(self) -> list[Thread]:
        """For a fault that no Haskell thread led to: the one that is most likely of interest."""
        with log.skipping("the current thread", InspectError):
            return [self.stop.threads.current()] if self.stop and not self.threads else []
        return []

    @cached_property
    def _names(self) -> list[Name]:
        """The Haskell code that led to the fault, innermost first. What is executing needs no thread."""
        stop, caller, names = self.stop, self.runs[0].haskell_caller, []
        in_safe_call = self.threads and self.threads[0].in_foreign_call
        if stop and caller and not in_safe_call and self.process.is_code(caller.instruction):
            name = stop.names.of_code(caller.instruction)
            if name.source is not NamedBy.RUNTIME:
                names.append(name._replace(location=f"near {name.location}") if name.approximate else name)
        with log.skipping("the thread's frames", InspectError):
            names += stack_names(stop, stop.backtrace(self.threads[0]).stack) if stop and self.threads else ()
        return names

    @property
    def site(self) -> str:
        return site_words(self._names)

    def haskell_signature(self, outer: Thread | None = None) -> list[str]:
        """Of the Haskell code that led to the fault, or of a thread that that is a callback of."""
        stop, caller, shapes = self.stop, self.runs[0].haskell_caller, []
        if stop is None or (outer is None and name_signature(self._names)):
            return name_signature(self._names)
        if caller and not outer and (table := stop.names.table_before(caller.instruction)):
            shapes.append(f"{table.type.name}+{caller.pc - table.address}")
        with log.skipping("the thread's frames", InspectError):
            for thread in [outer] if outer else self.threads[:1]:
                stack = stop.backtrace(thread).stack
                shapes = name_signature(list(stack_names(stop, stack))) or shapes + shape_signature(stack)
        return shapes[:SIGNATURE_FRAMES]

    @property
    def signature(self) -> list[str]:
        """The C function and the Haskell code, for a crash that is identified by where it happened."""
        return [self.c_signature(self.culprit), *self.haskell_signature()]

    @property
    def names_own_code(self) -> bool:
        """Whether the thread has reached any of the user's code."""
        return any(name.is_users for name in self._names)

    def context_of(self, caller: CFrame | None) -> str:
        """As `context`, but for one of the frames, such as the caller of barf."""
        if caller is None or caller not in self.c_frames:
            return f"{self.site}{self._callback}" if caller else self.context
        return f"the C function {self.c_title(caller)}" + (f", under {self.site}" if self.threads else "")

    @property
    def context(self) -> str:
        """Words for who was executing, such as "the C function f, in a safe foreign call from Main.g"."""
        if self.in_haskell:
            return f"{self.site}{self._callback}"
        code = f"the C function {self.c_title(self.culprit)}" if self.culprit else "C code"
        return f"{code}, in {self.call}" if self.threads or self.runs[0].haskell_caller else code

    @property
    def call(self) -> str:
        safety = "a" if not self.threads else "a safe" if self.threads[0].in_foreign_call else "an unsafe"
        return f"{safety} foreign call from {self.site}{self._callback}"

    @property
    def _callback(self) -> str:
        return ", in a callback from C" if len(self.threads) > 1 else ""
