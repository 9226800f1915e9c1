"""`--pid`: copy what a question needs, let the program go, then answer.

A process with little written memory is copied whole. For a larger one the question itself shows which
pages it needs: it is asked again, after a pause that copies those, until all it read is of one moment.
"""

import os
import sys
import threading
import time
from collections.abc import Callable
from enum import Enum, auto
from functools import cache, partial
from itertools import islice
from typing import NamedTuple

from ghc_common import log
from ghc_common.binary.identity import identify
from ghc_common.errors import InspectError, TransientError
from ghc_common.loaded import Binary, current_binary
from ghc_common.program import Program
from ghc_common.rts.threads import Threads
from ghc_common.target import proc
from ghc_common.target.backend import UndecodableError
from ghc_common.target.image import Images

from ..debuggers import Debugger
from ..install.layout import Tool
from . import ptrace
from .backend import RunningProcess
from .mirror import PAGE, Mirror, RegionCopy
from .pause import Pause
from .paused import PausedProcess

_PAUSE = 0.01  # seconds, after which the program is let go even if the question is still being answered
_QUICK_BYTES = 20 << 20  # about what can be copied in half of that
_QUICK_PAGES, _QUICK_MEGABLOCKS, _MEGABLOCK = 1024, 12, 1 << 20
_REGION_COST = 64 << 10  # the bytes that could be copied in the time that starting on a region takes
_ATTEMPTS, _ATTEMPT_SECONDS = 6, 3.0
_SLOW_ANSWER = 0.3  # seconds
_TRANSIENT_SECONDS = 10.0


class Extent(Enum):
    """What to copy before the program goes on."""

    NEEDED = auto()
    HEAP = auto()
    ALL = auto()


# It gets a function that gives the program, or raises UndecodableError.
type Question[T] = Callable[[Callable[[], Program]], T]


class Look[T](NamedTuple):
    answer: T
    caveats: list[str]
    paused: PausedProcess


class LiveProcess:
    def __init__(self, pid: int, executable: str | None = None, sysroot: str | None = None) -> None:
        self.pid, thread = _readable(pid)
        self.running = RunningProcess(thread, executable, sysroot)
        identify(Images(self.running.images()), self.running)  # No other program is ever paused.
        self._binary: Binary | None = None
        self.mirror = Mirror(thread)
        self.needed_sleepers: set[int] = set()
        self.is_near_enough: Callable[[], bool] = lambda: False  # for an answer that took long to find
        self._changing: dict[int, None] = {}  # pages, the latest last

    @property
    def binary(self) -> Binary | None:
        """None for a runtime that cannot be read."""
        self.running.notice_libraries()
        with log.skipping("the Haskell runtime", UndecodableError):
            self._binary = current_binary(self.running, self._binary)
        return self._binary

    def look[T](
        self, ask: Question[T], extent: Extent = Extent.NEEDED, tools: list[Tool] | None = None
    ) -> Look[T]:
        """`ask` may be called several times. With `tools`, a debugger unwinds C stacks in the copy."""
        started, attempt = time.monotonic(), 0
        while True:
            spent, attempt = time.monotonic() - started, attempt + 1
            is_last = attempt >= _ATTEMPTS or (attempt > 2 and spent > _ATTEMPT_SECONDS)
            try:
                if look := self._attempt(ask, extent, tools, is_warm=attempt > 1, is_last=is_last):
                    return look
            except TransientError as error:
                if spent > _TRANSIENT_SECONDS:
                    raise
                log.debug("looking again, because %s", error)
                time.sleep(min(0.002 * attempt**2, 0.2))

    def _attempt[T](
        self, ask: Question[T], extent: Extent, tools: list[Tool] | None, *, is_warm: bool, is_last: bool
    ) -> Look[T] | None:
        binary, mirror = self.binary, self.mirror
        heap = binary.reader.build.heap if binary else None
        hold = _Hold(self, self._plan(heap, extent), linger=is_warm)
        pause = hold.pause
        backend = PausedProcess(self.running, mirror, pause.registers, hold.release)
        if tools:
            core = partial(backend.nameless_core, without=heap if extent is Extent.NEEDED else None)
            backend.debugger = Debugger(tools, core, self.running.executable, self.running.sysroot)
        failure: Exception | None = None
        program = cache(partial(Program, backend, binary))
        busy_sleepers: set[int] = set()
        try:
            with log.skipping("the running threads", InspectError):
                busy_sleepers = self._in_unsafe_calls(program().threads) & set(pause.sleepers)
            if not is_last and not busy_sleepers <= self.needed_sleepers:
                self.needed_sleepers |= busy_sleepers
                return None
            answer = ask(program)
        except TransientError:
            raise
        except Exception as error:  # Memory of two moments can lead a reader anywhere.
            failure = error
        finally:
            hold.release()
            if backend.debugger:
                backend.debugger.close()
        self.needed_sleepers |= hold.woken
        self._changing.update(dict.fromkeys(mirror.doubtful))
        unsettled = bool(hold.woken or mirror.doubtful)
        log.debug(
            "a pause left %d pages in doubt, and %d threads woke", len(mirror.doubtful), len(hold.woken)
        )
        was_slow = time.monotonic() - pause.began > _SLOW_ANSWER
        if unsettled and not is_last and (failure or not was_slow or not self.is_near_enough()):
            return None
        if failure:
            raise failure
        caveats = list(backend.debugger.failures) if backend.debugger else []
        if unsettled:
            caveats.append(
                "the program ran on while some of its memory was read, so details may be of a later moment; "
                "`ghc snapshot` saves an exact copy"
            )
        caveats += [
            f"OS thread {thread} was left asleep in an unsafe call, so its Haskell stack may be out of date"
            for thread in busy_sleepers
        ]
        return Look(answer, caveats, backend)

    def _in_unsafe_calls(self, threads: Threads) -> set[int]:
        """The OS threads that hold a capability. Only their registers say where their Haskell stacks end."""
        return {threads.os_thread_of(thread) or self.pid for thread in threads.running()}

    def _plan(self, heap: range | None, extent: Extent) -> Callable[[], bool]:
        """What to do during a pause. It returns True if that leaves nothing to read."""
        mirror = self.mirror
        mirror.measure()
        fits = sum(map(_cost, mirror.with_contents)) <= _QUICK_BYTES
        room, quick = _QUICK_BYTES if fits else _QUICK_BYTES // 4, set()
        for copy in sorted(mirror.with_contents, key=_cost):
            if (room := room - _cost(copy)) >= 0:
                quick.add(copy.region.start)

        def is_wanted(copy: RegionCopy) -> bool:
            in_heap = heap is None or copy.region.start in heap
            return copy.region.start in quick or extent is Extent.ALL or (extent is Extent.HEAP and in_heap)

        wanted = list(filter(is_wanted, mirror.with_contents))
        mirror.make_room(wanted)
        # Most of a first copy's time goes on getting the memory for it, so that is done before the pause.
        for copy in wanted:
            if not (copy.whole or copy.was_whole):
                mirror.copy_whole(copy)
        recent = (page for copy in mirror.copies if not is_wanted(copy) for page in copy.pages)
        pages = [*islice(reversed(self._changing), _QUICK_PAGES), *islice(recent, _QUICK_PAGES)]
        # New objects are elsewhere at each pause: near the last ones, or in the nursery, which is first.
        young = [page & -_MEGABLOCK for page in reversed(self._changing) if heap and page in heap]
        nursery = heap[::_MEGABLOCK][:_QUICK_MEGABLOCKS] if heap and young else ()
        megablocks = list(dict.fromkeys([*young, *nursery]))[:_QUICK_MEGABLOCKS]
        for start in megablocks:
            mirror.copy_range(start, start + _MEGABLOCK)
        mirror.forget()
        pages = list(dict.fromkeys(pages))[:_QUICK_PAGES]

        def copy_while_paused() -> bool:
            mirror.list_regions()
            copies = mirror.with_contents
            for copy in filter(is_wanted, copies):
                mirror.copy_whole(copy)
            for start in megablocks:
                mirror.copy_range(start, start + _MEGABLOCK)
            mirror.copy_pages(pages)
            return all(copy.whole for copy in copies)

        return copy_while_paused


def _cost(copy: RegionCopy) -> int:
    return copy.written + copy.region.size * 16 // PAGE + _REGION_COST


class _Hold:
    """A pause in a thread of its own, so that it ends on time whatever the main thread is doing."""

    def __init__(self, process: LiveProcess, copy: Callable[[], bool], *, linger: bool) -> None:
        """It returns once the copy is made. With `linger`, the pause may go on until `release`."""
        self.pause = Pause(process.pid, process.running.machine)
        self.woken: set[int] = set()
        self._failure: BaseException | None = None
        self._copied, self._done = threading.Event(), threading.Event()
        self._thread = threading.Thread(target=self._hold, args=(process, copy, linger), daemon=True)
        sys.setswitchinterval(0.0005)
        self._thread.start()
        self._copied.wait()
        if self._failure:
            raise self._failure

    def _hold(self, process: LiveProcess, copy: Callable[[], bool], linger: bool) -> None:
        try:
            with self.pause as pause:
                pause.stop_all(process.needed_sleepers)
                process.mirror.paused = True
                if not copy() and linger:
                    self._copied.set()
                    self._done.wait(pause.began + _PAUSE - time.monotonic())
                process.mirror.paused = False
                self.woken = pause.woken()
            log.debug("paused the program for %.1f ms", 1000 * (time.monotonic() - pause.began))
        except BaseException as error:
            process.mirror.paused, self._failure = False, error
        self._copied.set()

    def release(self) -> None:
        self._done.set()
        self._thread.join()


def _readable(pid: int) -> tuple[int, int]:
    """The id of the process, which `top` and `ps -L` do not show, and of a living thread."""
    if sys.platform != "linux":
        raise InspectError("--pid needs Linux; here, attach lldb or gdb and use the `ghc` commands there")
    if not (process := proc.process_of(pid)):
        raise InspectError(f"there is no process {pid}")
    if not (thread := proc.living_thread(process)):
        raise InspectError(f"process {process} has exited; if it left a core, use --core")
    try:
        os.close(os.open(f"/proc/{thread}/mem", os.O_RDONLY))
    except OSError:
        raise ptrace.refusal(process, thread) from None
    return process, thread
