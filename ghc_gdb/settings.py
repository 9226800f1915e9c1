"""`set ghc` and `show ghc`."""

from __future__ import annotations

import gdb

from ghc_common.commands.native import FRAME_LIMIT

NAME = "ghc"  # of the unwinder, the frame filter and the pretty-printer


class _Prefix(gdb.Command):
    def __init__(self, verb: str) -> None:
        self.__doc__ = f"{verb.capitalize()} how gdb's own commands treat Haskell programs."
        self._verb = verb
        super().__init__(f"{verb} ghc", gdb.COMMAND_DATA, gdb.COMPLETE_COMMAND, True)

    def invoke(self, argument: str, from_tty: bool) -> None:
        if argument or self._verb == "set":
            raise gdb.GdbError(f"`{self._verb} ghc` takes one of: frames, frame-limit, verbose")
        for name in ("frames", "frame-limit", "verbose"):
            gdb.execute(f"show ghc {name}")


class _Setting(gdb.Parameter):
    def __init__(self, name: str, kind: int, value: int, subject: str, details: str) -> None:
        self.__doc__, self.set_doc, self.show_doc = details, f"Set {subject}.", f"Show {subject}."
        self._subject = subject
        super().__init__(f"ghc {name}", gdb.COMMAND_STACK, kind)
        self.value = value

    def get_set_string(self) -> str:
        gdb.invalidate_cached_frames()
        return ""

    def get_show_string(self, svalue: str) -> str:
        return f"{self._subject[0].upper()}{self._subject[1:]} is {svalue}."


class _LogSetting(_Setting):
    def get_set_string(self) -> str:
        from ghc_common import log

        log.set_verbose(bool(self.value))
        return ""


_Prefix("set")
_Prefix("show")
FRAMES = _Setting(
    "frames",
    gdb.PARAM_BOOLEAN,
    True,
    "the display of Haskell frames",
    "When on, `backtrace`, `up`, `finish` and IDEs see Haskell frames among those of C.",
)
LIMIT = _Setting(
    "frame-limit",
    gdb.PARAM_UINTEGER,
    FRAME_LIMIT,
    "the most frames shown of one Haskell thread",
    "A deeper stack keeps both ends and loses its middle. `unlimited` shows every frame.",
)
_LogSetting(
    "verbose",
    gdb.PARAM_BOOLEAN,
    False,
    "the debug log",
    "When on, ghc-inspect says which way it found each thing, and what it skipped.",
)
