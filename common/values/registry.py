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
from typing import TYPE_CHECKING, Any, TypeVar

from ..closure_decode import Closure
from .nodes import Context, Node, Value

if TYPE_CHECKING:
    from ..binary.info_tables import Constructor
    from ..datatypes.syntax import Type
    from .nodes import Cell

Printer = Callable[[Context, Any], Node | Closure]
P = TypeVar("P", bound=Printer)
TypePrinter = Callable[[Context, Value], Node | None]

# Types move between these from one release of GHC to the next.
_PARTS_OF_BASE = ("ghc-prim", "ghc-internal", "ghc-bignum", "integer-gmp", "integer-wired-in")
_UNIT = re.compile(r"(.*?)(?:-(\d+(?:\.\d+)*)(?:\.?_)?(?:-.*)?)?", re.DOTALL)

_printers: dict[tuple[str, str], dict[str, Printer]] = {}
_for_unpacked: set[Printer] = set()
_type_printers: dict[tuple[str, str], TypePrinter] = {}


def prints(package: str, module: str, *names: str, unpacked: bool = False) -> Callable[[P], P]:
    """`module` is any one component of the name, so that `GHC.Real` may become `GHC.Internal.Real`.

    With `unpacked`, the printer also takes a constructor that lies inside another's closure.
    """

    def register(printer: P) -> P:
        _for_unpacked.update([printer] * unpacked)
        # cabal drops the vowels from a package's name on macOS, and cuts it to 14 characters on Windows.
        for spelling in (package, re.sub("[aeiou]", "", package), re.sub("^(.{13}).{2,}", r"\1_", package)):
            for name in names:
                _printers.setdefault((spelling, name), {})[module] = printer
        return printer

    return register


def prints_type(package: str, *names: str) -> Callable[[TypePrinter], TypePrinter]:
    """For a type of `datatypes.builtin` that closures do not reveal. The printer may decline with None."""

    def register(printer: TypePrinter) -> TypePrinter:
        _type_printers.update({(package, name): printer for name in names})
        return printer

    return register


def type_printer_for(type: Type) -> TypePrinter | None:
    return _type_printers.get((type.unit, type.name))


@cache
def package_of(unit: str) -> tuple[str, tuple[int, ...]]:
    """The name and version in a unit id such as `text-2.0.2-inplace`."""
    match = _UNIT.fullmatch(unit)
    assert match
    version = tuple(int(part) for part in match[2].split(".")) if match[2] else ()
    return "base" if match[1] in _PARTS_OF_BASE else match[1], version


@cache
def printer_for(constructor: Constructor, unpacked: bool = False) -> Printer | None:
    by_module = _printers.get((package_of(constructor.unit)[0], constructor.name), {})
    found = next((by_module[part] for part in constructor.module.split(".") if part in by_module), None)
    return found if not unpacked or found in _for_unpacked else None


def name_under(printer: Printer, closure: Cell) -> str | None:
    """The name of a closure's constructor, if it is one of those that a printer shows."""
    constructor = closure.constructor
    return constructor.name if constructor and printer_for(constructor) is printer else None
