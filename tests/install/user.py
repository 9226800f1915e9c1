"""A user who is not root, with an empty home whose path has a space, and a checkout of their own."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

from tests.support import REPO, check_output, debugger
from tests.support.provision import ensure_program

NOBODY = 65534
PYTHON = Path(sys.executable).resolve()
# What pip needs to reach this machine's package index.
_PASSED_ON = ("PIP_", "SSL_", "REQUESTS_CA", "HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY")


class User:
    def __init__(self, folder, home="the user's home"):
        self.folder = Path(folder)
        self.home = self.folder / home
        self.home.mkdir()
        self.checkout = self.folder / "check out"
        self.prefix = self.home / ".local"
        self.gdb, self.lldb = debugger("gdb").program, debugger("lldb").program
        self.env = {name: value for name, value in os.environ.items() if name.upper().startswith(_PASSED_ON)}
        self.env.update(HOME=str(self.home), DEBUGINFOD_URLS="", LC_ALL="C.UTF-8")
        self.env.update(PATH=f"/usr/bin:/bin:{PYTHON.parent}", PIP_NO_CACHE_DIR="1")
        self.is_root = False
        self._own(self.folder)
        self._own(self.home)

    @property
    def command(self):
        return self.prefix / "bin/ghc-inspect"

    @property
    def library(self):
        return self.prefix / "lib/ghc-inspect"

    def clone(self):
        """The files that a commit of the work tree would hold."""
        listing = check_output(
            [ensure_program("git"), "ls-files", "-z", "--cached", "--others", "--exclude-standard"], cwd=REPO
        )
        for name in listing.split("\0")[:-1]:
            if os.path.lexists(REPO / name):
                (self.checkout / name).parent.mkdir(parents=True, exist_ok=True)
                shutil.copy2(REPO / name, self.checkout / name, follow_symlinks=False)
        self._own(self.checkout)

    def check_out(self, commit):
        """A checkout of an earlier commit, beside the current one."""
        folder = self.folder / commit
        folder.mkdir()
        check_output([ensure_program("git"), "archive", "--output", folder / "all.tar", commit], cwd=REPO)
        shutil.unpack_archive(folder / "all.tar", folder)
        self._own(folder)
        return folder

    def borrow_dependencies(self, other):
        """Save the work of fetching and compiling, by starting from another installation's."""
        self.check("mkdir", "-p", self.library)
        self.check("cp", "-al", other.library / "python", self.library)
        self.check("cp", "-a", other.library / "product", self.library)
        self.write(self.library / "record.json", "{}")

    def write(self, name, content):
        path = self.home / name
        self.check("mkdir", "-p", path.parent)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        self._own(path)
        return path

    def run(self, *argv, **variables):
        drop = {"user": NOBODY, "group": NOBODY, "extra_groups": []} if self._drops_root else {}
        return subprocess.run(
            [str(word) for word in argv],
            cwd=self.folder,
            env={**self.env, **variables},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            timeout=1800,
            check=False,
            **drop,
        )

    def check(self, *argv, **variables):
        done = self.run(*argv, **variables)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    def install(self, *options, **variables):
        return self.check(self.checkout / "install.sh", *options, **variables)

    def snapshot(self, times=False):
        """Every path in the home folder, with its content or its time of change."""

        def state(path):
            if times:
                return path.lstat().st_mtime_ns
            return os.readlink(path) if path.is_symlink() else path.is_file() and path.read_bytes()

        return {str(path.relative_to(self.home)): state(path) for path in self.home.rglob("*")}

    def stack_in(self, kind, program):
        """What `ghc-stack` says of the example, in a debugger started with the user's own init file."""
        exe, core = self._example()
        if kind == "gdb":
            return self.check(program, "--batch", exe, core, "-ex", "ghc-stack")
        return self.check(program, "--batch", exe, "--core", core, "-o", "ghc-stack")

    def assert_main_job_works(self, command):
        exe, core = self._example()
        expected = self.check(command, "stack", "--core", core, "--exe", exe)
        assert_explains_the_example(expected)
        assert expected in self.stack_in("gdb", self.gdb)
        assert expected in self.stack_in("lldb", self.lldb)
        exe.chmod(0o755)
        for tool in ("gdb", "none"):
            done = self.run(command, "run", "--debugger", tool, "sh", "-c", 'ulimit -c 0; "$0"', exe)
            assert done.returncode == 139
            assert "could not unwind" not in done.stderr
            assert "Basket.hs:12" in done.stderr

    def _example(self):
        paths = self.folder / "basket", self.folder / "basket.core"
        for path in paths:
            if not path.exists():
                check_output(
                    [
                        ensure_program("xz", "xz-utils"),
                        "--decompress",
                        shutil.copy(REPO / f"examples/{path.name}.xz", self.folder),
                    ]
                )
        return paths

    @property
    def _drops_root(self):
        return os.geteuid() == 0 and not self.is_root

    def _own(self, path):
        if self._drops_root:
            check_output(["chown", "-hR", f"{NOBODY}:{NOBODY}", path])


def assert_explains_the_example(output):
    """The thunks under evaluation come innermost first, each with its line in the source."""
    lines = (REPO / "examples/Basket.hs").read_text().splitlines()
    starts = ("fetch cell", "price name", "basket items", "receipt goods")
    numbers = [next(n for n, line in enumerate(lines, 1) if line.startswith(start)) for start in starts]
    places = [output.find(f"Basket.hs:{number}:") for number in numbers]
    assert -1 not in places, output
    assert places == sorted(places), output
