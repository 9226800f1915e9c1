"""Hand-built memory, for damage and for releases and CPUs that have no compiler here.

The encodings are written out from GHC's headers, apart from the generated layouts that the product reads.
"""

from types import SimpleNamespace

from ghc_common.binary.identity import Identity
from ghc_common.binary.info_tables import InfoTables
from ghc_common.closure_decode import Closures
from ghc_common.discovery.reader import Build
from ghc_common.discovery.runtime import Runtime
from ghc_common.errors import UnreadableError
from ghc_common.layouts import Way
from ghc_common.stacks.chunks import KnownFrames
from ghc_common.stacks.frames import Frames
from ghc_common.stackwalk import StackWalker
from ghc_common.target.image import Image, Images, Segment
from ghc_common.target.machine import machine_named

CPUS = ("x86_64", "i386", "aarch64", "s390x")
CODE, DATA, END = 0x400000, 0x440000, 0x4C0000


class StrippedImage(Image):
    path, start, end = "synthetic", CODE, END
    segments = (Segment(CODE, DATA, "rx"), Segment(DATA, END, "rw"))

    def symbol_named(self, name):
        return None

    def symbols_around(self, address):
        return None, None

    def symbols_containing(self, text):
        return iter(())


class Process:
    def __init__(self, cpu="x86_64", version=(9, 10, 3), profiled=False):
        self.machine, self.version, self.profiled = machine_named(cpu), version, profiled
        self.word = self.machine.word_size
        self.next_to_code = cpu != "s390x"
        self.bytes = bytearray(END - CODE)
        self._free = {CODE: CODE + 64, DATA: DATA + 64}

    def integers(self, size, *values):
        return b"".join((value % (1 << 8 * size)).to_bytes(size, self.machine.byte_order) for value in values)

    def words(self, *values):
        return self.integers(self.word, *values)

    def write(self, address, data):
        self.bytes[address - CODE : address - CODE + len(data)] = data

    def put(self, data, area=DATA):
        address = self._free[area]
        self._free[area] += len(data) + -len(data) % 8
        self.write(address, data)
        return address

    def table(self, kind, layout):
        """The info pointer of a new table; `layout` is a word's worth of bytes."""
        standard = self.words(0, 0) * self.profiled + layout + self.integers(self.word // 2, kind, 0)
        if self.next_to_code:
            return self.put(standard + b"\x90" * 8, CODE) + len(standard)
        return self.put(self.words(CODE) + standard, CODE)

    def closure_table(self, kind, pointers=0, others=0):
        return self.table(kind, self.integers(self.word // 2, pointers, others))

    def frame_table(self, kind, size, bits):
        return self.table(kind, self.words(size | bits << (6 if self.word == 8 else 5)))

    def header(self, info):
        return self.words(info, *[0, 0] * self.profiled)

    def read(self, address, size):
        if not CODE <= address <= END - size:
            raise UnreadableError(address)
        return bytes(self.bytes[address - CODE : address - CODE + size])

    def mappings(self):
        return []

    def poll_interrupt(self):
        pass

    def runtime(self):
        """As discovery would have found it."""
        image, way = StrippedImage(), Way(threaded=False, profiled=self.profiled, debug=False)
        identity = Identity(image, self.version, way, "the test")
        return Runtime(self, Build(Images([image]), identity, self.version, self.machine.abi))

    def decoders(self):
        runtime = self.runtime()
        closures = Closures(runtime, InfoTables(runtime))
        frames = Frames(runtime, closures)
        return SimpleNamespace(
            closures=closures, frames=frames, walker=StackWalker(runtime, closures, frames, KnownFrames())
        )
