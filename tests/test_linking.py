"""Shared libraries, hosts in other languages, separate debug files, and releases with no layout."""

import sys

import pytest

from ghc_common.binary.small_values import small_value_tables
from tests.binaries import SOURCES, crashed, locations, opened, shows_the_crash, stripped
from tests.support import DEFAULT_GHC, build, check_output, ipe_flags, make_core, run, run_json, session
from tests.support.provision import ensure_program

PYTHON_HOST = "import ctypes, sys; h = ctypes.CDLL(sys.argv[1]); h.hs_init(None, None); h.total(3)"


def descriptions(core):
    return [frame["description"] for frame in run_json("cli", core, "stack")["frames"]]


def test_position_independent_program_on_the_shared_runtime(core_interface, tmp_path):
    core = crashed(DEFAULT_GHC, "-dynamic", "-fPIE", "-pie", "-threaded", "-with-rtsopts=-N2")
    with session(core_interface, stripped(core, tmp_path)) as debugger:
        assert shows_the_crash(debugger.json("stack"))
        runtime = debugger.json("runtime")
    assert "libHSrts" in runtime["runtime_file"]
    assert (runtime["threaded"], runtime["capabilities"]) == (True, 2)


def test_executable_holds_the_live_copies_of_a_shared_runtimes_globals(tmp_path):
    program = opened(stripped(crashed(DEFAULT_GHC, "-dynamic"), tmp_path))
    assert program.threads.current().capability == program.runtime.variable("MainCapability")
    assert program.memory.integer(program.runtime.variable("SPT_size"), 4) == 512  # for 300 and a few


def library(ghc):
    flags = ["-O", *ipe_flags(ghc), "-dynamic", "-shared", "-fPIC", "-flink-rts", "-optl-s"]
    return build([SOURCES / "Library.hs", SOURCES / "Prices.hs"], ghc, flags)


def test_stripped_library_in_a_c_host(core_interface):
    # GHC links the host, so that it has the C library which that compiler's runtime needs.
    flags = ["-no-hs-main", "-no-auto-link-packages", "-optl-rdynamic"]
    host = build([SOURCES / "host.c"], DEFAULT_GHC, flags, main="host.c")
    core = make_core(host, [library(DEFAULT_GHC)])
    assert shows_the_crash(run_json(core_interface, core, "stack"))
    runtime = opened(core).runtime
    assert runtime.images.at(runtime.variable("stable_ptr_table")) is runtime.image


def test_provenance_comes_from_the_program_and_from_its_library(tmp_path):
    source = 'foreign import ccall "total" total :: Int -> IO Int\nmain :: IO ()\nmain = total 3 >>= print\n'
    shared = library(DEFAULT_GHC)
    flags = [*ipe_flags(), "-dynamic", f"-optl-Wl,--no-as-needed,{shared},-rpath,{shared.parent}"]
    core = stripped(make_core(build(source, DEFAULT_GHC, flags)), tmp_path)
    stacks = [thread["stack"] for thread in run_json("cli", core, "threads -n 0")["threads"]]
    caller, callback = stacks
    assert any("Main.hs:3:" in location for location in filter(None, locations(caller)))
    assert shows_the_crash(callback)


def test_stripped_library_in_a_python_host():
    core = make_core(sys.executable, ["-c", PYTHON_HOST, library("9.0.2")])
    stack = run_json("cli", core, "stack")
    assert stack["complete"]
    assert stack["frames"][0]["kind"] == "running"
    assert stack["frames"][1]["description"].endswith(f" in {library('9.0.2').name}")
    assert "Library" in [frame["module"] for frame in stack["frames"]]


@pytest.mark.slow
def test_linker_that_scatters_strings(tmp_path):
    (tmp_path / "ld.lld").symlink_to(ensure_program("ld.lld-19", "lld-19"))
    core = crashed(DEFAULT_GHC, "-threaded", "-optl-fuse-ld=lld", f"-optl-B{tmp_path}")
    for options in ([], ["--remove-section=.comment"]):
        runtime = run_json("cli", stripped(core, tmp_path, *options), "runtime")
        assert (runtime["version"], runtime["way"]) == (DEFAULT_GHC, "thr")


def split(core, folder, debug_file):
    debug_file.parent.mkdir(parents=True, exist_ok=True)
    folder.mkdir(parents=True, exist_ok=True)
    check_output(["objcopy", "--only-keep-debug", core.exe, debug_file])
    return stripped(core, folder)


@pytest.mark.parametrize("flags", [(), ("-optl-Wl,--build-id=none",)], ids=["build ID", "checksum"])
def test_debuglink(flags, tmp_path):
    core, debug_file = crashed("9.0.2", *flags), tmp_path / ".debug/symbols of prog"
    bare = split(core, tmp_path, debug_file)
    without = descriptions(bare)
    check_output(["objcopy", f"--add-gnu-debuglink={debug_file}", bare.exe])
    assert descriptions(bare) == descriptions(core) != without
    assert run_json("cli", bare, "runtime")["symbol_file"] == str(debug_file)
    check_output(["objcopy", "--only-keep-debug", crashed().exe, debug_file])
    assert descriptions(bare) == without  # Another build's symbols are not used.


def test_debug_file_by_build_id_under_another_root(tmp_path):
    core = crashed("9.0.2")
    build_id = check_output(["readelf", "-n", core.exe]).partition("Build ID:")[2].split()[0]
    debug_file = tmp_path / f"usr/lib/debug/.build-id/{build_id[:2]}/{build_id[2:]}.debug"
    assert descriptions(split(core, tmp_path / "usr/bin", debug_file)) == descriptions(core)


def relabelled(ghc, version, folder):
    """A stripped program that claims to come from another release."""
    core = stripped(crashed(ghc), folder)
    core.exe.write_bytes(core.exe.read_bytes().replace(f"{ghc}\0".encode(), f"{version}\0".encode()))
    return core


@pytest.mark.parametrize(
    ("ghc", "claim", "read_as"),
    [("9.10.3", "9.10.9", "9.10.3"), ("9.10.3", "9.11.1", "9.12.1"), ("9.0.2", "9.1.0", "9.0.2")],
)
def test_unknown_release_is_read_if_a_neighbours_layout_fits(ghc, claim, read_as, tmp_path):
    core = relabelled(ghc, claim, tmp_path)
    runtime = run_json("cli", core, "runtime")
    assert (runtime["version"], runtime["layout_version"]) == (claim, read_as)
    (stack,) = run("cli", core, ["stack"])
    assert f"GHC {claim} is not a release that ghc-inspect knows; it is read as {read_as}" in stack.text
    assert "start of the thread" in stack.text


@pytest.mark.parametrize(
    ("ghc", "claim", "cause"),
    [
        ("9.0.2", "9.6.9", "are not laid out as in 9.6.7"),
        ("9.6.6", "9.2.9", "are not laid out as in 9.2.8"),
        ("9.10.3", "9.6.99", "its threads are not laid out"),
        ("9.0.2", "8.8.4", "is too old"),
    ],
)
def test_unknown_release_is_refused_if_none_fits(ghc, claim, cause, tmp_path):
    (result,) = run("cli", relabelled(ghc, claim, tmp_path), ["stack"])
    assert result.status == 2
    assert f"GHC {claim} " in result.error
    assert cause in result.error


def test_small_values_are_known_before_the_runtime_fills_their_tables(tmp_path):
    """GHC 9.14 leaves the tables blank in the file. Here they are blanked, and the original is the oracle."""
    core = crashed()
    program, exe = opened(core), tmp_path / "prog"
    data = core.exe.read_bytes().replace(b"9.10.3\0", b"9.14.0\0")
    ints, chars = tables = small_value_tables(program.runtime)
    for address, table in tables.items():
        assert program.memory.read(address, len(table)) == table
        assert table in data
        data = data.replace(table, bytes(len(table)))
    exe.write_bytes(data)
    with session("gdb", exe) as gdb:
        assert gdb.json(f"closure {chars + 16 * ord('x')}")["value"] == "'x'"
        assert gdb.json(f"closure {ints}")["value"] == "-16"
