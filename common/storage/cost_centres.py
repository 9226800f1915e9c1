"""Cost-centre stacks (`rts/prof/CCS.h`), which a profiled program keeps for each closure and thread."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

from ..errors import DamageError

if TYPE_CHECKING:
    from ..program import Program
    from ..scheduler.threads import Thread

_MAX_DEPTH = 100_000


class CostCentre(NamedTuple):
    label: str
    module: str
    location: str | None

    def __str__(self) -> str:
        return f"{self.module}.{self.label}" + (f" ({self.location})" if self.location else "")


def cost_centres(program: Program, ccs: int) -> list[CostCentre]:
    """Innermost first."""
    field, text = program.runtime.field, program.memory.c_string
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


def ccs_of_closure(program: Program, address: int) -> int:
    """The stack that was current when a closure was allocated."""
    return program.runtime.field(address, "StgHeader.prof.ccs")


def ccs_of_thread(program: Program, thread: Thread) -> int:
    if program.threads.is_executing(thread):
        return program.runtime.field(thread.capability, "Capability.r.rCCCS")
    return program.runtime.field(thread.address, "StgTSO.prof.cccs")
