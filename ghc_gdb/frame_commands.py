"""`up`, `down`, `frame` and `info locals` bypass frame filters, so hooks add the Haskell side after them.
`finish` waits on one OS thread, so a hook watches the others.
"""

from __future__ import annotations

import linecache
from typing import TYPE_CHECKING

import gdb

from ghc_common import log
from ghc_common.errors import InspectError

from .printers import field_value
from .session import SESSION
from .settings import FRAMES, NAME
from .unwinder import UNWINDER

if TYPE_CHECKING:
    from ghc_common.closure_decode import Field
    from ghc_common.debugger.thread_frames import Caption
    from ghc_common.render.text import Line, Span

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
            with log.skipping(hook, gdb.error):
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
        _show_stop()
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


def _show_stop() -> None:
    """Asking gdb for a frame has it unwind the caller too, so most stops make do with the pc."""
    from ghc_common.binary.closure_types import FUNCTIONS
    from ghc_common.debugger.debuggee import activation_at
    from ghc_common.debugger.thread_frames import running_caption
    from ghc_common.stacks.arguments import is_at_entry

    if (
        not FRAMES.value
        or not UNWINDER.enabled
        or NAME not in gdb.selected_inferior().progspace.frame_filters
    ):
        return
    with log.skipping("the Haskell frame of a stop", InspectError, gdb.error):
        debuggee, pc = SESSION.debuggee, int(gdb.parse_and_eval("$pc"))
        if not debuggee.may_be_haskell(pc):
            return
        program, machine = debuggee.quiet_program([]), debuggee.machine
        table = program.names.table_before(pc)
        if table is None or (table.type in FUNCTIONS and is_at_entry(program, table, pc)):
            show_frame()
        else:
            _show(
                running_caption(program, activation_at(program, 0, {machine.pc: pc, machine.c_sp: 0})), [], pc
            )


def show_frame() -> None:
    if place := _selected():
        frames, number, _ = place
        _show(frames.caption(number), frames.arguments(number), gdb.selected_frame().pc())


def _show(caption: Caption, arguments: list[Field], pc: int) -> None:
    from ghc_common.commands.dispatch import write_lines

    title, file, number = caption
    values = ", ".join(f"{field.name}={field_value(field)}" for field in arguments)
    heading: list[Span] = ["Haskell: ", (title, "name"), f" ({values})" if values else ""]
    lines: list[Line] = [heading]
    if file and number:
        heading += [" at ", (file, "location"), f":{number}"]
        # With debug information, gdb has printed the line itself.
        source = None if gdb.find_pc_line(pc).symtab else SESSION.source_path(file)
        if source and (text := linecache.getline(source, number)):
            lines.append(f"{number}\t{text.rstrip()}".expandtabs())
    write_lines(SESSION, lines)


def show_values(*, arguments: bool) -> None:
    if place := _selected():
        for field in (place.frames.arguments if arguments else place.frames.slots)(place.number):
            gdb.write(f"{field.name} = {field_value(field)}\n")
