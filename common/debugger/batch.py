"""A debugger's side of the shell command's questions: a line of JSON each way, through pipes."""

from __future__ import annotations

import gc
import json
import os
from typing import TYPE_CHECKING, Any, Protocol

from ..errors import InspectError

if TYPE_CHECKING:
    from collections.abc import Callable

    from ..target.backend import NativeFrame
    from ..target.machine import Machine


class _Unwinder(Protocol):
    machine: Machine

    def native_frames(self, thread: int, limit: int, is_last: Callable[[int], bool]) -> list[NativeFrame]: ...

    def evaluate(self, expression: str) -> int: ...


def answer_questions(request: dict[str, Any], open_core: Callable[[], _Unwinder]) -> None:
    gc.disable()
    with open(request["questions"], "rb") as questions, open(request["answers"], "w") as answers:

        def say(**reply: object) -> None:
            print(json.dumps(reply), file=answers, flush=True)

        def is_last(pc: int) -> bool:
            say(is_last=pc)
            return bool(json.loads(questions.readline()))

        backend = None
        try:
            for line in questions:
                backend = backend or open_core()
                if backend.machine.cpu != request["cpu"]:
                    raise InspectError(f"it does not support {request['cpu']}")
                kind, subject, *limit = json.loads(line)
                try:
                    unwind = kind == "unwind"
                    say(
                        answer=backend.native_frames(subject, limit[0], is_last)
                        if unwind
                        else backend.evaluate(subject)
                    )
                except InspectError as error:
                    say(error=str(error))
        except Exception as error:
            say(unsuitable=str(error))
    os._exit(0)
