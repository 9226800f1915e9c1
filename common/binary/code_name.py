"""What a piece of code is called, and whose it is."""

from __future__ import annotations

import re
from enum import IntEnum, StrEnum
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from collections.abc import Iterable

_VERSIONED = re.compile(r"-\d+(?:\.\d+)*(?:-.*)?$")
_CABAL_STORE_UNIT = r".+-[0-9a-f]{8,}"
_LIBRARY_MODULE = r"(?:Data|Control|Foreign|System|Unsafe|Text)\."
_GHC_PACKAGES = frozenset(
    "array base binary bytestring containers deepseq directory exceptions filepath ghc ghc-bignum ghc-boot "
    "ghc-compact ghc-experimental ghc-heap ghc-internal ghc-prim ghci haskeline mtl os-string parsec pretty "
    "process rts stm template-haskell text time transformers unix Win32".split()
)


class NamedBy(StrEnum):
    IPE = "ipe"
    SYMBOL = "symbol"
    RUNTIME = "runtime"
    DESCRIPTION = "description"  # a constructor's own
    PROFILING = "profiling"
    NEIGHBOURS = "neighbours"  # which tell only the module or the package
    BYTECODE = "bytecode"
    C = "c"


class Author(IntEnum):
    """Ordered by how near the code is to the user."""

    GHC = 0  # the runtime, and the libraries that come with the compiler
    UNKNOWN = 1
    PACKAGE = 2  # a dependency, or a library of the user's that nothing tells from one
    USER = 3


class Name(NamedTuple):
    """What is known about a piece of code. Any part may be missing."""

    name: str | None = None  # of the top-level binding
    module: str | None = None
    location: str | None = None
    type: str | None = None
    symbol: str | None = None
    source: NamedBy | None = None
    unit: str | None = None
    library: str | None = None  # the shared library that holds code with no name
    approximate: bool = False  # the location is that of code nearby
    local: str | None = None  # the binding inside `name` that the code belongs to
    inlined: str | None = None  # the binding from elsewhere that GHC copied into `name`
    instance: str | None = None  # of a method
    inferred: bool = False  # the name is that of the code around this, or of the code that calls it

    @property
    def qualified(self) -> str | None:
        return f"{self.module}.{self.name}" if self.module and self.name else self.name

    @property
    def package(self) -> str | None:
        """The unit without its version and hash."""
        return _VERSIONED.sub("", self.unit) if self.unit else None

    @property
    def place(self) -> str | None:
        """Where code without a name comes from."""
        return self.module or (f"package {self.package}" if self.package else self.library)

    @property
    def author(self) -> Author:
        unit, module = self.unit or "", self.module or ""
        if self.source is NamedBy.RUNTIME or self.package in _GHC_PACKAGES:
            return Author.GHC
        if unit == "main" or "-inplace" in unit:
            return Author.USER
        if unit:
            # stack names the user's packages as it names the others, but those seldom have source lines.
            return (
                Author.USER if self.location and not re.fullmatch(_CABAL_STORE_UNIT, unit) else Author.PACKAGE
            )
        if module.startswith(("GHC.", "GHCi.")):
            return Author.GHC
        if module:
            return Author.PACKAGE if re.match(_LIBRARY_MODULE, module) and not self.location else Author.USER
        return Author.USER if self.location or self.source is NamedBy.BYTECODE else Author.UNKNOWN

    @property
    def is_users(self) -> bool:
        return self.author is Author.USER

    def title(self, address: int) -> str:
        """For a closure's code, as in `Main.outer.go`."""
        if not self.qualified:
            return f"{address:#x} in {self.place}" if self.place else f"{address:#x}"
        path = f"{self.qualified}.{self.local}" if self.local else self.qualified
        return f"{path} (instance {self.instance})" if self.instance else path

    def frame_title(self, address: int | None) -> str:
        """As in `Main.outer (local go)`. Code with no name is told by its address, if one is given."""
        if not self.qualified:
            unnamed = "unnamed code" if address is None else f"{address:#x}"
            return f"{unnamed} {'of' if address is None else 'in'} {self.place}" if self.place else unnamed
        details = {"instance": self.instance, "local": self.local, "inlined": self.inlined}
        words = [f"{kind} {value}" for kind, value in details.items() if value] + ["inferred"] * self.inferred
        return f"{self.qualified} ({', '.join(words)})" if words else self.qualified


def nearest_users(names: Iterable[Name]) -> Name | None:
    """The first of the user's code that has a name or a line; failing that, the first such of a package's."""
    fallback = None
    for name in names:
        if name.name or name.location:
            if name.is_users:
                return name
            if fallback is None and name.author is Author.PACKAGE:
                fallback = name
    return fallback
