"""`up`, `down`, `frame` and `info locals` bypass frame filters, so hooks add the Haskell side after them.
`finish` waits on one OS thread, so a hook watches the others.
"""

from __future__ import annotations

import linecache
from contextlib import suppress
from typing import TYPE_CHECKING

import gdb

from ghc_common import log
from ghc_common.errors import InspectError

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
    "hook-finish": "follow_finish()",
    "info hookpost-locals": "show_values(arguments=False)",
    "info hookpost-args": "show_values(arguments=True)",
}
_installed = False
_finishing: list[gdb.Breakpoint] = []


def install_hooks() -> None:
    global _installed
    if _installed:
        return
    _installed = True
    SESSION.find_selected_frame = _selected_frame
    gdb.events.stop.connect(_on_stop)
    gdb.events.exited.connect(_forget_finish)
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
    if any(point in _finishing for point in points):
        gdb.write("The Haskell thread has returned, on another OS thread.\n")
        show_frame()
    elif any(map(_announces_throw, points)):
        show_throw()
    elif not points or not all(map(_is_silent, points)):
        show_frame()
    for point in _finishing:
        point.enabled = False  # Other listeners have yet to look at it.


def _announces_throw(point: gdb.Breakpoint) -> bool:
    """A catchpoint that is not silent, or its hidden companion."""
    condition = (point.condition or "") if point.is_valid() else ""
    is_ours = hasattr(point, "catchpoint") or "$ghc_throws" in condition or "$ghc_uncaught" in condition
    return is_ours and not _is_silent(getattr(point, "catchpoint", point))


def show_throw() -> None:
    from ghc_common.commands.native.catch import announce_throw

    announce_throw(SESSION, SESSION.at_breakpoint)


def _forget_finish(_event: object = None) -> None:
    while _finishing:
        _finishing.pop().delete()


def follow_finish() -> None:
    _forget_finish()
    place = _selected()
    if place and place.frames.program.runtime.way.threaded and place.frames.frame(place.number + 1):
        from ghc_common.debugger.stepping import Finish

        from .running import HiddenBreakpoint

        with log.skipping("the other OS threads in `finish`", InspectError):
            program, here = SESSION.program, gdb.selected_thread()
            finish = Finish(program, program.backtrace(place.frames.thread), _selected_frame()[1], plain=True)
            _finishing.extend(
                HiddenBreakpoint(
                    f"*{address:#x}",
                    lambda: gdb.selected_thread() != here and finish.ends_at(SESSION.at_breakpoint),
                )
                for address in finish.addresses
            )


def _selected_frame() -> tuple[int | None, int | None]:
    place = _selected()
    frame = place.frames.frame(place.number) if place and place.number else None
    return place.frames.thread.id if place else None, frame.address if frame else None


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
