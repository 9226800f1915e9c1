"""Runs inside gdb or lldb, and carries out the requests that a Session sends over a socket."""

import io
import json
import os
import socket
import sys
import tempfile
import time
import traceback
from contextlib import contextmanager, redirect_stderr, redirect_stdout


@contextmanager
def captured(descriptor, flush, reply, key):
    """Add to `reply[key]` all that is written to the descriptor."""
    flush()
    saved = os.dup(descriptor)
    with tempfile.TemporaryFile() as file:
        os.dup2(file.fileno(), descriptor)
        try:
            yield
        finally:
            flush()
            os.dup2(saved, descriptor)
            os.close(saved)
            file.seek(0)
            reply[key] = file.read().decode(errors="replace") + reply[key]


@contextmanager
def printed(reply):
    """lldb reports stops from another thread at any moment, so there only Python's own output is taken."""
    with redirect_stdout(io.StringIO()) as text:
        yield
    reply["output"] = text.getvalue() + reply["output"]


def requests(channel):
    with channel, channel.makefile() as lines:
        yield from lines


def serve(execute, flush, names):
    channel = socket.socket(fileno=int(os.environ["GHC_INSPECT_TEST_CHANNEL"]))
    channel.set_inheritable(False)
    for line in requests(channel):
        request = json.loads(line)
        reply = {"ok": False, "output": "", "error": ""}
        output = printed(reply) if "lldb" in names else captured(1, flush, reply, "output")
        with output, captured(2, flush, reply, "error"):
            try:
                if "python" in request:
                    exec(request["python"], names)
                    reply["ok"] = True
                else:
                    reply.update(execute(request["command"]))
            except Exception:
                reply["error"] = traceback.format_exc()
        channel.sendall(json.dumps(reply).encode() + b"\n")


def serve_gdb():
    import gdb

    def execute(command):
        try:
            gdb.execute(command)
        except gdb.error as error:
            return {"error": f"{error}\n"}
        return {"ok": True}

    def flush():
        gdb.flush(gdb.STDOUT)
        gdb.flush(gdb.STDERR)

    serve(execute, flush, {"__name__": "__main__", "gdb": gdb})


def __lldb_init_module(debugger, _):
    import lldb

    def settle():
        """Another thread reports stops. If both read a function's arguments at once, one finds none.

        It handles events in order, so it has finished once it has taken an empty one.
        """
        listener = debugger.GetListener()
        listener.AddEvent(lldb.SBEvent(0, ""))
        while listener.PeekAtNextEvent(lldb.SBEvent()):
            time.sleep(0.001)

    def execute(command):
        settle()
        result = lldb.SBCommandReturnObject()
        debugger.GetCommandInterpreter().HandleCommand(command, result)
        return {
            "ok": result.Succeeded(),
            "output": result.GetOutput() or "",
            "error": result.GetError() or "",
        }

    def flush():
        sys.stdout.flush()
        sys.stderr.flush()

    def launch(description):
        plan, target, error = json.loads(description), debugger.GetSelectedTarget(), lldb.SBError()
        execute("process handle SIGVTALRM --stop false --notify false --pass true")
        if plan["stop_at"]:
            target.BreakpointCreateByName(plan["stop_at"]).SetOneShot(True)
        info = lldb.SBLaunchInfo(plan["args"])
        info.SetEnvironmentEntries(plan["env"], False)
        info.SetWorkingDirectory(plan["folder"])
        info.SetLaunchFlags(lldb.eLaunchFlagDisableASLR)
        info.AddOpenFileAction(0, os.devnull, True, False)
        info.AddOpenFileAction(1, f"{plan['folder']}/stdout", False, True)
        info.AddOpenFileAction(2, f"{plan['folder']}/stderr", False, True)
        target.Launch(info, error)
        if error.Fail():
            raise RuntimeError(error.GetCString())

    debugger.SetAsync(False)
    names = {"__name__": "__main__", "lldb": lldb, "debugger": debugger, "launch": launch}
    with redirect_stderr(sys.__stderr__):
        serve(execute, flush, names)


if __name__ == "__main__":
    serve_gdb()
