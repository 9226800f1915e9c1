"""Cores as they arrive: moved, compressed, cut short, and with the wrong files."""

import gzip
import lzma
import os
import re
import shutil
import struct
from compression import zstd

import pytest

from ghc_common.target.elf_headers import ElfHeader
from tests.support import Core, Live, check_output, cli, compiler, make_core, session
from tests.support.provision import ensure_program, once

from .portable import DEPTH, check_all, check_stack, check_threads, check_values, native_build

COMPRESSORS = {
    "zst": zstd.compress,
    "xz": lambda data: lzma.compress(data, preset=0),
    "gz": lambda data: gzip.compress(data, 1),
}


@pytest.fixture(scope="module")
def exe():
    return native_build()


@pytest.fixture(scope="module")
def core(exe):
    return make_core(exe, ["c"])


@pytest.fixture(scope="module")
def other_build(exe):
    """The same program, with part of the runtime linked in another order."""
    return _relinked(exe, "other", "-optl-Wl,--undefined=hs_free_stable_ptr_unsafe,--undefined=loadObj")


def _relinked(exe, name, *flags):
    def make(folder):
        objects = [exe.with_name("Main.o")]
        check_output([compiler(), "-threaded", "-rtsopts", *objects, "-o", folder / "prog", *flags])

    return once(f"builds/{exe.parent.name}-{name}", make, key=flags) / "prog"


def refusal(result):
    assert not result.ok
    assert result.output == ""
    assert len(result.error.strip().splitlines()) == 1
    return result.error


def loaded_libraries(exe):
    return re.findall(r"(/\S+) \(0x", check_output(["ldd", exe]))


def test_every_interface_reads_the_crash(interface, core):
    with session(interface, core) as opened:
        check_all(opened)


def test_gcore(core_interface, exe):
    with session(core_interface, make_core(exe, gcore=True)) as opened:
        check_all(opened)


@pytest.mark.parametrize("suffix", COMPRESSORS)
def test_compressed_core(core, tmp_path, suffix):
    packed = tmp_path / f"core of prog.{suffix}"
    packed.write_bytes(COMPRESSORS[suffix](core.path.read_bytes()))
    with session("cli", Core(packed)) as opened:
        check_values(opened, core.stdout)


@pytest.mark.parametrize("kind", ["gdb", "lldb"])
def test_compressed_core_in_a_debugger(core, tmp_path, kind):
    packed = tmp_path / "core of prog.zst"
    packed.write_bytes(zstd.compress(core.path.read_bytes()))
    with session(kind, None) as opened:
        for path in (packed, core.path, packed):
            assert opened.json(f'core "{path}"')["executable"] == str(core.exe)
            check_values(opened, core.stdout)
        check_stack(opened)
        assert "No such file" in refusal(opened.run("core absent"))


def test_loading_a_core_leaves_a_live_process_alone(core):
    with session("gdb-live", core) as opened:
        assert "running program" in refusal(opened.run(f"core {core.path}"))
        check_threads(opened)


def test_gdb_needs_only_the_core(core):
    with session("gdb", Core(core.path)) as opened:
        check_values(opened, core.stdout)


@pytest.fixture(scope="module")
def orphan(exe, tmp_path_factory):
    """A core whose program has since been deleted, and the path that the program had."""
    path = tmp_path_factory.mktemp("a folder") / "my prog"
    shutil.copy(exe, path)
    made = make_core(path)
    path.unlink()
    yield Core(made.path, None, made.stdout), path
    shutil.rmtree(made.path.parent)


def test_deleted_executable(orphan, exe):
    core, path = orphan
    error = refusal(cli("stack", "--core", core.path))
    assert str(path) in error
    assert "--exe" in error
    with session("cli", Core(core.path, exe)) as opened:
        check_stack(opened)


def test_sysroot_with_absolute_links(orphan, exe, tmp_path):
    core, path = orphan
    root = tmp_path / "the root"
    (root / "store").mkdir(parents=True)
    shutil.copy(exe, root / "store/prog")
    inside = root / str(path).lstrip("/")
    inside.parent.mkdir(parents=True)
    inside.symlink_to("/store/prog")
    report = cli("runtime", "--json", "--core", core.path, "--sysroot", root).json()
    assert report["runtime_file"] == str(root / "store/prog")
    assert "not a folder" in refusal(cli("stack", "--core", core.path, "--sysroot", tmp_path / "absent"))


def test_missing_and_different_libraries(exe, tmp_path):
    gmp = next(path for path in loaded_libraries(exe) if "libgmp" in path)
    own = tmp_path / os.path.basename(gmp)
    shutil.copy(gmp, own)
    made = make_core(exe, env={"LD_PRELOAD": str(own)})

    def caveats():
        with session("cli", made) as opened:
            return check_stack(opened)["caveats"]

    assert caveats() == []
    shutil.copy(next(path for path in loaded_libraries(exe) if "libm." in path), own)
    assert re.match(rf"{own} here is not the build", *caveats())
    own.unlink()
    assert re.match(rf"{own} could not be found; --sysroot", *caveats())
    shutil.rmtree(made.path.parent)


def test_another_build_is_refused_by_its_id(core_interface, core, other_build):
    with session(core_interface, Core(core.path, other_build)) as opened:
        error = refusal(opened.run("stack"))
    for program in (core.exe, other_build):
        assert re.search(r"Build ID: (\w+)", check_output(["readelf", "-n", program]))[1] in error


def test_without_an_id_contents_decide(exe, core, other_build, tmp_path):
    anonymous = _relinked(exe, "anonymous", "-optl-Wl,--build-id=none")
    made, stripped = make_core(anonymous), tmp_path / "stripped"
    check_output(["strip", "-o", stripped, anonymous])
    with session("cli", Core(made.path, stripped)) as opened:
        check_stack(opened)
    assert "headers differ" in refusal(cli("stack", "--core", made.path, "--exe", other_build))


def test_without_file_headers_data_decides(core, other_build, tmp_path):
    """qemu's cores, and those of some settings of coredump_filter, leave the headers out."""
    data = bytearray(core.path.read_bytes())
    for index, header in enumerate(ElfHeader(data).program_headers()):
        if header.type == "PT_LOAD" and "w" not in header.permissions:
            struct.pack_into("<Q", data, 64 + 56 * index + 32, 0)
    (tmp_path / "core").write_bytes(data)
    with session("cli", Core(tmp_path / "core", core.exe)) as opened:
        check_values(opened, core.stdout)
    assert "contents differ" in refusal(cli("stack", "--core", tmp_path / "core", "--exe", other_build))


def test_stripped_copy_is_accepted(core_interface, core, tmp_path):
    stripped = tmp_path / "stripped prog"
    check_output(["strip", "-o", stripped, core.exe])
    with session(core_interface, Core(core.path, stripped)) as opened:
        check_stack(opened)


@pytest.mark.parametrize("interface", ["cli", "gdb", "gdb-live"])
def test_program_started_through_the_loader(interface, exe):
    loader = re.search(r"interpreter: (.*)\]", check_output(["readelf", "-l", exe]))[1]
    made = make_core(os.path.realpath(loader), [exe])
    with session(interface, Core(made.path) if interface == "cli" else made) as opened:
        check_values(opened, made.stdout)
        assert opened.json("heap verify")["problem_count"] == 0


@pytest.mark.parametrize("kind", ["gdb", "lldb"])
def test_program_rebuilt_under_a_live_process(kind, exe, other_build, tmp_path):
    path = tmp_path / "prog"
    shutil.copy(exe, path)
    with session(kind, Live(path)) as opened:
        path.unlink()
        shutil.copy(other_build, path)
        check_all(opened)


def _cut(core, tmp_path, size):
    with core.path.open("rb") as whole:
        (tmp_path / "cut").write_bytes(whole.read(size))
    return Core(tmp_path / "cut", core.exe, core.stdout)


def _heap_segments(core):
    headers = ElfHeader(core.path.read_bytes()).program_headers()
    return [header for header in headers if header.address >> 32 == 0x42 and header.file_size]


def test_core_cut_after_the_heap(core_interface, core, tmp_path):
    last = _heap_segments(core)[-1]
    with session(core_interface, _cut(core, tmp_path, last.offset + last.file_size)) as opened:
        check_threads(opened)
        check_values(opened, core.stdout)
        stack = opened.json("stack")
    assert any("cut short" in caveat for caveat in stack["caveats"])
    assert stack["frame_count"] <= DEPTH + 10


def test_core_cut_anywhere_says_so(core, tmp_path):
    heap = _heap_segments(core)[0]
    for size in (3, 40, 500, 6000, heap.offset - 4096, heap.offset + 8192):
        result = cli("threads", "--core", _cut(core, tmp_path, size).path, "--exe", core.exe)
        assert result.status in (0, 2)
        assert size == 3 or re.search("cut (short|off)", result.output + result.error), size


def test_gcore_cut_before_its_notes(exe, tmp_path):
    """gdb writes the registers and the list of files last."""
    core = make_core(exe, gcore=True)
    notes = ElfHeader(core.path.read_bytes()).program_headers()[0]
    with session("cli", _cut(core, tmp_path, notes.offset)) as opened:
        check_values(opened, core.stdout)
        assert "no registers" in opened.text("threads")


def test_compressed_core_cut_short(core, tmp_path):
    packed = gzip.compress(core.path.read_bytes(), 1)
    (tmp_path / "core.gz").write_bytes(packed[: len(packed) * 9 // 10])
    result = cli("threads", "--core", tmp_path / "core.gz")
    assert re.search("cut (short|off)", result.output + result.error)


def _zeros(gibibytes):
    return zstd.compress(bytes(1 << 24)) * 64 * gibibytes


def test_bombs(core, tmp_path):
    """Each of these would take minutes if it were expanded to its end."""
    bomb, whole = tmp_path / "bomb", core.path.read_bytes()
    bomb.write_bytes(zstd.compress(whole) + _zeros(1024))
    with session("cli", Core(bomb)) as opened:
        check_values(opened, core.stdout)
    head = bytearray(whole[:65536])
    struct.pack_into("<Q", head, 64 + 56 + 32, 1 << 40)
    for start, message in (
        (head, "would expand to 1,024 GiB"),
        (b"", "not hold an ELF"),
        (b"\x7fELF", "CPU|core"),
    ):
        bomb.write_bytes(zstd.compress(bytes(start)) + _zeros(1024))
        assert re.search(message, refusal(cli("stack", "--core", bomb)))


def test_files_that_are_not_what_was_asked_for(core, tmp_path):
    os.mkfifo(tmp_path / "fifo")
    check_output(["objcopy", "--only-keep-debug", core.exe, tmp_path / "debug"])
    files = {
        "empty": b"",
        "lz4": b"\x04\x22\x4d\x18rest",
        "bad.xz": b"\xfd7zXZ\0" + bytes(99),
        "half": core.exe.read_bytes()[:500_000],
    }
    for name, content in files.items():
        (tmp_path / name).write_bytes(content)
    for arguments, message in (
        (["--core", "empty"], "is empty"),
        (["--core", "lz4"], "lz4 -d"),
        (["--core", "bad.xz"], "is damaged"),
        (["--core", "fifo"], "not a regular file"),
        (["--core", core.exe], "not a core"),
        (["--core", core.path, "--exe", core.path], "is a core"),
        (["--core", core.path, "--exe", "debug"], "only debug information"),
        (["--core", core.path, "--exe", "half"], "cut short"),
    ):
        assert message in refusal(cli("stack", *arguments, cwd=tmp_path))


def test_program_that_is_not_haskell(interface):
    shell = ensure_program("sh").resolve()
    with session(interface, make_core(shell, ["-c", "kill -SEGV $$"])) as opened:
        assert "not a Haskell program" in refusal(opened.run("stack"))


@pytest.mark.parametrize("kind", ["gdb", "lldb"])
def test_program_that_has_not_started(kind, exe):
    with session(kind, None) as opened:
        assert "has not started" in refusal(opened.run("stack"))
    with session(kind, exe) as opened:
        for command in ("stack", "threads", "triage"):
            assert "has not started" in refusal(opened.run(command)), command
        assert opened.json("info Main_Box_con_info")["constructor"] == "Main.Box"


def test_minidumps(core, tmp_path):
    with session("lldb-live", core) as opened:
        for style in ("full", "stack"):
            assert opened.execute(
                f"process save-core --plugin-name=minidump --style={style} {tmp_path}/{style}"
            ).ok
    with session("lldb", Core(tmp_path / "full", core.exe)) as opened:
        check_all(opened, core.stdout)
    with session("lldb", Core(tmp_path / "stack", core.exe)) as opened:
        assert re.search("only the C stacks.*--style=full", refusal(opened.run("stack")))
    assert "open it in lldb" in refusal(cli("stack", "--core", tmp_path / "full"))
