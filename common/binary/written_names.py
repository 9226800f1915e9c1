"""A binding's name as its author wrote it, from the name that GHC compiled it under."""

from __future__ import annotations

import re
from typing import NamedTuple

# The compiler ends local names in a unique, as in `go_s1x` or `r2vq`. A user's `go_slow` must stay whole.
_UNIQUE = re.compile(r"(?:^|_)[acdgirsx](?=[a-z]*[0-9A-Z])[0-9A-Za-z]{1,6}$")
# From 9.14 a temporary is named after the bindings around it, as in `go_outer_sat`.
_MADE_UP = re.compile(r"(?:sat|lvl|ds|wild|eta|ipv|ww)\d*|.*_sat\d*")
# Workers, specialisations, lifted lambdas, and a class's methods and their defaults.
_VARIANT = re.compile(r"^(?:\$(?:dm|[wslc]))*(?:poly_)?(?=.)")
_METHOD = re.compile(r"(?:\$[ws])*\$f(.+?)_((?:\$[ws])*\$c.+)")
_SPECIALISED_FOR = re.compile(r"(.+?)_\$[sw].+")
# An operator may hold dots, but the one before a local's name only joins the two.
_PATH = re.compile(r"([\w'#$]*[\w'#]|\(\.\.\.\)|.+?)\.([\w(].*|(?<=[\w'#]\.).+)")


class Binding(NamedTuple):
    name: str
    local: str | None = None  # a binding inside that one, as `go` or `go.step`
    instance: str | None = None  # of a method: the class and type run together, as GHC has them


def from_label(label: str) -> Binding | None:
    """From a source note's label, such as `outer.go`. A binding with no note has its compiled name there."""
    path = _PATH.fullmatch(label)
    binding = from_compiled(path[1] if path else label)
    return binding and binding._replace(local=path[2]) if path else binding


def from_compiled(name: str) -> Binding | None:
    """None if the compiler made all of the name up."""
    if method := _METHOD.fullmatch(name):
        return Binding(_VARIANT.sub("", method[2]), instance=method[1])
    user = _SPECIALISED_FOR.fullmatch(name)
    name = _VARIANT.sub("", user[1] if user else name)
    return Binding(name) if name else None


def from_local(name: str) -> Binding | None:
    """From the name of a binding that other modules cannot see, with or without its unique."""
    binding = from_compiled(_UNIQUE.sub("", name))
    return None if binding is None or _MADE_UP.fullmatch(binding.name) else binding
