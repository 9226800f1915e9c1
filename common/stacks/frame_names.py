"""What a stack frame means, in Haskell's terms."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING, NamedTuple

from ..binary.closure_types import FUNCTIONS, THUNKS, ClosureType
from ..binary.names import Name
from ..errors import DamageError
from ..rts.cafs import cafs_by_black_hole

if TYPE_CHECKING:
    from ..binary.info_tables import InfoTable
    from ..stop import Stop
    from .frames import Frame

T = ClosureType

# The kind, the words for it, and the field that holds the code it stands for.
_CONTROL_FRAMES = {
    T.CATCH_FRAME: ("catch", "catch, with a handler", "StgCatchFrame.handler"),
    T.CATCH_STM_FRAME: ("catch_stm", "catchSTM, with a handler", "StgCatchSTMFrame.handler"),
    T.CATCH_RETRY_FRAME: ("catch_retry", "orElse, with an alternative", "StgCatchRetryFrame.alt_code"),
    T.ATOMICALLY_FRAME: ("atomically", "atomically, with a transaction", "StgAtomicallyFrame.code"),
    T.RET_FUN: ("function", "about to enter a function", "StgRetFun.fun"),
}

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
    kind: str
    text: str
    name: Name


def describe_frame(stop: Stop, frame: Frame) -> FrameName:
    kind = frame.table.type
    if kind == T.UPDATE_FRAME or frame.thunk:
        return _update(stop, frame)
    if kind == T.STOP_FRAME:
        return FrameName("stop", "start of the thread", Name())
    if kind == T.RET_BCO:
        return FrameName("bytecode", "interpreted code", Name())
    if kind == T.ANN_FRAME:
        return FrameName("annotation", "stack annotation", Name())
    if kind == T.UNDERFLOW_FRAME:
        return FrameName("underflow", "link to an older stack chunk", Name())
    if kind in _CONTROL_FRAMES:
        label, words, field = _CONTROL_FRAMES[kind]
        name = _code_name(stop, stop.runtime.field(frame.address, field))
        place = name.qualified or name.place
        return FrameName(label, f"{words} in {place}" if place else words.partition(",")[0], name)
    name = stop.names.of_table(frame.table)
    if name.source != "runtime":
        return FrameName("return", name.title(frame.table.address), name)
    meaning = next(
        (text for pattern, text in _RUNTIME_FRAMES.items() if re.fullmatch(pattern, name.name or "")), None
    )
    return FrameName(
        "runtime", f"{meaning} ({name.name})" if meaning else name.title(frame.table.address), name
    )


def _code_name(stop: Stop, pointer: int) -> Name:
    try:
        closure = stop.closures.value_at(pointer)
        if closure.type == T.PAP:
            closure = stop.closures.value_at(closure["fun"])
    except DamageError:
        return Name()
    return stop.names.of_table(closure.table) if closure.type in FUNCTIONS | THUNKS else Name()


def _update(stop: Stop, frame: Frame) -> FrameName:
    thunk = frame.thunk or _unmarked_thunk(stop, frame)
    if thunk is None:
        return FrameName("update", "evaluating a thunk", Name())
    name = stop.names.of_table(thunk)
    if name.source == "runtime":
        what = "a field selection" if thunk.type == T.THUNK_SELECTOR else "an application"
        return FrameName(
            "update", f"evaluating {'a string' if 'cstring' in (name.name or '') else what}", name
        )
    title = name.title(thunk.address)
    return FrameName(
        "update", f"evaluating {'CAF' if thunk.type == T.THUNK_STATIC else 'thunk in'} {title}", name
    )


def _unmarked_thunk(stop: Stop, frame: Frame) -> InfoTable | None:
    """A thunk keeps its own header until its thread next pauses, and a CAF keeps it aside."""
    try:
        updatee = stop.closures.at(stop.runtime.field(frame.address, "StgUpdateFrame.updatee"))
    except DamageError:
        return None
    if updatee.type == T.BLACKHOLE:
        return stop.shared(cafs_by_black_hole).get(updatee.address)
    return updatee.table if updatee.type in THUNKS else None
