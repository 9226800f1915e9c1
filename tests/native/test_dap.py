"""What an IDE is told, over the Debug Adapter Protocol."""

import json
import subprocess
import threading
from contextlib import contextmanager
from pathlib import Path

import pytest

from tests.support import debugger

from .program import executable, in_order, line_of
from .test_stepping import program


class Client:
    def __init__(self, process):
        self._process = process
        self._sent = 0
        self._received = []

    def send(self, command, **arguments):
        self._sent += 1
        request = {"seq": self._sent, "type": "request", "command": command, "arguments": arguments}
        body = json.dumps(request).encode()
        self._process.stdin.write(b"Content-Length: %d\r\n\r\n%s" % (len(body), body))
        self._process.stdin.flush()
        return self._sent

    def wait(self, **wanted):
        while True:
            for message in self._received:
                if wanted.items() <= message.items():
                    self._received.remove(message)
                    return message
            size = int(self._process.stdout.readline().partition(b":")[2])
            self._received.append(json.loads(self._process.stdout.read(size + 2)))

    def ask(self, command, **arguments):
        response = self.wait(request_seq=self.send(command, **arguments))
        assert response["success"], response
        return response.get("body")

    def variables(self, frame, scope):
        scopes = {
            s["name"]: s["variablesReference"] for s in self.ask("scopes", frameId=frame["id"])["scopes"]
        }
        return {
            v["name"]: v["value"]
            for v in self.ask("variables", variablesReference=scopes[scope])["variables"]
        }

    def frames_at_next_stop(self):
        thread = self.wait(event="stopped")["body"]["threadId"]
        return thread, self.ask("stackTrace", threadId=thread)["stackFrames"]


@contextmanager
def adapter():
    tool = debugger("gdb-18")
    argv = [tool.program, "--nx", "--interpreter=dap", "-iex", tool.load]
    with subprocess.Popen(argv, env=tool.env, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        watchdog = threading.Timer(600, process.kill)
        watchdog.start()
        try:
            yield Client(process)
        finally:
            watchdog.cancel()
            process.kill()


def test_an_ide_sees_haskell_frames_with_sources_and_values():
    with adapter() as client:
        client.ask("initialize", adapterID="test")
        launch = client.send("launch", program=str(executable()), args=["2"])
        client.wait(event="initialized")
        client.ask("setFunctionBreakpoints", breakpoints=[{"name": "inspect"}])
        client.ask("configurationDone")
        assert client.wait(request_seq=launch)["success"]
        thread, frames = client.frames_at_next_stop()
        names = " ".join(frame["name"] for frame in frames)
        assert in_order(
            names, "inspect leaf Main.bottom Main.descend Main.descend", "each Main.outer", " main"
        )
        source = Path(frames[3]["source"]["path"])
        assert source.is_absolute()
        assert "below <- descend" in source.read_text().splitlines()[frames[3]["line"] - 1]
        assert any(value.endswith(" Square 7") for value in client.variables(frames[3], "Locals").values())
        assert client.variables(frames[0], "Arguments")["c"].endswith(" Square 7")

        assert (
            "Breakpoint" in client.ask("evaluate", expression="ghc break Main.area", context="repl")["result"]
        )
        client.ask("continue", threadId=thread)
        thread, frames = client.frames_at_next_stop()
        assert (frames[0]["name"], frames[0]["line"]) == ("Main.area", line_of("area (Circle"))
        assert client.variables(frames[0], "Arguments")["arg1"].endswith(" Square 7")
        client.ask("stepOut", threadId=thread)
        assert client.frames_at_next_stop()[1][0]["name"] == "Main.descend"
        client.ask("disconnect", terminateDebuggee=True)


@pytest.mark.parametrize(
    "flags", [(), pytest.param(("-dynamic", "-fPIE", "-pie"), marks=pytest.mark.slow)], ids=str
)
def test_an_ide_can_stop_at_haskell_exceptions(flags):
    with adapter() as client:
        offered = client.ask("initialize", adapterID="test")["exceptionBreakpointFilters"]
        assert {"haskell-throw", "haskell-uncaught", "throw"} <= {each["filter"] for each in offered}
        launch = client.send("launch", program=str(program(*flags)), args=["throw"])
        client.wait(event="initialized")
        only = {"filterId": "haskell-throw", "condition": "ArithException"}
        client.ask("setExceptionBreakpoints", filters=[], filterOptions=[only])
        client.ask("configurationDone")
        assert client.wait(request_seq=launch)["success"]
        thread, frames = client.frames_at_next_stop()
        frame = next(frame for frame in frames if "Main.main" in frame["name"])
        assert "`div`" in Path(frame["source"]["path"]).read_text().splitlines()[frame["line"] - 1]

        client.ask("setExceptionBreakpoints", filters=["haskell-uncaught"])
        client.ask("continue", threadId=thread)
        frames = client.frames_at_next_stop()[1]
        assert sum(frame["name"].startswith("catch") for frame in frames) == 1
        client.ask("disconnect", terminateDebuggee=True)
