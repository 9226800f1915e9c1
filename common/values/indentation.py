"""Breaking a value's text into lines. Only white space is added."""

from __future__ import annotations

from itertools import accumulate, pairwise

from .nodes import CLOSE, FILL, FILLING_SPACE, Break

_STEP = 2
_LEAST_ROOM = 30  # Deeper nodes are not indented further.


def indented(pieces: list[str], ends: dict[int, int], width: int) -> str:
    """`ends` gives the last piece of each node by its first.

    A node that does not fit takes all its breaks, unless it is a list of plain things, which fills its lines.
    """
    breaks = [index for index, piece in enumerate(pieces) if isinstance(piece, Break)]
    before = [0, *accumulate(map(len, pieces))]
    following = dict(pairwise([*breaks, len(pieces)]))
    next_node = dict(pairwise([*sorted(ends), len(pieces)]))
    lines, line = [], ""
    nodes: list[tuple[int, int, bool]] = []  # the broken ones: last piece, indentation, whether it fills
    index = 0
    while index < len(pieces):
        if index in ends:
            last = ends[index]
            if len(line) + before[last + 1] - before[index] < width:
                line, index = line + "".join(pieces[index : last + 1]), last + 1
                continue
            indent = min(len(line) - len(line.lstrip(" ")), max(width - _LEAST_ROOM, 0))
            nodes.append((last, indent, next_node[index] > last))
        if index in following:
            _, indent, is_plain = nodes[-1]
            fills = is_plain and (pieces[index] is FILL or pieces[index] is FILLING_SPACE)
            if fills and len(line) + before[following[index]] - before[index] <= width:
                line += pieces[index]
            else:
                lines.append(line.rstrip(" "))
                line = " " * (indent + _STEP * (pieces[index] is not CLOSE))
        else:
            line += pieces[index]
        if nodes and nodes[-1][0] == index:
            nodes.pop()
        index += 1
    return "\n".join([*lines, line])
