"""What counts as live, against the runtime's own census and against heaps whose contents are known."""

import re
from collections import Counter

import pytest

from ghc_common.heap.build import graph_of
from ghc_common.heap.census import census
from ghc_common.heap.labels import Labels
from ghc_common.heap.verify import verify
from tests.support import DEFAULT_GHC, GHC_VERSIONS, Live, make_core, run_json, session

from .zoo import MARKERS, line_of, program_of, rows, zoo, zoo_core

COMPILERS = [pytest.param(v, marks=[] if v == DEFAULT_GHC else pytest.mark.slow) for v in GHC_VERSIONS]


def last_profile(core):
    """Bytes by constructor or closure type, in the last sample of `+RTS -hT`."""
    sample = (core.path.parent / "prog.hp").read_text().split("BEGIN_SAMPLE")[-1]
    sizes = Counter()
    for name, size in re.findall(r"^(.+)\t(\d+)$", sample, re.MULTILINE):
        sizes[re.sub(r"^[\w.-]+:(?=[A-Z])", "", name)] += int(size)
    return sizes


def assert_markers(program):
    counts = {row.name: row.objects for row in census(program)}
    assert {name: counts.get(f"Main.{name}") for name in MARKERS} == {**MARKERS, "ByStable": 101}
    assert not {"Main.Garbage", "Main.ByDeadKey"} & counts.keys()
    assert verify(program).counts == {}


@pytest.mark.parametrize("version", COMPILERS)
def test_census_equals_the_runtimes(version):
    core = make_core(zoo(version), ["collected", "+RTS", "-T", "-hT", "-i0"])
    program, ours, theirs = program_of(core), Counter(), last_profile(core)
    for kind in (kind for row in census(program) for kind in row.kinds):
        ours[program.shared(Labels).constructor(kind)] += int(graph_of(program).live_bytes[kind])
    assert theirs["COMPACT_NFDATA"] > 100_000 and theirs["Main.Link"] == 16 * 50000
    # The runtime's profile counts a pinned block by its first object, dead or alive.
    assert ours.pop("ARR_WORDS") >= 30 * 216 + 50 * 256
    del theirs["ARR_WORDS"]
    assert ours == theirs
    assert {row.name: row.bytes for row in census(program)}["Main.Link"] == theirs["Main.Link"]


def test_bytes_are_near_the_runtimes_live_bytes():
    core = zoo_core("collected", 20)
    assert sum(row.bytes for row in census(program_of(core))) == pytest.approx(int(core.stdout), rel=0.02)


@pytest.mark.parametrize("version", COMPILERS)
@pytest.mark.parametrize("options", ["", "-G1", "-G3", "-c", "-xn", "-A64k -kc4k"])
def test_every_root_counts_and_garbage_does_not(version, options):
    program = program_of(make_core(zoo(version), ["littered", "+RTS", *options.split()]))
    assert_markers(program)


def test_the_garbage_is_really_there():
    program = program_of(zoo_core("littered"))
    graph = graph_of(program)
    kinds = [
        n
        for n in set(graph.kind[1 : graph.heap_end].tolist())
        if graph.kinds.table(n).type.name == "CONSTR_0_1"
    ]
    names = {n: program.tables.constructor(graph.kinds.table(n)).name for n in kinds}
    found = Counter(names.get(kind) for kind in graph.kind.tolist())
    assert found["Garbage"] >= 1000 and found["ByDeadKey"] >= 180


@pytest.mark.slow
@pytest.mark.parametrize("flags", ["-threaded", "-dynamic", "-debug", "-optl-s", "-threaded -optl-s"])
def test_other_builds(flags):
    options = ["-N2", "-qm"] if "threaded" in flags else []
    assert_markers(program_of(make_core(zoo(DEFAULT_GHC, *flags.split()), ["littered", "+RTS", *options])))


@pytest.mark.slow
def test_by_cost_centre():
    core = zoo_core("littered", exe=zoo(DEFAULT_GHC, "-prof", "-fprof-late", "-fno-orig-thunk-info"))
    assert_markers(program_of(core))
    by_centre, plain = (run_json("cli", core, f"heap census {how}") for how in ("--by cost-centre -n 0", ""))
    assert by_centre["total_bytes"] == plain["total_bytes"]
    assert sum(row["count"] for row in by_centre["rows"] if re.match(r"Main\.\S*pile", row["name"])) >= 5000


def test_groupings_in_every_interface(interface):
    target = Live(zoo(), ("littered",)) if interface.endswith("live") else zoo_core("littered")
    with session(interface, target) as opened:
        plain = opened.json("heap census --limit 0")
        assert rows(plain)["Main.Link"] == {
            "name": "Main.Link",
            "location": None,
            "count": 50000,
            "bytes": 800000,
        }
        assert plain["total_count"] == sum(row["count"] for row in plain["rows"]) and plain["skipped"] == 0
        if interface != "cli":
            sites = opened.json("heap census --by site -n 0")
            assert rows(sites)["thunk in Main.pile"]["location"].startswith(line_of("pile total n ="))
            assert rows(opened.json("heap census --by type"))["CONSTR_1_0"]["count"] >= 50000
            assert rows(opened.json("heap census --by module"))["Main"]["count"] >= 55000
            assert "-prof" in opened.run("heap census --by cost-centre").error
            assert re.search(r"800\.0 kB .* 50,000  Main\.Link", opened.text("heap census"))
