"""gdb's terminal and settings, and the program at its current stop."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING

import gdb

from ghc_common import log
from ghc_common.commands.native.session import DebuggerSession
from ghc_common.errors import InspectError
from ghc_common.target.backend import NOT_STARTED

from .os_threads import is_resumed, kernel_id, registers_of

if TYPE_CHECKING:
    from collections.abc import Callable, Iterable

    from ghc_common.commands.native.session import StopTest
    from ghc_common.debugger.catching import Catch
    from ghc_common.debugger.debuggee import Debuggee
    from ghc_common.exceptions.sites import ThrowSites
    from ghc_common.program import Program

_UNLIMITED = 1 << 30


class GdbSession(DebuggerSession):
    def __init__(self) -> None:
        self._debuggees: dict[tuple[int, int], Debuggee] = {}
        self._programs: dict[tuple[int, int], Program] = {}
        self.changes = 0  # grows whenever what was read from the target may be out of date
        # Listing threads flushes the frames, so it cannot wait until they are being unwound.
        self._threads = [thread for inferior in gdb.inferiors() for thread in inferior.threads()]
        self.find_selected_frame: Callable[[], tuple[int | None, int | None]] = lambda: (None, None)
        events = gdb.events
        for changed in (events.memory_changed, events.register_changed, events.inferior_call):
            changed.connect(self._forget_stop)
        for unloaded in (events.exited, events.clear_objfiles):
            unloaded.connect(self._forget_files)
        events.cont.connect(self._on_resume)
        events.new_objfile.connect(self._on_file)
        events.new_thread.connect(self._on_thread)

    def _forget_stop(self, _event: object = None) -> None:
        self._programs.clear()
        self.changes += 1

    def _forget_files(self, _event: object = None) -> None:
        self._debuggees.clear()
        self._forget_stop()

    def _on_thread(self, event: gdb.NewThreadEvent) -> None:
        self._threads.append(event.inferior_thread)
        # Another core may be of the same process.
        if not is_resumed():
            self._forget_files()

    def _on_resume(self, _event: object) -> None:
        self._forget_stop()
        self._prepare_for_commands()

    def _on_file(self, event: gdb.NewObjFileEvent) -> None:
        known, path = self._debuggees.get(_process()), event.new_objfile.filename
        if known and is_resumed() and any(image.path == path for image in known.backend.images()):
            return
        self._forget_files()
        if is_resumed():
            self._prepare_for_commands()

    def _prepare_for_commands(self) -> None:
        """Making a backend runs a gdb command. At a stop that would set off the breakpoint's commands,
        which must not happen inside the unwinder.
        """
        if any(point.commands for point in gdb.breakpoints()):
            with log.skipping("the program's files", InspectError, gdb.error):
                _ = self.debuggee

    @property
    def debuggee(self) -> Debuggee:
        """Lasts until files are loaded or the process ends."""
        if _process() not in self._debuggees:
            from ghc_common.debugger.debuggee import Debuggee

            from .backend import GdbBackend

            self._debuggees[_process()] = Debuggee(GdbBackend())
        return self._debuggees[_process()]

    @property
    def program(self) -> Program:
        if is_resumed():
            raise InspectError("the program is running; interrupt it first")
        if _process() not in self._programs:
            self._programs[_process()] = self.debuggee.program()
        return self._programs[_process()]

    @property
    def has_read_program(self) -> bool:
        return _process() in self._programs

    @property
    def quiet_program(self) -> Program:
        """For unwinders, printers and conditions, which must not disturb the frames that gdb holds."""
        self._threads = [thread for thread in self._threads if thread.is_valid()]
        threads = filter(None, [gdb.selected_thread(), *self._threads])
        return self.debuggee.quiet_program([*map(kernel_id, threads)])

    def set_breakpoint(self, address: int) -> int:
        from .breakpoints import set_breakpoint

        return set_breakpoint(self.program, address)

    def set_catchpoint(self, catch: Catch, sites: ThrowSites | None) -> int:
        from .catchpoints import set_catchpoint

        return set_catchpoint(catch, self.program, sites).number

    def load_core(self, core: str, executable: str) -> None:
        from .cores import load_core

        load_core(core, executable)
        self._forget_files()

    @property
    def can_run(self) -> bool:
        return bool(gdb.selected_inferior().pid) and not getattr(self.debuggee.backend, "core", None)

    @property
    def at_breakpoint(self) -> Program:
        """For conditions, with the registers of the selected thread."""
        if gdb.selected_thread() is None:
            raise InspectError(NOT_STARTED)
        debuggee, os_thread = self.debuggee, kernel_id(gdb.selected_thread())
        return debuggee.quiet_program([os_thread], registers_of(gdb.newest_frame(), debuggee))

    def run_until(self, addresses: Iterable[int], test: StopTest) -> str | None:
        from .running import run_until

        return run_until(addresses, lambda: test(self.at_breakpoint))

    def float_register(self, name: str) -> bytes:
        return int(gdb.newest_frame().read_register(name)["v2_int64"][0]).to_bytes(8, "little", signed=True)

    @property
    def selected_frame(self) -> tuple[int | None, int | None]:
        return self.find_selected_frame()

    def source_path(self, file: str) -> str | None:
        from ghc_common.debugger.thread_frames import find_source

        folders = str(gdb.parameter("directories")).replace("$cwd", ".").split(os.pathsep)
        return find_source(file, folders, gdb.selected_inferior().progspace.filename)

    def write(self, text: str) -> None:
        gdb.write(text)

    def wants_colour(self) -> bool:
        # gdb replaces sys.stdout, and leaves styling on in a pipe.
        return os.isatty(1) and bool(gdb.parameter("style enabled"))

    def terminal_width(self) -> int | None:
        width = gdb.parameter("width")
        return width if os.isatty(1) and isinstance(width, int) and width > 0 else None

    @property
    def element_limit(self) -> int | None:
        return _if_changed("print elements", 200)

    @property
    def depth_limit(self) -> int | None:
        return _if_changed("print max-depth", 20)


def _process() -> tuple[int, int]:
    inferior = gdb.selected_inferior()
    return inferior.num, inferior.pid


def _if_changed(setting: str, default: int) -> int | None:
    value = gdb.parameter(setting)
    return None if value == default else value if isinstance(value, int) and value >= 0 else _UNLIMITED


SESSION = GdbSession()
