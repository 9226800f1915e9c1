"""Run the docs' examples and write their output back: python -m tests.doc_examples [PAGE ...]

An example is a `console` block with the prompt of a shell, gdb or lldb, or a `python` block followed by a
`text` block. A comment before it, `<!-- on: NAME -->`, chooses one of SUBJECTS. In a shell, its core is
then called `core`.
"""

import lzma
import re
import shlex
import subprocess
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

from tests import crash_cases
from tests.heap.zoo import PROGRAMS
from tests.native import program as native
from tests.native import test_stepping
from tests.support import CACHE, CLI, REPO, Core, build, debugger, environment, ipe_flags, make_core, session
from tests.support.provision import once, write_script
from tests.values.test_find import service_core

PAGES = sorted([REPO / "README.md", *REPO.glob("docs/*.md"), *REPO.glob("examples/*.md")])

_CONSOLE = re.compile(r"^((?:<!-- on: (.+?) -->\n)?```console\n)(.*?)(?=^```$)", re.DOTALL | re.MULTILINE)
_PYTHON = re.compile(r"^(```python\n((?:(?!```).)*)```\n\n```text\n).*?(?=^```$)", re.DOTALL | re.MULTILINE)
_PROMPT = re.compile(r"^(\$|\(gdb\)|\(lldb\)) (.*)$", re.MULTILINE)


def _basket():
    packed = {name: (REPO / f"examples/{name}.xz").read_bytes() for name in ("basket", "basket.core")}

    def make(folder):
        for name, data in packed.items():
            (folder / name).write_bytes(lzma.decompress(data))

    folder = once("cores/basket", make, key=packed)
    return {"core": Core(folder / "basket.core", folder / "basket")}


def _shop():
    exe = build(PROGRAMS / "Shop.hs", flags=["-O", *ipe_flags()])
    return {"core": make_core(exe, [60_000]), "earlier.core": make_core(exe, [20_000])}


SUBJECTS = {
    "basket": _basket,
    "basket, without ghc-inspect": _basket,
    "shop": _shop,
    "service": lambda: {"core": service_core()},
    "callbacks": lambda: {"core": make_core(native.executable(), ["2"], env={"CRASH": "1"})},
    "exceptions, not started": lambda: {"core": test_stepping.program()},
    "callbacks, not started": lambda: {"core": native.executable()},
    **{
        path.name: lambda name=path.name: {"core": crash_cases.core(name)}
        for path in crash_cases.FOLDER.iterdir()
    },
}


def _in_shell(line, files):
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write_script(folder / "bin/ghc-inspect", f'exec {shlex.join(CLI)} "$@"')
        (folder / "examples").symlink_to(REPO / "examples")
        for file, core in files.items():
            (folder / file).symlink_to(core.path)
        env = environment()
        env["PATH"] = f"{folder}/bin:{env['PATH']}"
        done = subprocess.run(line, shell=True, cwd=folder, env=env, capture_output=True, text=True)
    assert done.returncode in (0, 1), f"{line}: {done.stderr}"
    return done.stdout + done.stderr


def _transcript(block):
    heading, subject, body = block.groups()
    files = SUBJECTS[subject]() if subject else {}
    parts, opened = [heading], None
    with ExitStack() as stack:
        for prompt, line in _PROMPT.findall(body):
            if prompt == "$":
                output = _in_shell(line, files)
            else:
                tool = debugger("gdb" if prompt == "(gdb)" else "lldb-22")
                options = {"debugger": tool, "load": "without" not in subject}
                options["setup"] = (
                    ["set auto-load off", "set print thread-events off"] if tool.kind == "gdb" else []
                )
                opened = opened or stack.enter_context(session(tool.kind, files["core"], **options))
                output = opened.execute(line).text
            parts.append(f"{prompt} {line}\n")
            parts += [f"{each.rstrip()}\n" for each in output.strip("\n").splitlines()]
    # The folders of the test cache would mean nothing to a reader.
    return re.sub(re.escape(str(CACHE)) + r"/(?:(?:builds|cores)/\w+/|[\w.-]+/root)", "", "".join(parts))


def _printed(block):
    argv = [sys.executable, "-c", block[2]]
    return block[1] + subprocess.check_output(argv, cwd=REPO, env=environment(), text=True)


def refreshed(page):
    return _PYTHON.sub(_printed, _CONSOLE.sub(_transcript, page))


def without_figures(text):
    """What stays the same from run to run: words and source locations, but not addresses or counts."""
    text = re.sub(r"(\.hs:[-\d:(),]*)|0x\w+|\b[0-9a-f]{8}\b|\d[\d,.]*", lambda found: found[1] or "N", text)
    return re.sub(" +", " ", re.sub("\n+", "\n", text))


if __name__ == "__main__":
    for path in map(Path, sys.argv[1:] or PAGES):
        path.write_text(refreshed(path.read_text(encoding="utf-8")), encoding="utf-8")
