"""`ghc block`"""

from __future__ import annotations

from typing import TYPE_CHECKING

from ...cstack.process import Process
from ...diagnose.places import block_words, locate
from ...errors import InspectError
from ...render.text import plural, properties
from ...rts.blocks import Blocks

if TYPE_CHECKING:
    from argparse import Namespace
    from collections.abc import Iterator

    from ...program import Program
    from ...render.text import Line, Report
    from ...rts.blocks import Block
    from ..session import Session


def block_for(program: Program, expression: str) -> Block:
    blocks, address = program.shared(Blocks), program.address(expression)
    block = blocks.described_by(address) if blocks.is_descriptor(address) else blocks.at(address)
    if block is None:
        place = locate(Process(program.backend, program), address)
        raise InspectError(f"{address:#x} is in no block of the Haskell heap: it is {place.text}")
    return block


def block_json(program: Program, block: Block) -> Report:
    return {
        "descriptor": hex(block.descriptor),
        "description": block_words(block),
        "start": hex(block.start),
        "end": hex(block.end),
        "blocks": block.blocks,
        "free": None if block.free is None else hex(block.free),
        "link": hex(block.link) if block.link else None,
        "generation": block.generation,
        "flags": sorted(block.flags),
        "slot_bytes": program.shared(Blocks).slot_size(block) if block.is_segment else None,
    }


def run(session: Session, options: Namespace) -> Report:
    program = session.program
    report = block_json(program, block_for(program, options.address))
    reserved = program.shared(Blocks).reserved
    return {**report, "heap": {"start": hex(reserved.start), "end": hex(reserved.stop)} if reserved else None}


def text(report: Report, options: Namespace) -> Iterator[Line]:
    start, free, heap = report["start"], report["free"], report["heap"]
    yield [(start, "address"), f" starts {report['description']}"]
    yield from properties(
        [
            ("descriptor", [(report["descriptor"], "address")]),
            ("extent", f"{start} to {report['end']}, {plural(report['blocks'], 'block')}"),
            ("free", free and f"{free}, after {plural(int(free, 16) - int(start, 16), 'byte')}"),
            ("segment", report["slot_bytes"] and f"slots of {report['slot_bytes']:,} bytes"),
            ("flags", ", ".join(report["flags"])),
            ("link", report["link"] and [(report["link"], "address")]),
            ("heap", heap and f"{heap['start']} to {heap['end']} is reserved"),
        ]
    )
