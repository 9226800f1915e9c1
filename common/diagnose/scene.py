"""The state of a process at a crash: everything that the diagnoses ask about."""

from __future__ import annotations

import re
from contextlib import suppress
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

from ..binary.code_name import Name, NamedBy
from ..cstack.frames import CRun, c_runs
from ..cstack.words import is_sigreturn, signal_context
from ..errors import InspectError
from ..stacks.frame_names import describe_frame
from ..target.backend import Fault
from .access import SI_KERNEL, faulting_access
from .messages import Barf, find_barf
from .places import Place, locate

if TYPE_CHECKING:
    from collections.abc import Iterator

    from ..cstack.frames import CFrame
    from ..privacy import Privacy
    from ..rts.threads import Thread
    from .access import Access
    from .process import Process

_BYTECODE = Name(source=NamedBy.BYTECODE)
_NAMED_FRAMES = 64
_SIGNATURE_FRAMES = 3
_MAX_CALLBACKS = 10_000
_LIBRARY_MODULE = re.compile(r"(?:GHCi?|Data|Control|Foreign|System|Unsafe|Text)\.")
# x86's exception numbers, as a signal's saved context has them.
_TRAPS = {6: ("SIGILL", 2), 13: ("SIGSEGV", SI_KERNEL), 14: ("SIGSEGV", 1)}


class Handled(NamedTuple):
    """A fault that a signal handler caught, before it ended the process by another signal."""

    fault: Fault
    registers: dict[str, int]


def was_sent(fault: Fault) -> bool:
    """Whether a process sent the signal, as opposed to the CPU raising it."""
    return fault.code is not None and fault.code <= 0


def handled_fault(process: Process, fault: Fault) -> Handled | None:
    sp = process.backend.registers(fault.thread).get(process.machine.c_sp)
    if sp is None or not process.is_x86_64 or not was_sent(fault):
        return None
    words = process.stack_words(sp)[1]
    returns = {value for value in filter(process.is_code, set(words)) if is_sigreturn(process.memory, value)}
    for index in (index for index, value in enumerate(words) if value in returns):
        registers = signal_context(words, index)
        if trap := _TRAPS.get(registers.pop("trapno", 0)):
            signal, code = trap
            address = {1: registers["cr2"], 2: registers["rip"]}.get(code, 0)
            registers = {name: registers[name] for name in registers if name.startswith("r")}
            return Handled(Fault(fault.thread, signal, code, address), registers)
    return None


class Scene:
    def __init__(self, process: Process, fault: Fault, privacy: Privacy) -> None:
        self.process = process
        self.stop = process.stop
        self.privacy = privacy
        self.ending = fault
        own = Handled(fault, process.backend.registers(fault.thread))
        self.fault, self.registers = handled_fault(process, fault) or own
        self.pc = self.registers.get(process.machine.pc, 0)
        self.runs = c_runs(process, fault.thread, self.registers)
        self._lost_callers = self.access is not None and self.access.verb == "return"
        if self._lost_callers and self.runs[0].frames:
            self.runs = [CRun(self.runs[0].frames[:1], None)]
        self.c_frames = self.runs[0].frames  # from the fault to the nearest Haskell code
        self.in_haskell = not self.c_frames and self.runs[0].haskell_caller is not None
        self.problems: list[str] = []

    @cached_property
    def access(self) -> Access | None:
        return faulting_access(self.process, self.fault, self.registers)

    @cached_property
    def barf(self) -> Barf | None:
        return find_barf(self) if self.fault.signal == "SIGABRT" else None

    @property
    def has_caller(self) -> bool:
        """Whether the innermost frame has only just been called: its return address tops the stack."""
        caller = self.c_frames[1] if len(self.c_frames) > 1 else self.runs[0].haskell_caller
        return caller is not None and caller.sp - self.c_frames[0].sp <= 3 * self.process.machine.word_size

    def locate(self, address: int) -> Place:
        return locate(self.process, address)

    def word(self, word: int, *sources: int) -> str:
        """As a report may show it. The faulting address tells as much as the pointer that led to it."""
        if self.access and word in (self.access.address, self.fault.address):
            sources += (self.access.pointer,)
        return self.privacy.word(word, *sources)

    def stg_register(self, name: str) -> int:
        return self.registers.get(self.process.machine.stg_registers[name], 0)

    def function_name(self, frame: CFrame) -> str:
        return frame.function(self.process)

    def frame_in(self, pattern: str) -> CFrame | None:
        """The innermost of `c_frames` whose function's name matches."""
        matches = re.compile(pattern).fullmatch
        return next((frame for frame in self._distinct_frames if matches(self.function_name(frame))), None)

    def frame_in_library(self, prefix: str) -> CFrame | None:
        named = ((frame, self.process.file_name(frame.instruction) or "") for frame in self._distinct_frames)
        return next((frame for frame, file in named if file.startswith(prefix)), None)

    def frame_using(self, pattern: str) -> CFrame | None:
        """The innermost unnamed function that uses a matching string: what is left after `strip`."""
        process, matches = self.process, re.compile(pattern).match
        for frame in self._distinct_frames[:_NAMED_FRAMES]:
            extent = process.function_at(frame.instruction)
            anonymous = not self.function_name(frame) and not process.in_system_library(frame.pc)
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
            frames = (
                frames[: frames.index(glue)] if glue else frames
            )  # The interpreter calls C through libffi.
        own = (frame for frame in frames if not self.process.in_system_library(frame.pc))
        return next(own, frames[-1] if frames else None)

    def c_title(self, frame: CFrame) -> str:
        title = frame.title(self.process, self.privacy)
        return f"{title} ({frame.location})" if frame.location else title

    def c_signature(self, frame: CFrame | None) -> str:
        """A function's name or, without one, its size, which edits elsewhere leave alone."""
        if frame is None:
            return ""
        extent = self.process.function_at(frame.instruction)
        return self.function_name(frame) or (f"C function of {len(extent)} bytes" if extent else "C")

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
        with suppress(InspectError):
            return [self.stop.threads.current()] if self.stop and not self.threads else []
        return []

    def haskell_names(self, thread: Thread | None) -> Iterator[Name]:
        """The named code of a thread, innermost first. The code that is executing needs no thread."""
        stop, caller = self.stop, self.runs[0].haskell_caller
        if stop is None:
            return
        executing = thread is None or (thread in self.threads[:1] and not thread.in_foreign_call)
        if caller and executing and self.process.is_code(caller.instruction):
            name = stop.names.of_code(caller.instruction)
            yield name._replace(location=f"near {name.location}") if name.approximate else name
        with suppress(InspectError):
            stack = stop.backtrace(thread).stack if thread else ()
            seen = set()
            for index, key in enumerate(stack.keys if stack else ()):
                if key not in seen:
                    seen.add(key)
                    described = describe_frame(stop, stack[index])
                    if described.kind in ("return", "update"):
                        yield described.name
                    elif described.kind == "bytecode":
                        yield _BYTECODE
                    if len(seen) == _NAMED_FRAMES:
                        break

    @cached_property
    def _own_names(self) -> list[Name]:
        names = self.haskell_names(next(iter(self.threads), None))
        return [name for name in names if name.source != "runtime"]

    @cached_property
    def site(self) -> str:
        """The Haskell code that led to the fault, and the nearest of the user's if that is not."""
        names = self._own_names
        named = [name for name in names if name.name and name.module]
        outer = next(filter(_is_users, names), None) or next(iter(named), None)
        inner = names[0] if names and names[0] in named else None
        unnamed = "interpreted code" if names[:1] == [_BYTECODE] else "unnamed Haskell code"
        if not inner and names and names[0].location:
            unnamed = f"Haskell code ({names[0].location})"
            outer = outer if outer and _is_users(outer) else None
        titles = [_title(inner) if inner else unnamed, *([_title(outer)] if outer else [])]
        return " under ".join(dict.fromkeys(titles))

    def haskell_signature(self, thread: Thread | None = None) -> list[str]:
        names = self._own_names if thread is None else list(self.haskell_names(thread))
        chosen = list(filter(_is_users, names)) or [name for name in names if name.module and name.name]
        # GHC numbers the pieces of a binding, and an edit elsewhere can renumber them.
        stable = (
            re.sub(r"\d+$" if name.source != "ipe" else "$", "", name.qualified or "") for name in chosen
        )
        return list(dict.fromkeys(stable))[:_SIGNATURE_FRAMES] or self._shapes(thread)

    def _shapes(self, thread: Thread | None) -> list[str]:
        """With no names at all, the layouts of the innermost frames tell one place from another."""
        stop, caller = self.stop, self.runs[0].haskell_caller
        shapes = []
        with suppress(InspectError):
            if stop and caller and not thread and (table := stop.names.table_before(caller.instruction)):
                shapes.append(f"{table.type.name}+{caller.pc - table.address}")
            for chosen in [thread] if thread else self.threads[:1]:
                stack = stop.backtrace(chosen).stack if stop else ()
                tables = (stack[index].table for index in range(min(len(stack), _NAMED_FRAMES)))
                shapes += [f"{table.type.name}:{table.layout:x}" for table in tables]
        return list(dict.fromkeys(shapes))[:_SIGNATURE_FRAMES]

    @property
    def signature(self) -> list[str]:
        """The C function and the Haskell code, for a crash that is identified by where it happened."""
        return [self.c_signature(self.culprit), *self.haskell_signature()]

    @property
    def names_own_code(self) -> bool:
        """Whether the thread has reached any of the user's code."""
        return any(map(_is_users, self._own_names))

    @property
    def context_of_abort(self) -> str:
        """As `context`, but for the code that called barf."""
        caller = self.barf.caller if self.barf else None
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


def _title(name: Name) -> str:
    return f"{name.qualified} ({name.location})" if name.location else name.qualified or ""


def _is_users(name: Name) -> bool:
    """Stock libraries come without provenance."""
    return bool(name.name and name.module and (name.location or not _LIBRARY_MODULE.match(name.module)))
