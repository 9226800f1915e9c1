"""What a stack frame means, in Haskell's terms."""

from __future__ import annotations

import re
from enum import StrEnum
from typing import TYPE_CHECKING, NamedTuple

from .. import log
from ..binary.closure_types import FRAMES, FUNCTIONS, THUNKS, ClosureType, thunk_title
from ..binary.code_name import Author, Name, NamedBy
from ..errors import DamageError
from ..rts.cafs import cafs_by_black_hole
from .folding import FrameRole

if TYPE_CHECKING:
    from ..binary.info_tables import InfoTable
    from ..cstack.live_sp import Activation
    from ..discovery.runtime import Runtime
    from ..stackwalk import Stack
    from ..stop import Stop
    from .frames import Frame

T = ClosureType


class FrameKind(StrEnum):
    RUNNING = "running"
    RETURN = "return"
    UPDATE = "update"
    CATCH = "catch"
    CATCH_STM = "catch_stm"
    CATCH_RETRY = "catch_retry"
    ATOMICALLY = "atomically"
    FUNCTION = "function"
    BYTECODE = "bytecode"
    ANNOTATION = "annotation"
    UNDERFLOW = "underflow"
    RUNTIME = "runtime"
    STOP = "stop"


K = FrameKind

# The kind, the words for it and for the code that it holds, and the field that holds that.
_CONTROL_FRAMES = {
    T.CATCH_FRAME: (K.CATCH, "catch", ", with a handler", "StgCatchFrame.handler"),
    T.CATCH_STM_FRAME: (K.CATCH_STM, "catchSTM", ", with a handler", "StgCatchSTMFrame.handler"),
    T.CATCH_RETRY_FRAME: (K.CATCH_RETRY, "orElse", ", with an alternative", "StgCatchRetryFrame.alt_code"),
    T.ATOMICALLY_FRAME: (K.ATOMICALLY, "atomically", ", with a transaction", "StgAtomicallyFrame.code"),
    T.RET_FUN: (K.FUNCTION, "about to enter a function", "", "StgRetFun.fun"),
}
_FIXED_FRAMES = {
    T.STOP_FRAME: (K.STOP, "start of the thread"),
    T.RET_BCO: (K.BYTECODE, "interpreted code"),
    T.ANN_FRAME: (K.ANNOTATION, "stack annotation"),
    T.UNDERFLOW_FRAME: (K.UNDERFLOW, "link to an older stack chunk"),
}
_PLUMBING_TOPICS = {"mask": "mask", "keepAlive": "keepAlive#"}

_RUNTIME_FRAMES = {
    r"stg_ap_\w+": "applying the result to arguments",
    r"stg_(un)?maskAsyncExceptionszh\w*|stg_maskUninterruptiblezh\w*": "restoring the exception mask",
    r"stg_block_takemvar": "takeMVar",
    r"stg_block_putmvar": "putMVar",
    r"stg_block_readmvar": "readMVar",
    r"stg_block_throwto": "throwTo",
    r"stg_enter": "about to evaluate a closure",
    r"stg_ret_\w+": "about to return a value",
    r"stg_forceIO": "running an IO action",
    r"stg_restore_cccs\w*": "restoring the cost-centre stack",
    r"stg_sel_\d+_\w+|stg_sel_ret_\d+_\w+": "selecting a field",
    r"stg_keepAlive_frame": "keepAlive#",
    r"stg_prompt_frame": "prompt#",
}


class FrameName(NamedTuple):
    kind: FrameKind
    lead: str  # the words before the code's name, or all the words
    name: Name = Name()
    code: int | None = None  # the address of the code, where its name is part of the words

    @property
    def text(self) -> str:
        return self.words(with_address=True)

    def words(self, *, with_address: bool) -> str:
        """Code with no name is told by its address, unless that stands beside the words already."""
        if self.code is None:
            return self.lead
        return self.lead + self.name.frame_title(self.code if with_address else None)

    @property
    def role(self) -> FrameRole:
        author = self.name.author
        if self.kind in (K.STOP, K.ATOMICALLY, K.ANNOTATION):
            return FrameRole.LANDMARK
        if self.kind is K.BYTECODE:
            return FrameRole.USER
        if self.kind in (K.CATCH, K.CATCH_STM, K.CATCH_RETRY):
            return FrameRole.HANDLER if author is Author.USER else FrameRole.PLUMBING
        if author is Author.USER:
            return FrameRole.USER_LINE if self.name.location else FrameRole.USER
        if self.kind is K.RUNTIME or self.code is None:
            return FrameRole.PLUMBING
        return FrameRole.PACKAGE if author is Author.PACKAGE and self.name.name else FrameRole.LIBRARY

    @property
    def topic(self) -> str:
        """A word for the frame, in the line that stands for those that are folded away."""
        name = self.name
        if self.kind is K.RUNTIME:
            topics = (topic for part, topic in _PLUMBING_TOPICS.items() if part in (name.name or ""))
            return next(topics, "the runtime")
        if self.kind in (K.CATCH, K.CATCH_STM, K.CATCH_RETRY):
            return next(words for kind, words, *_ in _CONTROL_FRAMES.values() if kind is self.kind)
        return name.package or name.module or ("thunks" if self.kind is K.UPDATE else "unnamed code")


def describe_frame(stop: Stop, frame: Frame) -> FrameName:
    if frame.table.type == T.UPDATE_FRAME or frame.thunk:
        return _update(stop, frame)
    if frame.table.type in _FIXED_FRAMES:
        return FrameName(*_FIXED_FRAMES[frame.table.type])
    if frame.table.type in _CONTROL_FRAMES:
        kind, words, holding, field = _CONTROL_FRAMES[frame.table.type]
        code = _code_of(stop, stop.runtime.field(frame.address, field))
        name = stop.names.of_table(code) if code else Name()
        if code and name.name:
            return FrameName(kind, f"{words}{holding} in ", name, code.address)
        return FrameName(kind, f"{words}{holding} in {name.place}" if name.place else words, name)
    name = stop.names.of_table(frame.table)
    if name.source is not NamedBy.RUNTIME:
        return FrameName(K.RETURN, "", name, frame.table.address)
    meanings = (text for pattern, text in _RUNTIME_FRAMES.items() if re.fullmatch(pattern, name.name or ""))
    meaning = next(meanings, None)
    return FrameName(K.RUNTIME, f"{meaning} ({name.name})" if meaning else name.name or "", name)


def describe_running(stop: Stop, activation: Activation) -> FrameName:
    pc = instruction(activation)
    name, table = stop.names.of_code(pc), stop.names.table_before(pc)
    if not stop.runtime.is_code(pc):
        return FrameName(K.RUNNING, f"{activation.pc:#x}, which is not code", name)
    lead = thunk_title(table.type, "", name.inferred) if table and table.type in THUNKS else ""
    return FrameName(K.RUNNING, lead, name, activation.pc)


def instruction(activation: Activation) -> int:
    """An address in the instruction that Haskell code is at, which during a call to C is the call."""
    return activation.pc if activation.c_pc is None else activation.pc - 1


def holds_running_frame(stop: Stop, activation: Activation, stack: Stack) -> bool:
    """Whether a stack's first frame is that of the running code itself, and not its caller's.

    A continuation keeps its frame while it runs, and may already have retitled it for its next call.
    """
    pc, procedures = instruction(activation), stop.names.procedures
    running, top = procedures.table_before(pc), stack[0] if len(stack) else None
    if running is None or top is None or top.thunk or activation.sp is None:
        return False
    if top.table == running:
        return stack.skipped_words < stop.frames.size(top.address, top.table)
    procedure = procedures.around(pc)
    if top.address != activation.sp or procedure is None or procedures.around(top.table.address) != procedure:
        return False
    return running.type in FRAMES or procedures.has_pushed(procedure, activation.pc)


def may_have_orig_thunk_frames(runtime: Runtime) -> bool:
    """Whether -forig-thunk-info is safe in such a build. It corrupted profiled stacks until 9.12.5.

    That release is later than 9.14.1, and which 9.14 has the fix is not known.
    """
    return not runtime.way.profiled or (9, 12, 5) <= runtime.version < (9, 13, 0)


def _code_of(stop: Stop, pointer: int) -> InfoTable | None:
    with log.skipping("the code that a frame holds", DamageError):
        closure = stop.closures.unapplied(pointer)
        return closure.table if closure.type in FUNCTIONS | THUNKS else None
    return None


def _update(stop: Stop, frame: Frame) -> FrameName:
    thunk = frame.thunk or _unmarked_thunk(stop, frame)
    if thunk is None:
        return FrameName(K.UPDATE, "evaluating a thunk")
    name = stop.names.of_table(thunk)
    if name.source is NamedBy.RUNTIME:
        what = "a field selection" if thunk.type == T.THUNK_SELECTOR else "an application"
        return FrameName(
            K.UPDATE, f"evaluating {'a string' if 'cstring' in (name.name or '') else what}", name
        )
    return FrameName(
        K.UPDATE, f"evaluating {thunk_title(thunk.type, '', name.inferred)}", name, thunk.address
    )


def _unmarked_thunk(stop: Stop, frame: Frame) -> InfoTable | None:
    """A thunk keeps its own header until its thread next pauses, and a CAF keeps it aside."""
    with log.skipping("the thunk of an update frame", DamageError):
        updatee = stop.closures.at(stop.runtime.field(frame.address, "StgUpdateFrame.updatee"))
        if updatee.type == T.BLACKHOLE:
            return stop.shared(cafs_by_black_hole).get(updatee.address)
        return updatee.table if updatee.type in THUNKS else None
    return None
