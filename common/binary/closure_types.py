"""The type field of an info table (`rts/storage/ClosureTypes.h`). Releases only ever append to it."""

from __future__ import annotations

from enum import IntEnum


class ClosureType(IntEnum):
    CONSTR = 1
    CONSTR_1_0 = 2
    CONSTR_0_1 = 3
    CONSTR_2_0 = 4
    CONSTR_1_1 = 5
    CONSTR_0_2 = 6
    CONSTR_NOCAF = 7
    FUN = 8
    FUN_1_0 = 9
    FUN_0_1 = 10
    FUN_2_0 = 11
    FUN_1_1 = 12
    FUN_0_2 = 13
    FUN_STATIC = 14
    THUNK = 15
    THUNK_1_0 = 16
    THUNK_0_1 = 17
    THUNK_2_0 = 18
    THUNK_1_1 = 19
    THUNK_0_2 = 20
    THUNK_STATIC = 21
    THUNK_SELECTOR = 22
    BCO = 23
    AP = 24
    PAP = 25
    AP_STACK = 26
    IND = 27
    IND_STATIC = 28
    RET_BCO = 29
    RET_SMALL = 30
    RET_BIG = 31
    RET_FUN = 32
    UPDATE_FRAME = 33
    CATCH_FRAME = 34
    UNDERFLOW_FRAME = 35
    STOP_FRAME = 36
    BLOCKING_QUEUE = 37
    BLACKHOLE = 38
    MVAR_CLEAN = 39
    MVAR_DIRTY = 40
    TVAR = 41
    ARR_WORDS = 42
    MUT_ARR_PTRS_CLEAN = 43
    MUT_ARR_PTRS_DIRTY = 44
    MUT_ARR_PTRS_FROZEN_DIRTY = 45
    MUT_ARR_PTRS_FROZEN_CLEAN = 46
    MUT_VAR_CLEAN = 47
    MUT_VAR_DIRTY = 48
    WEAK = 49
    PRIM = 50
    MUT_PRIM = 51
    TSO = 52
    STACK = 53
    TREC_CHUNK = 54
    ATOMICALLY_FRAME = 55
    CATCH_RETRY_FRAME = 56
    CATCH_STM_FRAME = 57
    WHITEHOLE = 58
    SMALL_MUT_ARR_PTRS_CLEAN = 59
    SMALL_MUT_ARR_PTRS_DIRTY = 60
    SMALL_MUT_ARR_PTRS_FROZEN_DIRTY = 61
    SMALL_MUT_ARR_PTRS_FROZEN_CLEAN = 62
    COMPACT_NFDATA = 63
    CONTINUATION = 64
    ANN_FRAME = 65


def _named(*prefixes: str) -> frozenset[ClosureType]:
    return frozenset(member for name, member in ClosureType.__members__.items() if name.startswith(prefixes))


CONSTRUCTORS = _named("CONSTR")
FUNCTIONS = _named("FUN")
THUNKS = _named("THUNK")
UNEVALUATED = THUNKS | _named("AP")
INDIRECTIONS = _named("IND", "BLACKHOLE")
MVARS = _named("MVAR")
MUT_VARS = _named("MUT_VAR")
ARRAYS = _named("MUT_ARR_PTRS")
SMALL_ARRAYS = _named("SMALL_MUT_ARR_PTRS")
SIZED_BY_CONTENTS = _named("RET_FUN", "RET_BCO")  # frames that a closure lays out, not their own table
FRAMES = _named("RET_", "UPDATE", "CATCH", "UNDERFLOW", "STOP", "ATOMICALLY", "ANN")


def thunk_title(kind: ClosureType, code: str, is_part: bool = False) -> str:
    """What a thunk is called, given the title of its code. A static one is the binding, or a part of it."""
    if kind not in (ClosureType.THUNK_STATIC, ClosureType.IND_STATIC):
        return f"thunk in {code}"
    return f"CAF in {code}" if is_part else f"CAF {code}"
