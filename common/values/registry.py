"""Which printer shows which constructor.

A printer is a function from a constructor's closure to its `Node`, or to another closure to show instead:

    @prints("base", "Real", ":%")
    def ratio(context: Context, closure: Closure) -> Node:
        numerator, denominator = unpack(closure, pointers=2, words=0)
        return infix(numerator, "%", denominator, 7)

If it raises `Mismatch` or `DamageError`, the constructor is shown like any other.
"""

from __future__ import annotations

import re
from collections.abc import Callable
from functools import cache
from typing import TYPE_CHECKING

from ..closure_decode import Closure
from .nodes import Context, Node

if TYPE_CHECKING:
    from ..binary.info_tables import Constructor

Printer = Callable[[Context, Closure], Node | Closure]

# Types move between these from one release of GHC to the next.
_PARTS_OF_BASE = ("ghc-prim", "ghc-internal", "ghc-bignum", "integer-gmp", "integer-wired-in")
_UNIT = re.compile(r"(.*?)(?:-(\d+(?:\.\d+)*)(?:-.*)?)?", re.DOTALL)

_printers: dict[tuple[str, str], dict[str, Printer]] = {}


def prints(package: str, module: str, *names: str) -> Callable[[Printer], Printer]:
    """`module` is any one component of the name, so that `GHC.Real` may become `GHC.Internal.Real`."""

    def register(printer: Printer) -> Printer:
        # On macOS, cabal drops the vowels from a package's name.
        for spelling in (package, re.sub("[aeiou]", "", package)):
            for name in names:
                _printers.setdefault((spelling, name), {})[module] = printer
        return printer

    return register


@cache
def package_of(unit: str) -> tuple[str, tuple[int, ...]]:
    """The name and version in a unit id such as `text-2.0.2-inplace`."""
    match = _UNIT.fullmatch(unit)
    assert match
    version = tuple(int(part) for part in match[2].split(".")) if match[2] else ()
    return "base" if match[1] in _PARTS_OF_BASE else match[1], version


@cache
def printer_for(constructor: Constructor) -> Printer | None:
    by_module = _printers.get((package_of(constructor.unit)[0], constructor.name), {})
    return next((by_module[part] for part in constructor.module.split(".") if part in by_module), None)


def name_under(printer: Printer, closure: Closure) -> str | None:
    """The name of a closure's constructor, if it is one of those that a printer shows."""
    constructor = closure.constructor
    return constructor.name if constructor and printer_for(constructor) is printer else None
