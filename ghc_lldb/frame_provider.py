"""Haskell frames in lldb's own backtrace, through the scripted frame providers of lldb 22.

lldb's own frames stay up to the first in Haskell code, so stepping is unchanged. The rest are replaced.
"""

from __future__ import annotations

from itertools import count
from typing import TYPE_CHECKING, Any

import lldb
from lldb.plugins.scripted_frame_provider import ScriptedFrameProvider
from lldb.plugins.scripted_process import ScriptedFrame

from ghc_common import log
from ghc_common.commands.native import FRAME_LIMIT
from ghc_common.debugger.debuggee import activation_at
from ghc_common.debugger.thread_frames import Caption, EntriesIntoHaskell, find_source
from ghc_common.errors import InspectError

from .session import debuggee_of
from .unwind_plans import caller_registers

if TYPE_CHECKING:
    from collections.abc import Iterator

    from ghc_common.debugger.debuggee import Debuggee

_MAX_ADDED_FRAMES = 10_000
# Using an SBValue here aborts lldb, which is holding the frames' lock. So the only registers to be had are
# pc, sp and fp.
_SP_IS_FP = ("x86_64", "i386")


class _AddedFrame(ScriptedFrame):  # type: ignore[misc]
    """lldb prefers a symbol to any name that it is given, so a Haskell frame has no pc."""

    def __init__(self, thread: lldb.SBThread, index: int, what: Caption | int) -> None:
        super().__init__(thread, lldb.SBStructuredData())
        self._index = index
        self._what = what

    def get_id(self) -> int:
        return self._index

    def get_pc(self) -> Any:
        return self._what if isinstance(self._what, int) else lldb.LLDB_INVALID_ADDRESS

    def get_function_name(self) -> str | None:
        return None if isinstance(self._what, int) else self._what.title

    def is_artificial(self) -> bool:
        return False

    def get_register_info(self) -> None:
        return None

    def get_register_context(self) -> None:
        return None

    def get_symbol_context(self) -> lldb.SBSymbolContext:
        if isinstance(self._what, int):
            return self.target.ResolveLoadAddress(self._what - 1).GetSymbolContext(
                lldb.eSymbolContextEverything
            )
        context, (_, file, line) = lldb.SBSymbolContext(), self._what
        if file and line:
            entry = lldb.SBLineEntry()
            path = find_source(file, ["."], self.target.GetExecutable().fullpath)
            entry.SetFileSpec(lldb.SBFileSpec(path or file))
            entry.SetLine(line)
            context.SetLineEntry(entry)
        return context


_Answer = int | _AddedFrame  # a number stands for lldb's own frame


class HaskellFrameProvider(ScriptedFrameProvider):  # type: ignore[misc]
    def __init__(self, input_frames: lldb.SBFrameList, args: lldb.SBStructuredData) -> None:
        super().__init__(input_frames, args)
        self._known: list[_Answer] = []
        self._rest = self._frames()

    @staticmethod
    def get_description() -> str:
        return "Haskell frames, from ghc-inspect"

    def get_frame_at_index(self, index: int) -> _Answer | None:
        while len(self._known) <= index and (frame := next(self._rest, None)) is not None:
            self._known.append(frame)
        return self._known[index] if index < len(self._known) else None

    def _frames(self) -> Iterator[_Answer]:
        for index in count():
            frame = self.input_frames.GetFrameAtIndex(index)
            if index and not frame:
                return
            yield index
            if debuggee := self._if_haskell(frame):
                try:
                    added = zip(range(index + 1, index + _MAX_ADDED_FRAMES), self._older(debuggee, frame))
                    yield from (_AddedFrame(self.thread, number, what) for number, what in added)
                except InspectError as error:
                    yield _AddedFrame(self.thread, len(self._known), Caption(f"<{error}>"))
                return

    def _if_haskell(self, frame: lldb.SBFrame) -> Debuggee | None:
        with log.skipping("a Haskell frame", InspectError):
            debuggee = debuggee_of(self.process.GetTarget())[0]
            if debuggee.machine.cpu in _SP_IS_FP and debuggee.entry(frame.GetPC(), frame.GetSP()):
                return debuggee
        return None

    def _older(self, debuggee: Debuggee, frame: lldb.SBFrame) -> Iterator[Caption | int]:
        machine, os_thread = debuggee.machine, self.thread.GetThreadID()
        program = debuggee.quiet_program([thread.GetThreadID() for thread in self.process])
        entries = EntriesIntoHaskell(program, os_thread, FRAME_LIMIT)
        names = (machine.pc, machine.c_sp, machine.stg_registers["Sp"])
        registers: dict[str, int] | None = dict(zip(names, (frame.GetPC(), frame.GetSP(), frame.GetFP())))
        while registers and (pc := registers[machine.pc]):
            if entry := debuggee.entry(pc, registers[machine.c_sp]):
                if frames := entries.at(entry.c_sp, activation_at(program, os_thread, registers)):
                    yield from frames.captions()
                registers = entry.caller
            else:
                yield pc
                registers = caller_registers(self.target, program.memory, registers)
