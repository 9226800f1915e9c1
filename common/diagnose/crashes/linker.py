"""A crash while the runtime's linker starts an object that it has loaded."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING

from ...rts.linker import LinkedObject
from ..messages import libc_message
from ..pointers import BadPointer, trouble
from ..verdict import CrashKind, Verdict

if TYPE_CHECKING:
    from ...stop import Stop
    from ..scene import Scene

_REACH = 1 << 31  # of a 32-bit relative address
_RUNNING_INITIALIZERS = r"runInit(?:Fini)?|ocRunInit\w*|runPendingInitializers|ocTryLoad"


def initializer(scene: Scene) -> Verdict | None:
    stop = scene.stop
    images = [scene.process.images.at(frame.instruction) for frame in scene.c_frames[:64]]
    linked = [
        (frame, image) for frame, image in zip(scene.c_frames, images) if isinstance(image, LinkedObject)
    ]
    if stop is None or not (linked or scene.frame_in("runInitFini|ocRunInit\\w*")):
        return None
    # An object is "ready" once its initializers have run. Before 9.4 it was "resolved" by then.
    started = ("ready",) if stop.runtime.layout.has("OBJECT_READY") else ("resolved",)
    unstarted = [
        image
        for image in stop.runtime.images.all
        if isinstance(image, LinkedObject) and image.status not in started
    ]
    if not scene.frame_in(_RUNNING_INITIALIZERS) and linked[-1][1] not in unstarted:
        return None
    # An initializer that ends in a tail call has left no frame, but the linker takes the newest object first.
    frame, image = (
        linked[-1]
        if linked
        else (None, next((i for i in reversed(unstarted) if i.status == "resolved"), None))
    )
    name = os.path.basename(image.path) if image else "an object"
    found = trouble(scene, scene.access) if scene.access else None
    message = libc_message(scene.process)
    what = (
        found.words if found else f'aborted with "{message}"' if message else f"ended in {scene.fault.signal}"
    )
    function = f" {scene.c_title(frame)}" if frame else ""
    callee = (
        f", in {scene.c_title(scene.culprit)}" if scene.culprit and frame not in scene.c_frames[:1] else ""
    )
    facts, inferences, steps = _placement(stop, image) if image else ([], [], [])
    if found is None or found.kind is not BadPointer.TRUNCATED:
        inferences, steps = [], []
    return Verdict(
        CrashKind.LINKER_INITIALIZER,
        f"The initializer{function} of {name}, which the runtime's linker loaded, {what}{callee}.",
        [*_argument_facts(scene), *facts],
        [*(found.inferences if found else []), *inferences],
        [
            *steps,
            "`ghc mappings` lists the loaded objects. Loading a shared library instead avoids this linker.",
        ],
        signature=[name, scene.c_signature(scene.culprit), found.kind if found else scene.fault.signal],
    )


def _argument_facts(scene: Scene) -> list[str]:
    """Windows and other systems pass arguments in different registers."""
    access, registers = scene.access, scene.process.machine.c_arguments
    return [
        f"The register for argument {number} ({name}) holds that pointer."
        for number, name in enumerate(registers, 1)
        if access and access.pointer and scene.registers.get(name) == access.pointer
    ][:1]


def _placement(stop: Stop, image: LinkedObject) -> tuple[list[str], list[str], list[str]]:
    runtime, name = stop.runtime.image, os.path.basename(image.path)
    distance = image.distance_to(runtime)
    where = f"{name} is at {image.start:#x} and the runtime at {runtime.start:#x}"
    if distance < _REACH:
        return (
            [f"{where}: {distance / 1e6:,.0f} MB apart, within the 2 GB that 32-bit relocations reach."],
            [],
            [],
        )
    return (
        [f"{where}: {distance / 1e9:,.1f} GB apart, beyond the 2 GB that 32-bit relocations reach."],
        ["At that distance, a 32-bit relocation from the object to the runtime overflows."],
        ["Compile the object with -fPIC -fexternal-dynamic-refs, so that it needs no 32-bit relocation."],
    )
