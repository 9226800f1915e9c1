"""The commands, on a running process."""

import re
from argparse import Namespace
from collections.abc import Callable

from ghc_common.commands.spec import Command
from ghc_common.errors import InspectError, TransientError
from ghc_common.program import Program
from ghc_common.render.text import Report
from ghc_common.rts.blocks import Blocks

from ..install.layout import Tool
from .process import Extent, LiveProcess, Question
lazy from .watching import nothing_has_moved, watched

_KEEP_STILL = "`ghc snapshot --pid PID -o FILE` saves a core, in which addresses stay valid"


def answer_live(command: Command, options: Namespace, tools: list[Tool], ask: Question[Report]) -> Report:
    process = LiveProcess(options.pid, options.exe, options.sysroot)
    extent = Extent.HEAP if command.name.startswith("heap ") else Extent.NEEDED
    if tools and command.name != "triage":
        extent = Extent.ALL  # The debugger's expressions may read anything.
    if command.name == "heap verify":
        extent = Extent.ALL  # The runtime's own lists, if read a moment later, would look like damage.
    if command.name == "triage":
        process.running.seen = watched(process.running, process.binary)
        process.is_near_enough = nothing_has_moved(process.running, process.binary)

    def ask_of_moving_heap(program: Callable[[], Program]) -> Report:
        address = _heap_address(command, options, program)
        if address is None:
            return ask(program)
        try:
            block = program().shared(Blocks).at(address)
            if command.name == "closure" and block and block.is_free:
                raise InspectError(f"{address:#x} is in a free block")
            report = ask(program)
        except TransientError:
            raise
        except InspectError as error:
            moved = "if the address came from an earlier command, a collection has moved the object"
            raise InspectError(f"{error}; {moved}. {_KEEP_STILL}") from None
        report["caveats"].append(
            f"collections move objects, so an earlier command's address may now hold another; {_KEEP_STILL}"
        )
        return report

    look = process.look(ask_of_moving_heap, extent, tools)
    look.answer["caveats"] += look.caveats
    return look.answer


def _heap_address(command: Command, options: Namespace, program: Callable[[], Program]) -> int | None:
    """The number that the user typed, if it lies in the Haskell heap."""
    typed = (getattr(options, each.names[0]) for each in command.arguments if each.kind == "address")
    number = re.match(r"0[xX][0-9a-fA-F]+|\d+\b", next(typed, ""))
    if number is None:
        return None
    address, blocks = int(number[0], 10 if number[0].isdigit() else 16), program().shared(Blocks)
    return address if address in (blocks.reserved or ()) or blocks.megablock_group_at(address) else None
