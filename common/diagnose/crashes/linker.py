"""A crash while the runtime's linker starts an object that it has loaded."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING

from ...rts.linker import LinkedObject
from ..pointers import BadPointer, failure
from ..verdict import CrashKind, Verdict

if TYPE_CHECKING:
    from collections.abc import Sequence

    from ...cstack.c_stack import CStack
    from ...cstack.process import Process
    from ...target.image import Image
    from ..crash import Crash
    from ..crash_site import CrashWords, Signatures

_REACH = 1 << 31  # of a 32-bit relative address
_RUNNERS = ("runInitFini", "ocRunInit*")
_LOADERS = ("runInit", "runPendingInitializers", "ocTryLoad")
_OVERFLOWS = "At that distance, a 32-bit relocation from the object to the runtime overflows."
_RECOMPILE = "Compile the object with -fPIC -fexternal-dynamic-refs, so that it needs no 32-bit relocation."
_MAPPINGS = "`ghc mappings` lists the loaded objects. Loading a shared library instead avoids this linker."


def initializer(
    process: Process, crash: Crash, stack: CStack, say: CrashWords, signs: Signatures
) -> Verdict | None:
    images = ((frame, process.images.at(frame.instruction)) for frame in stack.frames[:64])
    linked = [(frame, image) for frame, image in images if isinstance(image, LinkedObject)]
    if process.stop is None or not (linked or stack.frame_in(*_RUNNERS)):
        return None
    # An object is "ready" once its initializers have run. Before 9.4 it was "resolved" by then.
    runtime = process.stop.runtime
    started = "ready" if runtime.layout.has("OBJECT_READY") else "resolved"
    unstarted = [i for i in runtime.images.all if isinstance(i, LinkedObject) and i.status != started]
    if not stack.frame_in(*_RUNNERS, *_LOADERS) and linked[-1][1] not in unstarted:
        return None
    # An initializer that ends in a tail call has left no frame, but the linker takes the newest object first.
    newest = next((image for image in reversed(unstarted) if image.status == "resolved"), None)
    frame, image = linked[-1] if linked else (None, newest)
    name = os.path.basename(image.path) if image else "an object"
    found = failure(process, crash)
    function = f" {say.title(frame)}" if frame else ""
    callee = f", in {say.title(stack.culprit)}" if stack.culprit and frame not in stack.frames[:1] else ""
    facts = _argument_facts(process.machine.c_arguments, crash)
    inferences, steps = [*found.inferences], [_MAPPINGS]
    if image:
        facts.append(_placement(image, runtime.image))
        if image.distance_to(runtime.image) >= _REACH and found.kind is BadPointer.TRUNCATED:
            inferences.append(_OVERFLOWS)
            steps.insert(0, _RECOMPILE)
    return Verdict(
        CrashKind.LINKER_INITIALIZER,
        f"The initializer{function} of {name}, which the runtime's linker loaded, {found.words}{callee}.",
        facts,
        inferences,
        steps,
        signature=[name, signs.of_frame(stack.culprit), found.kind],
    )


def _argument_facts(registers: Sequence[str], crash: Crash) -> list[str]:
    """Windows and other systems pass arguments in different registers."""
    return [
        f"The register for argument {number} ({name}) holds that pointer."
        for number, name in enumerate(registers, 1)
        if crash.access and crash.access.pointer and crash.registers.get(name) == crash.access.pointer
    ][:1]


def _placement(image: LinkedObject, runtime: Image) -> str:
    distance = image.distance_to(runtime)
    where = f"{os.path.basename(image.path)} is at {image.start:#x} and the runtime at {runtime.start:#x}"
    if distance < _REACH:
        return f"{where}: {distance / 1e6:,.0f} MB apart, within the 2 GB that 32-bit relocations reach."
    return f"{where}: {distance / 1e9:,.1f} GB apart, beyond the 2 GB that 32-bit relocations reach."
