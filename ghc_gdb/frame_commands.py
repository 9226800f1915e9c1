"""`up`, `down`, `frame` and `info locals` bypass frame filters, so hooks add the Haskell side after them."""

from __future__ import annotations

import linecache
from contextlib import suppress
from typing import TYPE_CHECKING

import gdb

from .frame_filter import source_path
from .printers import field_value
from .session import SESSION
from .unwinder import UNWINDER

if TYPE_CHECKING:
    from ghc_common.render.text import Line

    from .haskell_frames import HaskellFrame

_HOOKS = {
    "hookpost-up": "show_frame()",
    "hookpost-down": "show_frame()",
    "hookpost-frame": "show_frame()",
    "info hookpost-locals": "show_values(arguments=False)",
    "info hookpost-args": "show_values(arguments=True)",
}
_installed = False


def install_hooks() -> None:
    global _installed
    if _installed:
        return
    _installed = True
    gdb.events.stop.connect(_on_stop)
    for hook, call in _HOOKS.items():
        try:
            gdb.execute(f"help {hook}", to_string=True)  # The user's own hook stays.
        except gdb.error:
            with suppress(gdb.error):
                script = f"define {hook}\npython __import__('ghc_gdb').frame_commands.{call}\nend"
                gdb.execute(script, to_string=True)


def _is_silent(point: gdb.Breakpoint) -> bool:
    return point.is_valid() and (point.silent or (point.commands or "").startswith("silent\n"))


def _on_stop(event: gdb.StopEvent) -> None:
    points = event.breakpoints if isinstance(event, gdb.BreakpointEvent) else ()
    if not points or not all(map(_is_silent, points)):
        show_frame()


def _selected() -> HaskellFrame | None:
    try:
        return UNWINDER.place_of(gdb.selected_frame())
    except gdb.error:
        return None


def show_frame() -> None:
    if place := _selected():
        from ghc_common.commands.dispatch import write_lines

        title, file, number = place.frames.caption(place.number)
        arguments = ", ".join(f"{f.name}={field_value(f)}" for f in place.frames.arguments(place.number))
        where = [" at ", (file, "location"), f":{number}"] if file else []
        lines: list[Line] = [["Haskell: ", (title, "name"), f" ({arguments})" if arguments else "", *where]]  # type: ignore[list-item]
        frame = gdb.selected_frame()
        # With debug information, gdb has printed the line itself.
        source = source_path(file, frame) if file and not frame.find_sal().symtab else None
        if source and number and (text := linecache.getline(source, number)):
            lines.append(f"{number}\t{text.rstrip()}".expandtabs())
        write_lines(SESSION, lines)


def show_values(*, arguments: bool) -> None:
    if place := _selected():
        for field in (place.frames.arguments if arguments else place.frames.slots)(place.number):
            gdb.write(f"{field.name} = {field_value(field)}\n")
