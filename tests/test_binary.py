"""What is known of a binary serves every stop of its process, until code is loaded."""

import json
import os
import shutil
from pathlib import Path

import pytest

from ghc_common.heap.verify import verify
from ghc_common.loaded import Binary
from ghc_common.stacks.frame_names import FrameKind, describe_frame
from ghc_common.stop import Stop
from ghc_common.target.core_backend import CoreBackend
from tests.support import Live, build, check_output, cli, compiler, make_core, run_json, running, session

SOURCES = Path(__file__).parent / "programs/changing"
LOOK = """
import json
from ghc_common.loaded import current_binary
from ghc_common.stop import Stop
import ghc_gdb

backend, previous = getattr(gdb, "kept", (ghc_gdb.program().backend, None))
stop = Stop(backend, current_binary(backend, previous))
gdb.kept = backend, stop.binary
print(json.dumps({
    "kept": stop.binary is previous,
    "capabilities": len(stop.runtime.capabilities),
    "plugin": stop.runtime.images.symbol_named("plugin_init") is not None,
    "whole": stop.backtrace().stack.complete,
}))
"""


@pytest.fixture(scope="module", params=["with symbols", "stripped"])
def exe(request, tmp_path_factory):
    built = build(SOURCES, flags=["-threaded"], pre="gcc -O1 -fPIC -c plugin.c")
    if request.param == "with symbols":
        return built, built.with_name("plugin.o")
    copy = Path(shutil.copy(built, tmp_path_factory.mktemp("stripped")))
    check_output(["strip", copy])
    return copy, built.with_name("plugin.o")


def test_a_binary_outlives_new_capabilities_but_not_new_code(exe):
    with session("gdb", Live(exe[0], (str(exe[1]),), stop_at="getppid")) as gdb:
        assert gdb.execute("break getppid").ok
        seen = []
        for _ in range(4):
            seen.append(tuple(json.loads(gdb.python(LOOK)).values()))
            gdb.execute("continue")
    assert seen == [
        (False, 1, False, True),
        (True, 3, False, True),
        (False, 3, True, True),
        (True, 3, True, True),
    ]


def test_objects_that_the_runtime_loaded_are_known(exe):
    verdict = run_json("cli", make_core(exe[0], [exe[1]]), "triage")["verdict"]
    assert verdict["kind"] == "linker-initializer"
    assert "plugin_init of plugin.o" in verdict["summary"].replace(f"{exe[1].parent}/", "")


@pytest.mark.slow
def test_a_binary_reads_nothing_in_the_heap(tmp_path):
    """Its process may have run on since the stop. GHCi keeps the layouts of its frames in the heap."""
    waits = 'System.IO.hPutStrLn System.IO.stderr "ready" >> Control.Concurrent.threadDelay maxBound'
    waits = f"case System.IO.Unsafe.unsafePerformIO ({waits}) of () -> print 1"
    core = str(tmp_path / "core")
    with running(Live(compiler(), ("-e", waits), {"PATH": os.environ["PATH"]}), tmp_path) as process:
        assert cli("snapshot", "--pid", process.pid, "-o", core).ok
    binary = Binary(later := CoreBackend(core))
    read, addresses = later.read, []
    later.read = lambda address, size: addresses.append(address) or read(address, size)
    stop = Stop(CoreBackend(core), binary)
    stacks = [stop.backtrace(thread).stack for thread in stop.threads.all]
    kinds = {describe_frame(stop, frame).kind for stack in stacks for frame in stack}
    assert FrameKind.BYTECODE in kinds
    assert not verify(stop).counts
    assert addresses
    assert not [hex(address) for address in addresses if address in binary.reader.build.heap]
