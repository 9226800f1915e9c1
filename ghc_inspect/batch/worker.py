"""The debugger's side: open the target, answer one command, and let the target go."""

from __future__ import annotations

import gc
import io
import json
import os
import shlex
from argparse import Namespace
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, Any

from ghc_common.commands import dispatch
from ghc_common.commands.table import BY_NAME
from ghc_common.errors import InspectError
from ghc_common.render.text import Display

from ..session import ShellSession
from ..sparse import create_private, write_sparse

if TYPE_CHECKING:
    from collections.abc import Iterator

    from ghc_common.program import Program


class _UnsuitableError(Exception):
    pass


class _Session(ShellSession):
    def __init__(self, request: dict[str, Any], output: io.StringIO) -> None:
        super().__init__(request.get("core"), request.get("exe"), request.get("sysroot"), output)
        self._display = Display(*request["display"])

    @property
    def display(self) -> Display:
        return self._display


def serve(request: dict[str, Any]) -> None:
    gc.disable()
    try:
        reply = _answer(request)
    except KeyboardInterrupt:
        reply = {"error": "interrupted"}
    except _UnsuitableError as error:
        reply = {"unsuitable": str(error)}
    except Exception as error:
        # A library that is missing from the debugger's Python is no fault of the target.
        reply = {"unsuitable" if isinstance(error, ImportError) else "error": dispatch.explain(error)}
    with suppress(FileNotFoundError), open(os.path.join(request["scratch"], "answer"), "w") as file:
        json.dump(reply, file)
    os._exit(0)  # The target is released, and a debugger is slow to free what it has read.


def _answer(request: dict[str, Any]) -> dict[str, Any]:
    command, options = BY_NAME[request["command"]], Namespace(**request["options"])
    output = io.StringIO()
    session = _Session(request, output)
    if request["kind"] == "python":
        report = dispatch.answer(command, options, session)
    else:
        with _opened(request) as session.program:
            report = dispatch.answer(command, options, session)
    finding = dispatch.present(command, options, session, report)
    return {"output": output.getvalue(), "finding": finding}


@contextmanager
def _opened(request: dict[str, Any]) -> Iterator[Program]:
    exe, core, cpu, request_file = request.get("exe"), None, None, os.environ["GHC_INSPECT_REQUEST"]
    if request.get("core"):
        from ghc_common.target.core_backend import CoreBackend

        # This finds the executable and checks it against the core, which debuggers do badly if at all.
        direct = CoreBackend(request["core"], exe, request.get("sysroot"))
        core = _plain(request["core"], os.path.join(request["scratch"], "core"))
        exe = _plain(direct.executable.path, os.path.join(request["scratch"], "exe"))
        cpu = direct.machine.cpu

    def poll_interrupt() -> None:
        if not os.path.exists(request_file) or not os.path.exists(f"/proc/{request['shell']}"):
            raise KeyboardInterrupt

    opener = _in_gdb if request["kind"] == "gdb" else _in_lldb
    with opener(exe or "", core, request.get("pid"), request.get("sysroot")) as make_program:
        try:
            program = make_program()
        except InspectError as error:
            # On a core, reading it directly will tell whether the debugger or the target is at fault.
            raise _UnsuitableError(error) if core else error from None
        if cpu not in (None, program.backend.machine.cpu):
            raise _UnsuitableError(f"it does not support {cpu}")
        if not core and os.path.isdir("/proc/self"):
            program.backend.poll_interrupt = poll_interrupt
        yield program


def _plain(path: str, folder: str) -> str:
    """The file under the same name in a private folder, expanded if it was compressed."""
    from ghc_common.target.elf_file import open_elf

    with open(path, "rb") as stream:
        if stream.read(4) == b"\x7fELF":
            return os.path.abspath(path)
    os.mkdir(folder)
    plain, data = os.path.join(folder, os.path.basename(path)), open_elf(path).data
    with create_private(plain) as file:
        write_sparse(file, len(data), lambda offset, count: data[offset : offset + count])
    return plain


@contextmanager
def _in_gdb(exe: str, core: str | None, pid: int | None, sysroot: str | None) -> Iterator[Any]:
    import gdb

    from ghc_gdb.cores import load_core
    from ghc_gdb.session import SESSION

    commands = ["set confirm off", "set ghc frames off", "handle SIGINT pass"]
    commands.append(f"set sysroot {os.path.abspath(sysroot or '/')}")
    if not core:
        commands += [*([f"file {shlex.quote(exe)}"] if exe else []), f"attach {pid}"]
    try:
        try:
            for command in commands:
                gdb.execute(command, to_string=True)
            if core:
                load_core(core, exe)
        except (gdb.error, InspectError) as error:
            raise _UnsuitableError(error) from None
        yield lambda: SESSION.program
    finally:
        if not core and gdb.selected_inferior().pid:
            gdb.execute("detach", to_string=True)


@contextmanager
def _in_lldb(exe: str, core: str | None, pid: int | None, sysroot: str | None) -> Iterator[Any]:
    import lldb

    from ghc_lldb.cores import load_core
    from ghc_lldb.session import program_in

    debugger, error = lldb.debugger, lldb.SBError()
    debugger.SetAsync(False)
    if sysroot:
        debugger.SetCurrentPlatform("remote-linux" if core else "host")
        debugger.GetSelectedPlatform().SetSDKRoot(os.path.abspath(sysroot))
    if core:
        try:
            load_core(debugger, core, exe)
        except InspectError as failure:
            raise _UnsuitableError(failure) from None
        process = debugger.GetSelectedTarget().GetProcess()
    else:
        process = debugger.CreateTarget(exe, None, None, False, error).Attach(lldb.SBAttachInfo(pid), error)
    try:
        if error.Fail():
            raise _UnsuitableError(error.GetCString())
        yield lambda: program_in(process.GetTarget())
    finally:
        if not core and process:
            process.Detach()
