"""`browse`, driven by keys on a screen of 80 by 24."""

import asyncio
import os
import pty
import re
import select
import subprocess
import termios
from contextlib import ExitStack, suppress

import pytest

from ghc_inspect import open_core
from ghc_inspect.browse.app import Browser
from ghc_inspect.browse.views import Views
from tests.service import SESSIONS, SOURCE, place_of, service, service_core
from tests.support import CLI, Live, cli, environment, running


class Reader:
    def __init__(self, pilot):
        self.pilot, self.app = pilot, pilot.app

    @property
    def screen(self):
        return "\n".join(strip.text for strip in self.app.screen._compositor.render_strips())

    @property
    def line(self):
        return self.app.outline.cursor_node.label.plain

    async def press(self, *keys):
        """Each key waits for what the one before it began to read."""
        for key in keys or [None]:
            await (self.pilot.press(key) if key else self.pilot.pause())
            while list(self.app.workers):
                await self.app.workers.wait_for_complete()
                await self.pilot.pause()

    async def down_to(self, text):
        for _ in range(40):
            if text in self.line:
                return
            await self.press("down")
        raise AssertionError(f"no {text} in:\n{self.screen}")

    async def search(self, query):
        await self.press("slash")
        self.app.focused.value = query
        await self.press("enter")


@pytest.fixture(scope="module")
def program():
    core = service_core()
    return open_core(str(core.path), str(core.exe))


def browse(program, steps):
    async def run():
        async with Browser(Views(program, str(SOURCE.parent))).run_test(size=(80, 24)) as pilot:
            reader = Reader(pilot)
            await reader.press()
            await steps(reader)

    asyncio.run(run())


def test_from_a_thread_to_its_frame_a_value_its_holders_and_back(program):
    async def steps(reader):
        await reader.down_to('Thread 2 "server", blocked on an MVar')
        await reader.press("right")
        await reader.down_to("Main.serve")
        assert re.search(r"> +\d+ .*(forever|takeMVar requests)", reader.screen)
        await reader.press("right")
        await reader.down_to("Server")
        await reader.press("right", "down")
        assert "App" in reader.line
        before = reader.screen
        await reader.press("h")
        assert 'Held by thread 2 "server"' in reader.screen and "Main.Server" in reader.screen
        await reader.press("b")
        assert reader.screen == before

    browse(program, steps)


def test_the_census_leads_to_sites_objects_and_holders(program):
    async def steps(reader):
        await reader.press("c")
        await reader.down_to("Main.Session")
        assert f"{SESSIONS:,} x" in reader.line
        await reader.press("right", "down")
        assert place_of("open n") in reader.line
        assert re.search(r"> +\d+ open n", reader.screen)
        await reader.press("h")
        assert '100% are held by thread 2 "server"' in reader.screen
        await reader.press("b", "right", "down")
        assert re.search(r'0x\w+ = Session .*"u\d+"', reader.line)

    browse(program, steps)


def test_the_dominator_tree_opens_down_to_the_culprit_and_leaks_names_it(program):
    async def steps(reader):
        await reader.press("d")
        assert "Main.Session" in reader.screen and "through 12 objects: STACK > Main.Server" in reader.screen
        await reader.down_to("Main.Session")
        assert f"{SESSIONS:,} x" in reader.line
        await reader.press("l")
        assert "Main.Session" in reader.screen

    browse(program, steps)


def test_a_search_pages_through_its_matches_and_a_mistake_is_explained(program):
    async def steps(reader):
        await reader.search("""Session --where 'role == "staff"'""")
        assert f"{SESSIONS // 100} values found" in reader.screen
        await reader.press("end")
        assert reader.line == "more"
        await reader.press("enter", "end")
        assert '"staff"' in reader.line
        assert len({node.data.address for node in reader.app.outline.root.children[1:]}) == SESSIONS // 100
        await reader.search("Session hits >")
        assert "internal error" not in reader.screen and "found" not in reader.line
        await reader.search(":</")
        assert "300 values found" in reader.screen

    browse(program, steps)


@pytest.mark.parametrize("sessions", [SESSIONS, pytest.param(1_000_000, marks=pytest.mark.slow)])
def test_a_container_opens_without_reading_it_all(sessions, monkeypatch):
    core = service_core(sessions)
    program = open_core(str(core.path), str(core.exe))
    read, closure_at = [], program.closures.at
    monkeypatch.setattr(program.closures, "at", lambda pointer: read.append(pointer) or closure_at(pointer))

    async def steps(reader):
        await reader.down_to("Thread 2")
        await reader.press("right")
        await reader.down_to("Main.serve")
        await reader.press("right")
        await reader.down_to("Server")
        while not reader.line.startswith("[1] = "):
            await reader.press("right", "down")
        assert '"u1"' in reader.line
        assert len(set(read)) < 5000

    browse(program, steps)


def test_a_pipe_is_refused():
    core = service_core()
    refused = cli("browse", core.exe, core.path)
    assert (refused.status, "needs a terminal" in refused.error) == (2, True)


def test_on_a_real_terminal_a_process_can_be_browsed_after_it_has_ended(tmp_path):
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(ours, (24, 80))

    def wait_for(text):
        shown = b""
        while text not in shown:
            assert select.select([ours], [], [], 120)[0], shown
            shown += os.read(ours, 1 << 16)

    with ExitStack() as stack:
        stack.callback(os.close, ours)
        with running(Live(service(), ["1000", "1"], hang=True), tmp_path) as process:
            streams = dict.fromkeys(("stdin", "stdout", "stderr"), theirs)
            argv = [*CLI, "browse", "--pid", str(process.pid)]
            browser = stack.enter_context(subprocess.Popen(argv, env=environment(TERM="xterm"), **streams))
            stack.callback(browser.kill)
            os.close(theirs)
            wait_for(b'"server"')
        os.write(ours, b"c")
        wait_for(b"Main.Session")
        os.write(ours, b"q")
        with suppress(OSError):  # The terminal has closed.
            wait_for(b"Traceback")
        assert browser.wait() == 0
