"""The C frames of an OS thread, including those that lie beyond Haskell code, where debuggers give up.

A debugger's frames are used as far as unwind tables vouch for them. The rest are found by search: a C stack
holds stale return addresses too, so the search keeps the chain in which most calls lead to the frame before.
"""

from __future__ import annotations

from collections import deque
from itertools import chain
from typing import TYPE_CHECKING, NamedTuple

from ..binary.zencoding import c_title
from .words import return_addresses

if TYPE_CHECKING:
    from collections.abc import Iterator

    from .process import Process

_MAX_UNWOUND_FRAMES = 128
_STG_RUN_SLACK = 512  # for the arguments of a call from Haskell, and for the registers that StgRun saves
# What a link between two frames adds to its chain's score. However long a stale piece of chain is, it must
# not pay for the contradiction at which it joins the real one; reaching Haskell code's caller pays for one.
_CONFIRMED, _UNKNOWN, _CONTRADICTED, _ACROSS_HASKELL = 2, -1, -(1 << 30), 3 << 29
_WRAPPER_BYTES = 128


class CFrame(NamedTuple):
    pc: int
    sp: int
    is_caller: bool  # pc is a return address
    searched: bool = False
    name: str | None = None  # the debugger's, which knows inlined functions and demangles
    location: str | None = None
    imported: str | None = None  # the name that it was called by, such as strlen for __strlen_avx2

    @property
    def instruction(self) -> int:
        """An address inside the instruction that is executing."""
        return self.pc - self.is_caller

    def function(self, process: Process) -> str:
        """Its name, the same with and without a debugger; empty if it has none."""
        return self.imported or process.symbol_name(self.instruction) or ""

    def title(self, process: Process) -> str:
        if not process.is_code(self.instruction) and not self.function(process):
            return f"{process.privacy.word(self.pc)}, which is not code"
        return c_title(self.name or self.function(process) or process.code_title(self.instruction))


class CRun(NamedTuple):
    """C frames that called one another, innermost first."""

    frames: list[CFrame]
    haskell_caller: CFrame | None  # the Haskell code that called the outermost of them


class _Link(NamedTuple):
    score: int
    pc: int
    sp: int
    inner: _Link | None
    is_haskell: bool
    is_unbounded: bool  # in a function whose extent is unknown, so that no call can be matched to it


class _Site(NamedTuple):
    """What a return address says about its call."""

    function: int | None  # that made the call
    callee: int | None
    is_haskell: bool
    may_lead_anywhere: bool
    may_call_stg_run: bool


def c_runs(process: Process, os_thread: int, registers: dict[str, int]) -> list[CRun]:
    """Innermost first, with Haskell code between one run and the next. The first may be empty."""
    machine = process.machine
    if machine.pc not in registers or machine.c_sp not in registers:
        return [CRun([], None)]
    top = CFrame(registers[machine.pc], registers[machine.c_sp], is_caller=False)
    in_haskell = _is_in_haskell(process, top, registers)
    frames = [top] if in_haskell else _unwound(process, os_thread, top)
    last = frames.pop()
    in_haskell = in_haskell or process.is_haskell_code(last.instruction)
    link = registers.get(machine.link_register or "") if not last.is_caller else None
    runs = []
    for frame, is_haskell in [(last, in_haskell), *_Search(process).beyond(last, in_haskell, link)]:
        if is_haskell:
            runs.append(_named_run(process, frames, frame))
            frames = []
        else:
            frames.append(frame)
    return [*runs, _named_run(process, frames, None)]


def _named_run(process: Process, frames: list[CFrame], haskell_caller: CFrame | None) -> CRun:
    for index, caller in enumerate([*frames[1:], haskell_caller][: min(len(frames), _MAX_UNWOUND_FRAMES)]):
        frame = frames[index]
        crosses = caller and process.images.at(frame.pc) is not process.images.at(caller.pc)
        if caller and crosses and (process.in_system_library(frame.pc) or not frame.function(process)):
            frames[index] = frame._replace(imported=process.imported_name(caller.pc))
    return CRun(frames, haskell_caller)


def _is_in_haskell(process: Process, top: CFrame, registers: dict[str, int]) -> bool:
    if process.is_code(top.pc) or process.stop is None:
        return process.is_haskell_code(top.pc)
    # Haskell code goes astray by a jump, which leaves no return address, and C by a call.
    machine, runtime = process.machine, process.stop.runtime
    back = registers.get(machine.link_register) if machine.link_register else process.word_at(top.sp)
    if back and process.follows_call(back) and not (machine.link_register and process.is_haskell_code(back)):
        return False
    capability = registers.get(machine.stg_registers["BaseReg"], 0) - runtime.layout.offset("Capability.r")
    return process.bytes_at(capability + runtime.layout.offset("Capability.in_haskell"), 1) == b"\1"


def _unwound(process: Process, os_thread: int, top: CFrame) -> list[CFrame]:
    def lacks_tables(pc: int) -> bool:
        image = process.images.at(pc)
        return image is None or not (image.has_c_unwind_data(pc) or image.has_c_unwind_data(pc - 1))

    native = process.backend.native_frames(os_thread, _MAX_UNWOUND_FRAMES, lacks_tables) or []
    # The frames of a signal handler come before that of the fault which it handles.
    first = next((n for n, frame in enumerate(native) if frame.pc == top.pc), len(native))
    frames = []
    for frame in native[first:]:
        if frame.is_caller and not process.is_code(frame.pc):
            break
        # Without debug information a debugger gives the nearest symbol, however far away it is.
        trusted = frame.source or (process.symbol_name(frame.pc - frame.is_caller) or "").startswith("_Z")
        location = f"{frame.source.file}:{frame.source.line}" if frame.source else None
        name = frame.name if trusted else None
        frames.append(CFrame(frame.pc, frame.c_sp, frame.is_caller, name=name, location=location))
    return frames or [top]


class _Search:
    def __init__(self, process: Process) -> None:
        self._process = process
        constants = process.stop.runtime.layout.constants if process.stop else {}
        # StgRun sets this much aside for Haskell code to spill registers into.
        self._reserved = constants.get("RESERVED_C_STACK_BYTES", 0)
        self._jumps: dict[int, set[int]] = {}

    def beyond(self, last: CFrame, in_haskell: bool, link: int | None) -> list[tuple[CFrame, bool]]:
        """The frames outside `last`, each with whether it is Haskell code."""
        first = _Link(0, last.pc, last.sp, None, in_haskell, self._function(last.instruction) is None)
        best = None if in_haskell else first  # the best chain that ends in C
        by_function = {} if in_haskell else {self._function(last.instruction): first}
        in_haskell_code = deque([first] if in_haskell else [])
        # On Windows only a function that leaves the stack alone has no unwind data.
        is_leaf = self._process.machine.system == "windows" and first.is_unbounded and not last.is_caller
        winner, just_called = first, is_leaf or not self._process.is_code(last.pc)
        for pc, sp, site in self._return_addresses(last.sp, link):
            while in_haskell_code and sp - in_haskell_code[0].sp > self._reserved + _STG_RUN_SLACK:
                in_haskell_code.popleft()
            inner, score = best, (best.score if best else 0)
            if just_called and best is first and sp - last.sp <= self._process.machine.word_size:
                score += _CONFIRMED
            else:
                score += _UNKNOWN if site.may_lead_anywhere or (best and best.is_unbounded) else _CONTRADICTED
            called = self._called(site.callee, by_function, best) if site.callee and best else None
            if called and called.score + _CONFIRMED > score:
                inner, score = called, called.score + _CONFIRMED
            for haskell in in_haskell_code:
                across = sp - haskell.sp > self._reserved and site.may_call_stg_run
                if across and (inner is None or haskell.score + _ACROSS_HASKELL > score):
                    inner, score = haskell, haskell.score + _ACROSS_HASKELL
            if inner is None:
                continue
            found = _Link(score, pc, sp, inner, site.is_haskell, site.function is None)
            winner = found if score > winner.score else winner
            if site.is_haskell:
                in_haskell_code.append(found)
                continue
            if site.function not in by_function or score > by_function[site.function].score:
                by_function[site.function] = found
            best = found if best is None or score > best.score else best
        frames = []
        while winner.inner:
            frames.append((CFrame(winner.pc, winner.sp, is_caller=True, searched=True), winner.is_haskell))
            winner = winner.inner
        return frames[::-1]

    def _return_addresses(self, sp: int, link: int | None) -> Iterator[tuple[int, int, _Site]]:
        """Each with the stack pointer of the frame that it returns to."""
        process, size = self._process, self._process.machine.word_size
        sites: dict[int, _Site | None] = {}
        slots = return_addresses(process.memory, process.is_code, sp, process.stack_pointers.values())
        for slot, value in chain([(sp - size, link)] if link else [], slots):
            if value not in sites:
                sites[value] = self._site(value) if process.follows_call(value) else None
            if site := sites[value]:
                yield value, slot + size, site

    def _site(self, return_address: int) -> _Site | None:
        process = self._process
        is_haskell = process.is_haskell_code(return_address - 1)
        if is_haskell and process.stop and process.stop.tables.find(return_address):
            return None
        if (process.file_name(return_address) or "").startswith("ld-"):
            return None  # The dynamic loader litters every stack as it binds symbols.
        callee = process.callee(return_address)
        enters = process.code.is_stg_run(callee, self._reserved) is not False
        function = self._function(return_address - 1)
        return _Site(function, callee, is_haskell, self._may_lead_anywhere(callee), enters)

    def _may_lead_anywhere(self, callee: int | None) -> bool:
        """True of an indirect call, and of a call to a wrapper that ends in an indirect jump."""
        extent = self._process.function_at(callee) if callee else None
        if extent is None or self._process.machine.cpu != "x86_64":
            return True  # Other CPUs' stubs for shared libraries are not followed.
        return len(extent) <= _WRAPPER_BYTES and None in self._process.code.jumps(extent)

    def _function(self, address: int) -> int | None:
        extent = self._process.function_at(address)
        return extent.start if extent else None

    def _called(self, callee: int, chains: dict[int | None, _Link], best: _Link) -> _Link | None:
        """The best of the chains that a call can have led to, directly or by up to two tail calls."""
        if chains.get(callee) is best:
            return best  # Decoding, which is slow, could find none better.
        reached = {callee}
        for _ in range(2):
            reached = reached.union(*map(self._jumped_to, reached))
        return max(filter(None, map(chains.get, reached)), key=lambda link: link.score, default=None)

    def _jumped_to(self, function: int) -> set[int]:
        if function not in self._jumps:
            extent = self._process.function_at(function)
            targets = {*self._process.code.jumps(extent)} if extent else ()
            self._jumps[function] = {*filter(None, map(self._function, filter(None, targets)))}
        return self._jumps[function]
