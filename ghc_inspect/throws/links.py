"""Which earlier throw a throw passes on. In doubt it is none: the wrong one would be worse."""

from collections.abc import Sequence
from typing import NamedTuple

from ghc_common.stacks.frame_names import describe_frame

from .likeness import holds
from .record import ThrowRecord

_MAX_STEPS = 200
_START_FRAMES = 6
_LOST = (
    "The collector moved the exception before it was evaluated, so its first throw is known by type alone."
)
_AMBIGUOUS = "The same exception had been thrown from {} places; the stack is that of the likeliest."


class ThrowLink(NamedTuple):
    earlier: ThrowRecord
    is_rethrow: bool  # or else the later one wraps it, or its handler threw that instead
    doubt: str | None = None


def course(last: ThrowRecord, history: Sequence[ThrowRecord]) -> list[ThrowLink]:
    """From the first throw to `last`, each with how it passes on the one before."""
    steps, before = list[ThrowLink](), list(history)
    while len(steps) < _MAX_STEPS:
        before = before[: before.index(last)] if last in before else before
        link = link_of(last, before)
        steps.append(ThrowLink(last, bool(link and link.is_rethrow), link and link.doubt))
        if link is None:
            break
        last = link.earlier
    return steps[::-1]


def link_of(later: ThrowRecord, before: Sequence[ThrowRecord]) -> ThrowLink | None:
    handling = [earlier for earlier in reversed(before) if _is_in_handler(later, earlier)]
    for earlier in handling:
        if _carries(later, earlier):
            return ThrowLink(earlier, _same_type(later, earlier) and not (later.is_pure and earlier.is_pure))
    passed_on = [each for each in reversed(before) if _carries(later, each) and _may_pass_on(later, each)]
    lost = [] if passed_on or handling else [each for each in reversed(before) if _may_be_lost(later, each)]
    if candidates := passed_on or lost:
        others = [each for each in candidates if _is_handed_over(later, each)]
        earlier = (others or candidates)[0]
        firsts = {each.calls for each in candidates if each.is_pure}
        doubt = _LOST if lost else _AMBIGUOUS.format(len(firsts)) if len(firsts) > 1 else None
        return ThrowLink(earlier, bool(lost) or _same_type(later, earlier), doubt)
    for earlier in handling:
        # The handler of a masked thread leaves no frame to prove that it is still running.
        if not earlier.is_masked or len(later.calls) <= len(earlier.after_handler or ()) + 1:
            # `withFile` and its like throw a copy, with the file's name added.
            return ThrowLink(earlier, later.thrown.type == earlier.thrown.type == "IOException")
    return None


def _is_in_handler(later: ThrowRecord, earlier: ThrowRecord) -> bool:
    """A handler runs masked, on the frames that were below its catch frame."""
    below = earlier.after_handler
    if below is None or later.throw.thread.id != earlier.throw.thread.id or later.throw.is_async:
        return False
    above = len(later.calls) - len(below)
    if not later.is_masked or above < 0 or later.calls[above:] != below:
        return False
    catch = earlier.calls[-len(below) - 1]
    return not above or later.calls[above - 1] != catch


def _carries(later: ThrowRecord, earlier: ThrowRecord) -> bool:
    views = list(filter(None, (later.payload, later.as_thrown)))
    return any(
        holds(view, wanted) for wanted in (earlier.payload, earlier.as_thrown) if wanted for view in views
    )


def _same_type(later: ThrowRecord, earlier: ThrowRecord) -> bool:
    if later.dictionaries and earlier.dictionaries:
        return later.dictionaries[-1] == earlier.dictionaries[-1]
    root = later.as_thrown.objects.get(())
    return (
        bool(root and not root.is_young and not root.is_static)
        or _same_name(later, earlier)
        or _is_same_thunk(later, earlier)
    )


def _same_name(later: ThrowRecord, earlier: ThrowRecord) -> bool:
    return later.thrown.type in (None, earlier.thrown.type)


def _is_same_thunk(later: ThrowRecord, earlier: ThrowRecord) -> bool:
    ours, theirs = later.as_thrown.objects.get(()), earlier.as_thrown.objects.get(())
    return bool(ours and theirs and ours.is_static and ours.addresses & theirs.addresses)


def _may_pass_on(later: ThrowRecord, earlier: ThrowRecord) -> bool:
    """Outside its handler, as after `try` or `wait`. A shared exception may simply have been thrown anew."""
    if not _same_type(later, earlier):
        return True
    if later.is_pure or earlier.is_pure:  # A thunk that has thrown throws the same object each time.
        return not later.is_pure
    if not (earlier.is_constant or later.is_constant):
        return True
    # Since GHC 9.10 each throw of a constant has a SomeException of its own.
    root, wrapper = earlier.as_thrown.objects.get(()), earlier.wrapper or earlier.as_thrown
    is_own = root and not root.is_static and wrapper.collections == later.as_thrown.collections
    return bool(is_own and holds(later.as_thrown, wrapper)) or _is_handed_over(later, earlier)


def _may_be_lost(later: ThrowRecord, earlier: ThrowRecord) -> bool:
    """Whether it is likely to pass on one that was still a thunk when the collector last moved it."""
    if earlier.payload or earlier.collections == later.collections or later.is_pure or earlier.throw.is_async:
        return False
    is_likely = earlier.is_pure or _is_handed_over(later, earlier) or _was_in_thunk(later, earlier)
    return is_likely and later.thrown.type is not None and _same_name(later, earlier)


def _was_in_thunk(later: ThrowRecord, earlier: ThrowRecord) -> bool:
    """Whether the value is older than the last collection, and the earlier thunk held one like it."""
    value = later.payload and later.payload.objects.get(())
    if not value or value.is_young or value.is_static:
        return False
    return any(each.contents == value.contents for each in earlier.as_thrown.objects.values())


def _is_handed_over(later: ThrowRecord, earlier: ThrowRecord) -> bool:
    """Whether one thread of `async` ended by the earlier throw, and another has the later one."""
    if later.throw.thread.id == earlier.throw.thread.id or earlier.throw.is_async:
        return False
    stack = earlier.throw.stack
    outer = range(len(stack))[earlier.catches[0] :][-_START_FRAMES:] if earlier.catches else ()
    return any(describe_frame(earlier.stop, stack[index]).name.package == "async" for index in outer)
