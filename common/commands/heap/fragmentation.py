"""`ghc heap fragmentation`"""

from __future__ import annotations

from typing import TYPE_CHECKING

from ...heap.fragmentation import SPARSE, Category, Fragmentation
from ...render.text import indented, percent, plural, size, table
from .shared import limits_json, limits_text, named

if TYPE_CHECKING:
    from argparse import Namespace
    from collections.abc import Iterator

    from ...program import Program
    from ...render.text import Line, Report
    from ..session import Session

USES = {
    Category.FREE: "free",
    Category.NURSERY: "nursery and runtime",
    Category.SMALL: "small objects",
    Category.LARGE: "large objects",
    Category.PINNED: "pinned",
    Category.COMPACT: "compact",
    Category.NONMOVING: "nonmoving",
}


def run(session: Session, options: Namespace) -> Report:
    return fragmentation_json(session.program, options.limit)


def fragmentation_json(program: Program, limit: int) -> Report:
    use = program.shared(Fragmentation)
    pinned = use.live_bytes[use.category == Category.PINNED]
    return {
        "block_size": use.block_size,
        "heap_bytes": use.heap_bytes,
        "live_bytes": int(use.live_bytes.sum()),
        "megablocks": {
            "count": len(use.is_free),
            "free": int(use.is_free.sum()),
            "sparse": int(use.is_sparse.sum()),
        },
        "blocks": [
            {"use": name, "count": int(chosen.sum()), "live_bytes": int(use.live_bytes[chosen].sum())}
            for category, name in USES.items()
            if (chosen := use.category == category).any()
        ],
        "pinned": {
            "blocks": len(pinned),
            "dead": int((pinned == 0).sum()),
            "sparse": int(use.sparse_pinned.sum()),
            "sparse_live_bytes": int(use.live_bytes[use.sparse_pinned].sum()),
            "groups": [
                {
                    "name": group.holder.name,
                    "location": group.holder.location,
                    "object_bytes": group.size,
                    "count": group.objects,
                    "blocks": group.blocks,
                    "address": hex(group.example),
                }
                for group in use.pinned_groups(limit)
            ],
        },
        **limits_json(program),
    }


def text(report: Report, options: Namespace) -> Iterator[Line]:
    megablocks, pinned, block = report["megablocks"], report["pinned"], report["block_size"]
    yield (
        f"{size(report['live_bytes'])} live in {plural(megablocks['count'], 'megablock')} "
        f"({size(report['heap_bytes'])}): {megablocks['free']:,} wholly free, "
        f"{megablocks['sparse']:,} less than {SPARSE:.0%} in use"
    )
    rows: list[list[Line]] = [
        [
            f"{row['count']:,}",
            size(held),
            size(row["live_bytes"]),
            percent(row["live_bytes"], held),
            row["use"],
        ]
        for row in report["blocks"]
        for held in [row["count"] * block]
    ]
    yield from table(["blocks", "size", "live", "full", "use"], rows, right=range(4))
    if pinned["groups"]:
        yield ""
        yield (
            f"{size(pinned['sparse_live_bytes'])} of small pinned objects keep "
            f"{plural(pinned['sparse'], 'mostly empty block')} ({size(pinned['sparse'] * block)}) alive:"
        )
        rows = [
            [
                f"{g['blocks']:,}",
                f"{g['count']:,}",
                size(g["object_bytes"]),
                [(g["address"], "address")],
                named(g),
            ]
            for g in pinned["groups"]
        ]
        yield from indented(table(["blocks", "objects", "each", "example", "held by"], rows, range(3)))
    yield from limits_text(report)
