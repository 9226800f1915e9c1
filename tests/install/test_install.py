"""Installing as users do. Every test has a home of its own."""

import shutil
import sys
import zipfile

import pytest

from tests.support import OTHER_DEBUGGERS, REPO, check_output, debugger

from .user import PYTHON, assert_explains_the_example

FIRST_RELEASE = "8d9446e"


@pytest.fixture
def quick_user(user, first_user):
    user.borrow_dependencies(first_user)
    return user


def test_the_demo_explains_the_recorded_crash(first_user):
    assert_explains_the_example(first_user.demo)
    assert sum(path.stat().st_size for path in (REPO / "examples").glob("*.xz")) < 1_000_000


def test_the_main_job_runs_everywhere_once_the_checkout_is_gone(first_user):
    first_user.assert_main_job_works(first_user.command)


def test_loading_is_silent_and_light(first_user):
    for program in (first_user.gdb, first_user.lldb):
        done = first_user.run(program, "--batch", *(["-Q"] if program == first_user.lldb else []))
        assert (done.returncode, done.stdout, done.stderr) == (0, "", "")
    report = "python import sys; print(*sys.modules)"
    loaded = set(first_user.check(first_user.gdb, "--batch", "/bin/true", "-ex", report).split())
    assert "ghc_gdb" in loaded
    assert not loaded & {"rich", "numpy", "elftools", "backports.zstd"}
    assert list(first_user.library.glob("product/ghc_gdb/__pycache__/__init__.*.pyc"))


def test_twice_changes_nothing_and_uninstall_restores_awkward_init_files(quick_user):
    user = quick_user
    user.write(".gdbinit", "echo hidden by the XDG file\\n\n")
    user.write(".config/gdb/gdbinit", "set $mine = 41\r\nset $mine += 1")
    user.check(
        "ln", "-s", user.write("dotfiles/lldb", "command alias mine version"), user.home / ".lldbinit-lldb"
    )
    before = {name: state for name, state in user.snapshot().items() if not name.startswith(".local/")}

    user.install()
    assert user.check(user.gdb, "--batch", "-ex", "help ghc-stack", "-ex", "output $mine").endswith("42")
    assert "lldb version" in user.check(user.lldb, "--batch", "-o", "help ghc-stack", "-o", "mine")
    assert {name for name, state in user.snapshot().items() if before.get(name, state) != state} == {
        ".config/gdb/gdbinit",
        "dotfiles/lldb",
    }
    assert not (user.home / ".lldbinit").exists()

    times = user.snapshot(times=True)
    user.install()
    assert user.snapshot(times=True) == times

    user.check(user.command, "setup", "--uninstall")
    assert user.snapshot() == {**before, ".local/lib": False}


def test_a_prefix_outside_the_home_and_an_upgrade(user, first_user):
    user.prefix = user.folder / 'it\'s "odd" $HOME é'
    user.borrow_dependencies(first_user)
    dropped = user.write(user.checkout / "ghc_gdb/dropped.py", "")
    user.install("--prefix", user.prefix)
    assert (user.library / "product/ghc_gdb/dropped.py").exists()
    dropped.unlink()
    user.install("--prefix", user.prefix)
    assert not (user.library / "product/ghc_gdb/dropped.py").exists()
    assert user.check(user.command, "doctor").count(": ready") >= 2
    assert "Nothing is installed" in user.install("--uninstall")
    user.install("--uninstall", "--prefix", user.prefix)
    assert user.snapshot() == {}


def test_installing_over_the_first_release(user, first_user):
    user.write(".gdbinit", "set $mine = 1\n")
    before = user.snapshot()
    old = user.check_out(FIRST_RELEASE)
    # Its libraries would take a minute to fetch, and are only ever deleted. The slow test below has them.
    stamp = (old / "ghc_inspect/install/requirements.txt").read_text()
    user.borrow_dependencies(first_user)
    (user.library / "python").rename(user.folder / "current")
    for tag in ("cpython-39", *(path.name for path in (user.folder / "current").iterdir())):
        user.write(user.library / "python" / tag / "requirements.txt", stamp)
    user.run(old / "install.sh")
    assert user.check(user.command, "--version")
    assert (user.library / "product/ghc_common/triage/scene.py").exists()
    for folder in (user.folder / "current").iterdir():
        shutil.rmtree(user.library / "python" / folder.name)
        folder.move_into(user.library / "python")

    assert_explains_the_example(user.install("--demo"))
    assert_explains_the_example(user.stack_in("gdb", user.gdb))
    assert not (user.library / "product/ghc_common/triage").exists()
    assert not (user.library / "python/cpython-39").exists()
    user.install("--uninstall")
    assert user.snapshot() == {**before, ".local": False, ".local/lib": False}


@pytest.mark.slow
def test_installing_over_the_first_release_and_its_libraries(user):
    assert_explains_the_example(user.check(user.check_out(FIRST_RELEASE) / "install.sh", "--demo"))
    assert user.run(user.checkout / "install.sh", PIP_NO_INDEX="1", PIP_FIND_LINKS="").returncode == 2
    assert_explains_the_example(user.stack_in("gdb", user.gdb))

    user.install()
    user.assert_main_job_works(user.command)
    assert not list(user.library.glob("python/*/zstandard"))
    user.check(user.command, "setup", "--uninstall")
    assert user.snapshot() == {}


def test_a_python_that_is_too_old_is_named(quick_user):
    user = quick_user
    done = user.run(user.checkout / "install.sh", PYTHON="/bin/false")
    assert (done.returncode, "Python 3.15 or later is needed" in done.stderr) == (2, True)

    pretend = "python import sys; sys.version_info = (3, 9, 2)"
    old = user.write("old/gdb", f'#!/bin/sh\nexec {user.gdb} -iex "{pretend}" "$@"\n')
    old.chmod(0o755)
    advice = "its Python is 3.9, and ghc-inspect needs 3.11 or later; get a newer debugger, or use the shell"
    assert f"old/gdb: left out: {advice}" in user.install("--gdb", old)
    # It reads the same init file as the newer gdb.
    done = user.run(user.gdb, "--batch", "--nx", "-ex", pretend, "-x", user.home / ".gdbinit", "-ex", "ghc")
    assert advice in done.stderr
    assert "Traceback" not in done.stderr


def test_doctor_names_each_cause(quick_user):
    user = quick_user
    user.install()
    init = user.home / ".gdbinit"

    def complaint(*options):
        done = user.run(user.command, "doctor", *options)
        assert done.returncode == 1, done.stdout + done.stderr
        return done.stdout

    user.write(init, "set no-such-setting on\n" + init.read_text())
    user.write(".lldbinit-lldb", "")
    plain = user.write(
        "plain-gdb", "#!/bin/sh\necho Python scripting is not supported in this copy of GDB.\n"
    )
    plain.chmod(0o755)
    said = complaint("--gdb", plain)
    assert ".gdbinit:1: Error in sourced command file" in said
    assert ".lldbinit-lldb, which does not load" in said
    assert "plain-gdb: NOT READY: it cannot run Python (Python scripting is not supported" in said

    user.write(init, init.read_text().partition("\n")[2])
    for folder in list(user.library.glob("python/*/numpy/lib")):
        shutil.rmtree(folder)
    assert "it cannot import numpy" in complaint()

    # As after an upgrade of the system's Python.
    (user.home / ".lldbinit-lldb").unlink()
    shutil.rmtree(user.library / "python")
    assert "nothing is installed for its Python" in complaint()
    assert user.run(user.gdb, "--batch").stderr == ""
    for argv in ([user.gdb, "--batch", "-ex"], [user.lldb, "--batch", "-o"]):
        done = user.run(*argv, "ghc-stack")
        assert done.returncode == 1
        assert "not set up for Python" in done.stderr
    assert "run `ghc-inspect setup`" in user.run(user.command, "stack").stderr


@pytest.mark.parametrize("path", [".local/bin/ghc-inspect", ".local/lib/ghc-inspect/notes"])
def test_files_of_others_are_never_replaced_or_removed(user, path):
    theirs = user.write(path, "precious")
    done = user.run(user.checkout / "install.sh")
    assert done.returncode == 2
    assert ".local/" in done.stderr
    user.install("--uninstall")
    assert theirs.read_text() == "precious"


def test_a_failed_download_touches_no_init_file(user):
    done = user.run(user.checkout / "install.sh", PIP_NO_INDEX="1", PIP_FIND_LINKS=str(user.home))
    assert done.returncode == 2
    assert "pip could not fetch" in done.stderr
    user.install("--uninstall")
    assert user.snapshot() == {}


def test_a_read_only_init_file_gets_instructions(quick_user):
    quick_user.write(".gdbinit", "").chmod(0o444)
    done = quick_user.run(quick_user.checkout / "install.sh")
    assert done.returncode == 1
    assert "add this line to it: source ~/.local/lib/ghc-inspect/load_gdb.py" in done.stdout


def build_wheel(user):
    user.check(PYTHON, "-m", "venv", user.home / "venv")
    user.check(user.home / "venv/bin/pip", "wheel", "--no-deps", "--wheel-dir", user.folder, user.checkout)
    return next(user.folder.glob("*.whl"))


def test_the_wheel_holds_every_file_of_the_product(user):
    expected = {
        str(path.relative_to(user.checkout))
        for package in user.checkout.glob("ghc_*")
        for path in package.rglob("*")
        if path.is_file()
    }
    # By way of the source archive, which loses symlinks.
    check_output([sys.executable, "-m", "build", "--outdir", user.folder, user.checkout])
    with zipfile.ZipFile(next(user.folder.glob("*.whl"))) as wheel:
        assert {name for name in wheel.namelist() if ".dist-info/" not in name} == expected


def commit(user):
    git = ["git", "-C", user.checkout, "-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    user.check(PYTHON, "-m", "venv", user.home / "venv")
    for step in (["init"], ["add", "."], ["commit", "--message", "All"]):
        user.check(*git, *step)
    return f"git+{user.checkout.as_uri()}"


@pytest.mark.slow
@pytest.mark.parametrize("package", [build_wheel, commit])
def test_pip_then_setup(user, package):
    user.check(user.home / "venv/bin/pip", "install", package(user))
    shutil.rmtree(user.checkout)
    command = user.home / "venv/bin/ghc-inspect"
    assert "run `ghc-inspect setup" in user.run(command, "doctor").stdout
    user.check(command, "setup")
    user.assert_main_job_works(command)
    user.check(command, "setup", "--uninstall")
    assert [path.name for path in user.home.iterdir()] == ["venv"]
    assert user.check(command, "--version")


@pytest.mark.slow
def test_one_installation_serves_every_debugger(user):
    user.is_root = True  # The other debuggers are in this account's cache.
    user.check("chown", "-R", "--reference", REPO, user.folder)
    tools = [debugger(name) for name in ("gdb", "lldb", *OTHER_DEBUGGERS)]
    xdg = user.write(".config/gdb/gdbinit", "")
    user.install(*(word for tool in tools for word in (f"--{tool.kind}", tool.program)))
    for tool in tools:
        assert_explains_the_example(user.stack_in(tool.kind, tool.program))
    assert {path.name for path in user.library.glob("python/*")} >= {"cpython-311", "cpython-314"}
    for init in (xdg, user.home / ".lldbinit"):
        assert init.read_text().count("lib/ghc-inspect") == 1


@pytest.mark.slow
def test_a_python_with_neither_pip_nor_ensurepip(user):
    """Debian's, before python3-pip and python3-venv are installed."""
    bare = user.folder / "bare"
    user.check(PYTHON, "-m", "venv", "--without-pip", bare)
    user.write(
        next(bare.glob("lib/*/site-packages")) / "hide.pth", "import sys; sys.modules['venv'] = None\n"
    )
    pip3 = user.write(bare / "bin/pip3", "#!/bin/sh\nexit 127\n")
    pip3.chmod(0o755)
    assert user.run(bare / "bin/python", "-m", "venv", "--help").returncode
    path = f"{bare}/bin:{user.env['PATH']}"
    assert_explains_the_example(user.install("--demo", PYTHON=str(bare / "bin/python"), PATH=path))
