"""Debian's GHC for other CPUs. The compiler is emulated; LLVM assembles and links natively."""

import re
import resource
import shlex
import subprocess
import time
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from tests.support import DEFAULT_GHC, Core, ToolError, build, check_output, debugger
from tests.support.compilers import SUITES
from tests.support.provision import debian_root, digest, ensure_packages, ensure_program, once, write_script
from tests.support.targets import TIMEOUT, read_text

from .portable import FLAGS, SOURCE

LLVM = Path("/usr/lib/llvm-19/bin")
_PACKAGES = [
    *("ghc", "libc6", "libc6-dev", "linux-libc-dev", "libc-gconv-modules-extra", "libgmp10", "libgmp-dev"),
    *("libffi8", "libffi-dev", "libnuma1", "libnuma-dev", "libtinfo6", "libgcc-s1", "libgcc-15-dev"),
]


@dataclass(frozen=True)
class Cpu:
    name: str
    debian: str
    triple: str

    @property
    def root(self):
        return debian_root(f"ghc-root-{self.debian}", SUITES[DEFAULT_GHC], _PACKAGES, self.debian)

    @property
    def launcher(self):
        """The words that run one of this CPU's programs here."""
        if self.name == "i386":
            libraries = self.root / "usr/lib/i386-linux-gnu"
            return [libraries / "ld-linux.so.2", "--library-path", libraries]
        return [ensure_program(f"qemu-{self.name}-static", "qemu-user-static"), "-L", self.root]

    def build(self):
        return build(SOURCE, once(f"ghc-{self.debian}", self._wrap_compiler) / "ghc", FLAGS)

    def strip(self, output):
        check_output([LLVM / "llvm-strip", "-o", output, self.build()])

    def _wrap_compiler(self, folder):
        ensure_packages("clang-19", "lld-19", "llvm-19")
        root, database = self.root, folder / "packages"
        home = root / "usr/lib/ghc"
        database.mkdir()
        for entry in (root / "var/lib/ghc/package.conf.d").glob("*.conf"):
            (database / entry.name).write_text(re.sub(r"(?<=\s)/usr/lib/ghc", str(home), entry.read_text()))
        (home / "lib/package.conf.d").unlink()
        (home / "lib/package.conf.d").symlink_to(database)
        launcher = self.launcher
        if self.name == "i386":
            launcher[-1] = f"{launcher[-1]}:{home}/lib/i386-linux-ghc-{DEFAULT_GHC}"
        check_output(
            [*launcher, home / f"bin/ghc-pkg-{DEFAULT_GHC}", "--global-package-db", database, "recache"]
        )

        def script(name, *words):
            return write_script(folder / name, f'exec {shlex.join(map(str, words))} "$@"')

        clang = [LLVM / "clang", f"--target={self.triple}", f"--sysroot={root}", "-Qunused-arguments"]
        cc = script("cc", *clang)
        tools = [f"-pgm{tool}={cc}" for tool in ("c", "a", "l", "las")]
        tools += [f"-pgmlo={LLVM}/opt", f"-pgmlc={LLVM}/llc", f"-optl--ld-path={LLVM}/ld.lld"]
        tools += [f"-pgmlm={LLVM}/ld.lld", "-optlm-r", "-optl-no-pie"]
        if self.name == "i386":
            libraries = root / "usr/lib/i386-linux-gnu"
            tools.append(f"-optl-Wl,--dynamic-linker={libraries}/ld-linux.so.2,-rpath,{libraries}")
        script("ghc", *launcher, home / f"bin/ghc-{DEFAULT_GHC}", f"-B{home}/lib", *tools)

    def emulated_core(self, *arguments):
        """The core that qemu writes for its guest."""
        argv = [*self.launcher, self.build(), *arguments]

        def make(folder):
            with (folder / "stdout").open("wb") as out:
                subprocess.run(
                    argv,
                    cwd=folder,
                    stdout=out,
                    stderr=subprocess.DEVNULL,
                    timeout=TIMEOUT,
                    preexec_fn=_dump_guest_only,
                    check=False,
                )
            next(folder.glob("qemu_*.core")).rename(folder / "guest")
            for own in folder.glob("core*"):
                own.unlink()

        folder = once(f"cores/{digest(argv)}", make)
        return Core(folder / "guest", self.build(), read_text(folder / "stdout"))

    @contextmanager
    def serving(self, socket, *arguments):
        """The program under qemu, waiting for gdb at a Unix socket."""
        argv = [*self.launcher, "-g", socket, self.build(), *arguments]
        process = subprocess.Popen(
            argv, cwd=socket.parent, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
        )
        try:
            while not socket.exists():
                if process.poll() is not None:
                    raise ToolError(f"qemu ended with {process.returncode}")
                time.sleep(0.02)
            yield
        finally:
            process.kill()
            process.wait()


def multiarch_gdb():
    return replace(debugger("gdb"), program=str(ensure_program("gdb-multiarch")))


def _dump_guest_only():
    resource.setrlimit(resource.RLIMIT_CORE, (400 << 20, 400 << 20))
    Path("/proc/self/coredump_filter").write_text("0")


I386 = Cpu("i386", "i386", "i686-linux-gnu")
AARCH64 = Cpu("aarch64", "arm64", "aarch64-linux-gnu")
S390X = Cpu("s390x", "s390x", "s390x-linux-gnu")
