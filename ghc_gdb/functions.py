"""Convenience functions, for breakpoint conditions above all."""

from __future__ import annotations

import gdb

_FUNCTIONS = {
    "arg": "N: the Nth argument, from 1, of a Haskell function stopped at its entry.",
    "is": 'CLOSURE, "NAME": whether a value is evaluated and has this constructor, qualified or not.',
    "constructor": "CLOSURE: the name of a value's constructor; empty if it is a thunk or a function.",
    "field": 'CLOSURE, N or "PATH": a field, by name or path, or by number from 1 with boxed fields first.',
    "show": "CLOSURE: the value in Haskell syntax, as a string.",
    "throws": '"TYPE": whether an exception of this type or constructor is being thrown here.',
    "uncaught": ": whether an exception is being thrown here that will end its thread.",
}


class _Function(gdb.Function):
    def __init__(self, name: str, summary: str) -> None:
        parameters, _, meaning = summary.partition(": ")
        self._name, self._usage = name, f"$ghc_{name}({parameters})"
        self._arity = parameters.count(",") + bool(parameters)
        self.__doc__ = f"{meaning[0].upper()}{meaning[1:]}\nUsage: {self._usage}"
        super().__init__(f"ghc_{name}")

    def invoke(self, *arguments: gdb.Value) -> gdb.Value | str | int:
        from ghc_common.commands.dispatch import explain

        from . import conditions

        if len(arguments) != self._arity:
            raise gdb.GdbError(f"usage: {self._usage}")
        try:
            result: gdb.Value | str | int = getattr(conditions, f"ghc_{self._name}")(*arguments)
        except gdb.error as error:
            raise gdb.GdbError(f"{error}; usage: {self._usage}") from None
        except Exception as error:
            raise gdb.GdbError(explain(error)) from None
        return result


def register_functions() -> None:
    for name, summary in _FUNCTIONS.items():
        _Function(name, summary)
