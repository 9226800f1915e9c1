"""A stop that outlives its moment: what was read of it stays readable after the thread has gone on."""

from ghc_common.errors import UnreadableError
from ghc_common.loaded import Binary
from ghc_common.stop import Stop
from ghc_common.target.backend import Bytes

from ..live import ptrace
from ..live.backend import ProcessView, RunningProcess
from ..live.mirror import PAGE


class Recording(ProcessView):
    def __init__(self, running: RunningProcess, registers: dict[int, bytes]) -> None:
        super().__init__(running, registers)
        self._pages: dict[int, bytes] = {}
        self.keeps = True  # false for a look at gigabytes, which must be over before the thread goes on
        self.is_over = False
        self.misses = 0

    @property
    def size(self) -> int:
        return len(self._pages) * PAGE

    def read(self, address: int, size: int) -> Bytes:
        if not self.keeps:
            return self.running.read(address, size)
        first = address - address % PAGE
        if size <= PAGE and first not in self._pages and (data := self.running.constants(address, size)):
            return data
        pages = b"".join(map(self._page, range(first, address + size, PAGE)))
        return pages[address - first : address - first + size]

    def _page(self, start: int) -> bytes:
        if start not in self._pages:
            # Static data still names types and constants afterwards. The heap has moved on.
            if self.is_over and not any(
                image.segment_at(start) or image.segment_at(start + PAGE - 1) for image in self.images()
            ):
                self.misses += 1
                raise UnreadableError(start, "was not kept from the moment of the throw")
            if not (page := ptrace.read(self.running.pid, start, PAGE)):
                raise UnreadableError(start)
            self._pages[start] = page
        return self._pages[start]

    def restore(self, address: int, word: int) -> None:
        """Put back, in this copy, a word that the program has since overwritten."""
        page, data = bytearray(self._page(address - address % PAGE)), self.machine.pack(word)
        page[address % PAGE : address % PAGE + len(data)] = data
        self._pages[address - address % PAGE] = bytes(page)


class RecordedStop(Stop):
    """One OS thread is stopped, and the others may be running."""

    backend: Recording

    def __init__(self, running: RunningProcess, binary: Binary, os_thread: int, registers: bytes) -> None:
        super().__init__(Recording(running, {os_thread: registers}), binary)
        self.os_thread = os_thread
        self.registers = self.backend.registers(os_thread)

    def stg_register(self, role: str) -> int:
        return self.registers[self.runtime.machine.stg_registers[role]]

    def restore(self, words: dict[int, int]) -> None:
        for address, word in words.items():
            self.backend.restore(address, word)
        self.memory.forget()
