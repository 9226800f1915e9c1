"""The failing programs in tests/programs/crashes. Each has a case.json with its flags and true cause."""

import json
from pathlib import Path

from tests.support import Live, build, ipe_flags, make_core

FOLDER = Path(__file__).parent / "programs" / "crashes"


def case(name):
    return json.loads((FOLDER / name / "case.json").read_text())


def executable(name, ghc="9.10.3", extra=()):
    flags = [*case(name)["flags"], *extra]
    # Orig-thunk frames corrupt a profiled stack.
    provenance = [flag for flag in ipe_flags(ghc) if not ("-prof" in flags and flag == "-forig-thunk-info")]
    return build(FOLDER / name, ghc, ["-O", "-rtsopts", *provenance, *flags], pre=case(name).get("pre"))


def core(name, ghc="9.10.3", extra=()):
    return make_core(executable(name, ghc, extra), case(name)["args"], hang=case(name)["ends"] == "hang")


def live(name, ghc="9.10.3", extra=()):
    return Live(executable(name, ghc, extra), case(name)["args"], hang=case(name)["ends"] == "hang")
