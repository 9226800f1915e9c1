"""The failing programs in tests/programs/crashes. Each has a case.json with its flags and true cause.

A program with a modes.json fails in one way for each argument; its cases are named `FOLDER/MODE`.
"""

import json
import shlex
from pathlib import Path

from tests.support import Live, build, compiler, ipe_flags, make_core

FOLDER = Path(__file__).parent / "programs" / "crashes"


def modes(folder):
    return json.loads((FOLDER / folder / "modes.json").read_text())


def case(name):
    folder, _, mode = name.partition("/")
    described = json.loads((FOLDER / folder / "case.json").read_text())
    return {**described, "args": [mode], **modes(folder)[mode]} if mode else described


def crashing():
    """The name of every case that ends in a crash."""
    names = []
    for path in sorted(FOLDER.iterdir()):
        several = (path / "modes.json").exists()
        names += [f"{path.name}/{mode}" for mode in modes(path.name)] if several else [path.name]
    return [name for name in names if "verdict" in case(name)]


def executable(name, ghc="9.10.3", extra=()):
    folder = name.partition("/")[0]
    flags = [*case(folder)["flags"], *extra]
    # Orig-thunk frames corrupt a profiled stack.
    provenance = [flag for flag in ipe_flags(ghc) if not ("-prof" in flags and flag == "-forig-thunk-info")]
    sources = FOLDER / folder
    if (sources / "modes.json").exists():
        sources = sorted(path for path in sources.iterdir() if path.suffix != ".json")
    pre = case(folder).get("pre", "").replace("$GHC", shlex.join([str(compiler(ghc)), *provenance]))
    return build(sources, ghc, ["-O", "-rtsopts", *provenance, *flags], pre=pre or None)


def live(name, ghc="9.10.3", extra=()):
    program = executable(name, ghc, extra)
    arguments = tuple(word.replace("$BUILD", str(program.parent)) for word in case(name)["args"])
    return Live(program, arguments, hang=case(name).get("ends") == "hang")


def core(name, ghc="9.10.3", extra=()):
    target = live(name, ghc, extra)
    return make_core(target.exe, target.args, hang=target.hang)
