"""Cost-centre stacks (`rts/prof/CCS.h`), which a profiled program keeps for each closure and thread."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

from ..errors import DamageError

if TYPE_CHECKING:
    from ..stop import Stop
    from .threads import Thread

_MAX_DEPTH = 100_000


class CostCentre(NamedTuple):
    label: str
    module: str
    location: str | None

    def __str__(self) -> str:
        return f"{self.module}.{self.label}" + (f" ({self.location})" if self.location else "")


def cost_centres(stop: Stop, ccs: int) -> list[CostCentre]:
    """Innermost first."""
    field, text = stop.runtime.field, stop.memory.c_string
    centres: list[CostCentre] = []
    depth = field(ccs, "CostCentreStack.depth")
    while ccs:
        # Each stack is one deeper than its parent, which also rules out a cycle.
        if depth > _MAX_DEPTH or field(ccs, "CostCentreStack.depth") != depth - len(centres):
            raise DamageError(ccs, f"{ccs:#x} is not a cost-centre stack")
        centre = field(ccs, "CostCentreStack.cc")
        label, module, place = (
            text(field(centre, f"CostCentre.{name}"), 1024) for name in ("label", "module", "srcloc")
        )
        centres.append(CostCentre(label, module, None if place[:1] in ("", "<") else place))
        ccs = field(ccs, "CostCentreStack.prevStack")
    return centres


def ccs_of_closure(stop: Stop, address: int) -> int:
    """The stack that was current when a closure was allocated."""
    return stop.runtime.field(address, "StgHeader.prof.ccs")


def ccs_of_thread(stop: Stop, thread: Thread) -> int:
    if stop.threads.is_executing(thread):
        return stop.runtime.field(thread.capability, "Capability.r.rCCCS")
    return stop.runtime.field(thread.address, "StgTSO.prof.cccs")
