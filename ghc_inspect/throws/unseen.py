"""A throw that was not watched, read back as its handler starts.

A throw only moves Sp, so its frames are still there. So is its Sp, which raiseExceptionHelper saved on the C
stack, in the red zone that signals leave alone. Only the catch frame has been overwritten.
"""

from ghc_common.binary.closure_types import FUNCTIONS, ClosureType
from ghc_common.exceptions.sites import ThrowSites
from ghc_common.exceptions.throw import Throw, handler_of, running_thread
from ghc_common.rts.blocks import Blocks
from ghc_common.stackwalk import Stack
from ghc_common.stop import Stop
from ghc_common.target.cpu import code_in

from .recording import RecordedStop

_RAISE_BYTES = 512


def handler_code(stop: Stop, stack: Stack, index: int) -> int | None:
    """Where the handler of a catch frame starts."""
    handler = stop.closures.unapplied(handler_of(stop, stack, index))
    is_plain = handler.type in FUNCTIONS and stack[index].table.type == ClosureType.CATCH_FRAME
    return stop.tables.entry_code(handler.table.address) if is_plain else None


def read_back(stop: RecordedStop, sites: ThrowSites, catch_info: int) -> tuple[Throw, bool] | None:
    """With whether its stack is whole. None unless the frames lead exactly to where the catch frame was."""
    layout, word = stop.runtime.layout, stop.runtime.word_size
    base, sp, handler = map(stop.stg_register, ("BaseReg", "Sp", "R1"))
    start = _sp_at_throw(stop, sites, stop.registers[stop.runtime.machine.c_sp])
    if start is None:
        return None
    thread, exception = running_thread(stop, base), stop.memory.word(sp - word)
    if start not in stop.walker.bounds(thread.stack_object):
        # The throw has unlinked the newer chunks, and marked all but the frames of its own as gone.
        block = stop.shared(Blocks).at(start)
        stack = stop.walker.walk(block.start, start, max_chunks=1) if block else None
        return (Throw(thread, stack, exception, False), False) if stack and stack.complete else None
    size, offset = layout.sizes["StgCatchFrame"], layout.offset("StgCatchFrame.handler")
    # A thread that was not masked has a frame to unmask it where the catch frame ended.
    for frame in (sp + word - size, sp - size):
        old = {at: stop.memory.word(at) for at in (frame, frame + offset)}
        stop.restore({frame: catch_info, frame + offset: handler})
        stack = stop.walker.walk(thread.stack_object, start)
        catches = (stack[n].address for n, key in enumerate(stack.keys) if key == catch_info)
        if stack.complete and not stack.skipped_words and next(catches, None) == frame:
            return Throw(thread, stack, exception, is_async=False), True
        stop.restore(old)
    return None


def _sp_at_throw(stop: Stop, sites: ThrowSites, c_sp: int) -> int | None:
    code, word = code_in(stop.memory), stop.runtime.word_size
    for slot in range(c_sp - word, c_sp - 5 * word, -word):
        back = stop.memory.word(slot)
        if 0 < back - sites.synchronous < _RAISE_BYTES and (helper := code.callee(back)):
            pushed, register = code.pushed_registers(helper) or (), stop.runtime.machine.stg_registers["Sp"]
            return (
                stop.memory.word(slot - word * (1 + pushed.index(register))) if register in pushed else None
            )
    return None
