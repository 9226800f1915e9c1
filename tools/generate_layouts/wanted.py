"""What to take from the runtime's headers. A name that a release lacks is left out for that release."""

import re

# Headers that are not installed with GHC, included after Rts.h.
PRIVATE_HEADERS = (
    "Capability.h",
    "Task.h",
    "IOManager.h",
    "IOManagerInternals.h",
    "WSDeque.h",
    "sm/GCThread.h",
    "sm/NonMoving.h",
    "LinkerInternals.h",
    "StableName.h",
    "IPE.h",
)
# C files that keep a wanted struct to themselves.
PRIVATE_SOURCES = ("Hash.c", "IPE.c")

# Every struct that this header defines is wanted, and so are those named below.
CLOSURE_HEADER = "Closures.h"
STRUCTS = {
    "StgTSO",
    "StgStack",
    "StgRegTable",
    "Capability",
    "Task",
    "InCall",
    "PendingSync",
    "CapIOManager",
    "WSDeque",
    "generation",
    "nursery",
    "bdescr",
    "gc_thread",
    "gen_workspace",
    "NonmovingSegment",
    "NonmovingAllocator",
    "NonmovingHeap",
    "spEntry",
    "snEntry",
    "ObjectCode",
    "Section",
    "Symbol_t",
    "RtsSymbolInfo",
    "CostCentre",
    "CostCentreStack",
    "IndexTable",
    "IpeBufferListNode",
    "IpeBufferEntry",
    "IpeMapEntry",
    "InfoProvEnt",
    "HashTable",
    "HashList",
    "RTS_FLAGS",
}
# Those that every release and way has: without one, the probe no longer fits GHC's source.
REQUIRED_STRUCTS = STRUCTS - {
    "CapIOManager",
    "IpeBufferListNode",
    "IpeBufferEntry",
    "IpeMapEntry",
    "InfoProvEnt",
    "IndexTable",
}
# Members of these types get an entry, but their insides do not.
OPAQUE_TYPES = {"StgUnion", "StgWord128", "StgWord256", "StgWord512", "Mutex", "Condition", "SpinLock"}
UNWANTED_FIELDS = re.compile(r"RTS_FLAGS\.(?!GcFlags|ProfFlags(\.doHeapProfile)?$)")

# Every object-like macro of these headers is wanted, and so are those that match MACROS.
MACRO_HEADERS = ("rts/storage/ClosureTypes.h", "rts/storage/FunTypes.h")
MACROS = re.compile(
    r"""
    Thread[A-Z]\w+ | NotBlocked | BlockedOn\w+ | TSO_[A-Z_]+ | STACK_DIRTY | BF_\w+
    | M?BLOCK_(SIZE|SHIFT) | BDESCR_(SIZE|SHIFT) | BLOCKS_PER_MBLOCK | FIRST_BLOCK_OFF
    | LARGE_OBJECT_THRESHOLD | RESERVED_STACK_WORDS | RESERVED_C_STACK_BYTES | STG_RUN_STACK_FRAME_SIZE
    | MIN_PAYLOAD_SIZE | MUT_ARR_PTRS_CARD_BITS | TREC_CHUNK_NUM_ENTRIES | BITMAP_(SIZE_MASK|BITS_SHIFT)
    | NONMOVING_(SEGMENT_(BITS|SIZE|BLOCKS)|ALLOCA0|ALLOCA_CNT) | MAX_N_CAPABILITIES
    | (MIN|MAX)_(INT|CHAR)LIKE | TAG_BITS | HSEGSIZE | HDIRSIZE
    """,
    re.VERBOSE,
)
ENUMS = {"TRecState", "OStatus", "SectionKind", "SectionAlloc", "ObjectType", "SyncType", "SymType"}
