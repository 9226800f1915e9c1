"""One Haskell process that is being sampled."""

import os
from typing import NamedTuple

from ghc_common import log
from ghc_common.errors import InspectError, UnreadableError
from ghc_common.loaded import Binary
from ghc_common.profile.capture import PAGE_BYTES, Capture, Copied
from ghc_common.profile.samples import UNREADABLE, Sites
from ghc_common.profile.sites import SiteReader
from ghc_common.stop import Stop
from ghc_common.target import proc
from ghc_common.target.backend import Bytes, Mapping

from ..live import syscalls
from ..live.backend import ProcessView, RunningProcess
from ..live.pause import Pause, sleeper_registers

_MAX_LATE_READ = 1 << 18


class Shot(NamedTuple):
    """An OS thread as it was stopped."""

    thread: int
    registers: bytes
    copied: Copied


class _SampleBackend(ProcessView):
    """The copied pages, and behind them the running process."""

    def __init__(self, subject: Subject, registers: dict[int, bytes], copied: Copied | None) -> None:
        super().__init__(subject.running, registers)
        self._mappings, self._pieces = subject.mappings, copied.pieces if copied else []

    def read(self, address: int, size: int) -> Bytes:
        for start, data in reversed(self._pieces):
            if 0 <= address - start <= len(data) - size:
                return data[address - start : address - start + size]
        if size > _MAX_LATE_READ:
            raise UnreadableError(address, "starts more than a sample may read")
        first = PAGE_BYTES - address % PAGE_BYTES
        if size > first and any(address < s + len(data) and s < address + size for s, data in self._pieces):
            return bytes(self.read(address, first)) + self.read(address + first, size - first)
        data = bytes(self.running.read(address, size))
        if size > PAGE_BYTES:
            self._pieces.append((address, data))  # A stack may be read twice, and must be the same.
        return data

    def mappings(self) -> list[Mapping]:
        return self._mappings


class Subject:
    def __init__(self, pid: int, running: RunningProcess, binary: Binary) -> None:
        self.pid, self.running = pid, running
        self.name = os.path.basename(running.images()[0].path)
        self._memory = os.open(f"/proc/{running.pid}/mem", os.O_RDONLY)
        self._tasks: dict[int, int] = {}  # by OS thread
        # Haskell code leaves the C stack pointer where it is, and has no C frames to copy.
        self._haskell_c_sps: dict[int, int] = {}
        self._latest: dict[int, bytes] = {}  # each thread's registers at its last sample
        machine = running.machine
        self._c_sp, self._stg_sp = map(
            machine.core_registers.index, (machine.c_sp, machine.stg_registers["Sp"])
        )
        self._adopt(binary)

    def _adopt(self, binary: Binary) -> None:
        self.binary, self.mappings = binary, self.running.mappings()
        self._capture = Capture(binary.runtime_at(self.running), self.read)
        self.sites = SiteReader(self._capture)

    def close(self) -> None:
        os.close(self._memory)

    def read(self, size: int, address: int) -> bytes:
        try:
            return os.pread(self._memory, size, address)
        except OSError, OverflowError:
            return b""

    def field(self, address: int, name: str) -> int:
        """The word at a field of one of the runtime's structures, as it is now; 0 if it cannot be read."""
        machine, offset = self.running.machine, self.binary.reader.layout.offset(name)
        return int.from_bytes(self.read(machine.word_size, address + offset), machine.byte_order)

    @property
    def capabilities(self) -> list[int]:
        return self._capture.capabilities

    @property
    def is_alive(self) -> bool:
        """False as soon as it begins to end, and also once it has started another program."""
        start = self.running.images()[0].start
        return bool(self.running.dumped(start, 1) and self.read(1, start))

    def refresh(self) -> None:
        """Take in new code, mappings and capabilities."""
        with log.skipping("what the program has loaded", InspectError, OSError):
            self.running.notice_libraries()
            self.mappings = self.running.mappings()
            if not self.binary.is_current(self.running):
                self._adopt(Binary(self.running))
            self._capture.capabilities = self.binary.runtime_at(self.running).capabilities
            self._haskell_c_sps, self._latest = {}, {}
            self._tasks = {thread: task for thread, task in self._tasks.items() if proc.is_alive(thread)}

    def now(self, registers: dict[int, bytes] | None = None, copied: Copied | None = None) -> Stop:
        """The process as it runs, but for what was copied."""
        stop = Stop(_SampleBackend(self, registers or {}, copied), self.binary)
        stop.runtime.capabilities = self.capabilities
        stop.runtime.generations = self.binary.reader.generations
        return stop

    def shoot(self, thread: int) -> Shot | None:
        """Stop one OS thread for a moment. None if it is gone."""
        if thread not in self._tasks:
            self._find_task(thread)
        elif thread in self._latest:
            # A rehearsal fills the CPU's caches, and halves the pause.
            self.capture(thread, self._latest[thread])
        with Pause(self.pid, self.running.machine) as pause:
            pause.stop([thread])
            if thread not in pause.registers:
                return None
            shot = self.capture(thread, pause.registers[thread])
        self._latest[thread] = shot.registers
        return shot

    def shoot_if_harmless(self, thread: int) -> Shot | None:
        """The same for one that may be asleep in an unsafe call, which is then read where it lies."""
        machine = self.running.machine
        if sleep := syscalls.disturbed_sleep(thread, machine.cpu):
            return self.capture(thread, sleeper_registers(sleep, machine))
        return self.shoot(thread)

    def capture(self, thread: int, raw: bytes) -> Shot:
        """Of a thread that is stopped."""
        if thread not in self._tasks:
            self._learn_task(thread, self.running.machine.registers_in(raw))
        words = self.running.machine.words(raw)
        c_sp, sp = words[self._c_sp], words[self._stg_sp]
        in_haskell = self._haskell_c_sps.get(thread) == c_sp
        copied = self._capture.take(self._tasks.get(thread, 0), 0 if in_haskell else c_sp, sp)
        return Shot(thread, raw, copied)

    def sites_of(self, shot: Shot) -> Sites:
        stop = self.now({shot.thread: shot.registers}, shot.copied)
        machine, registers = self.running.machine, stop.backend.registers(shot.thread)
        if shot.thread not in self._haskell_c_sps and stop.names.is_haskell_code(registers[machine.pc]):
            self._haskell_c_sps[shot.thread] = registers[machine.c_sp]
        with log.skipping("a sample", InspectError):
            return self.sites.of_os_thread(stop, shot.thread, shot.copied)
        return (UNREADABLE,)

    def _find_task(self, thread: int) -> None:
        """Look for the runtime's record of an OS thread among those that are at work."""
        with log.skipping("the task of an OS thread", InspectError):
            stop = self.now({thread: self._latest.get(thread, b"")})
            field, tasks = stop.runtime.field, stop.threads.tasks
            holding = (field(capability, "Capability.running_task") for capability in self.capabilities)
            calling = (field(call, "InCall.task") for call in tasks.foreign_calls.values())
            for task in {*holding, *calling} - {0, *self._tasks.values()}:
                if tasks.os_thread(task) == thread if stop.runtime.way.threaded else thread == self.pid:
                    self._tasks[thread] = task

    def _learn_task(self, thread: int, registers: dict[str, int]) -> None:
        """In a PID namespace the runtime knows a thread by another id, but its registers tell."""
        machine, offset = self.running.machine, self.binary.reader.layout.offset
        capability = registers[machine.stg_registers["BaseReg"]] - offset("Capability.r")
        if capability in self.capabilities:
            is_haskell = self.binary.names.is_haskell_code(registers[machine.pc])
            if is_haskell and (task := self.field(capability, "Capability.running_task")):
                self._tasks[thread] = task

    def os_thread_on(self, capability: int) -> int | None:
        """The one that holds a capability, if any does."""
        task = self.field(capability, "Capability.running_task")
        if task and task not in self._tasks.values():
            stop = self.now(dict.fromkeys(proc.threads_of(self.pid), b""))
            thread = stop.threads.tasks.os_thread(task) if stop.runtime.way.threaded else self.pid
            if thread:
                self._tasks[thread] = task
        return next((thread for thread, known in self._tasks.items() if known == task), None)
