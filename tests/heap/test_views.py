"""Retainers, fragmentation, thunks, duplicates, graphs and differences, on heaps whose contents are known."""

import json
import re

import pytest

from tests.support import DEFAULT_GHC, build, ipe_flags, make_core, session
from tests.support.provision import check_output, ensure_program

from .zoo import PROGRAMS, line_of, rows, zoo_core


@pytest.fixture(scope="module")
def gdb():
    with session("gdb", zoo_core("littered")) as opened:
        yield opened


def only_path(gdb, target):
    (path,) = gdb.json(f"heap retainers {target}")["paths"]
    return path


def names(path):
    return [step["name"] for step in path["steps"]]


def test_a_stable_pointer_and_a_folded_spine(gdb):
    path = only_path(gdb, "Main.End")
    assert path["root"]["kind"] == "stable_pointer" and path["length"] == 50001
    assert names(path) == ["Main.Link", "Main.End"]
    assert path["steps"][0]["repeat"] == {"steps": 1, "times": 50000}
    assert path["steps"][0]["location"].startswith(line_of("(Link chain)"))
    assert "50,000 x Main.Link" in gdb.text("heap retainers End")


@pytest.mark.parametrize(("marker", "least_index"), [("ByThread", 1), ("ByOldChunk", 20000)])
def test_the_thread_and_frame_are_those_of_ghc_stack(gdb, marker, least_index):
    path = only_path(gdb, marker)
    thread, frame = path["root"]["thread"], path["root"]["frame"]
    assert (thread["label"] == "worker") == (marker == "ByThread") and frame["index"] >= least_index
    frames = gdb.json(f"stack --thread {thread['id']} -d 1")["frames"]
    (same,) = (each for each in frames if each["index"] == frame["index"])
    assert same["description"] == frame["description"]
    assert path["steps"][0]["address"][:-1] in json.dumps(same)


def test_a_caf_an_array_and_a_weak_pointer(gdb):
    assert only_path(gdb, "ByCaf")["caf"] == "Main.table"
    assert re.fullmatch(r"element \d+00", only_path(gdb, "ByArray")["steps"][-2]["field"])
    assert "as the key of a weak pointer" in [step["field"] for step in only_path(gdb, "ByLiveKey")["steps"]]


def test_targets(gdb):
    assert gdb.json(f"heap retainers {line_of('pile total n =')}")["matches"] == 5000
    assert gdb.json("heap retainers thunk in pile")["matches"] == 5000
    assert gdb.json("heap retainers (:</)")["matches"] == 5
    assert gdb.json("heap retainers PAP")["matches"] >= 1
    assert names(only_path(gdb, "Main.table"))[-1] == "CAF Main.table"
    shared = only_path(gdb, "Shared")["steps"][-1]["address"]
    paths = gdb.json(f"heap retainers {int(shared, 16) + 1}")["paths"]
    assert [names(path) for path in paths] == [["Main.Owner", "Main.Shared"]] * 2
    assert paths[0]["root"] != paths[1]["root"]
    assert gdb.json("heap retainers Garbage")["paths"] == []
    assert "no constructor Missing" in gdb.run("heap retainers Missing").error
    assert "nothing in the heap" in gdb.run("heap retainers Zoo.hs:1").error
    assert not gdb.run("heap retainers 0x10").ok


def test_fragmentation(gdb):
    report = gdb.json("heap fragmentation")
    assert report["live_bytes"] == gdb.json("heap census")["total_bytes"]
    group = report["pinned"]["groups"][0]
    assert (group["name"], group["count"], group["object_bytes"], group["blocks"]) == (
        "Main.Small",
        50,
        256,
        50,
    )
    blocks = sum(row["count"] for row in report["blocks"]) * report["block_size"]
    assert 0.98 * report["heap_bytes"] < blocks < report["heap_bytes"]
    assert "Main.Small" in gdb.text("heap fragmentation")


def test_thunks(gdb):
    row = gdb.json("heap thunks")["rows"][0]
    assert (row["name"], row["count"], row["longest_chain"]) == ("thunk in Main.pile", 5000, 5000)
    assert names(only_path(gdb, row["address"]))[-2:] == ["MUT_VAR", "thunk in Main.pile"]
    assert "5,000" in gdb.text("heap thunks")


def test_duplicates(gdb):
    found = gdb.json("heap duplicates -n 3")["rows"]
    assert [(row["kind"], row["length"], row["copies"], row["wasted_bytes"]) for row in found] == [
        ("string", 18, 40, 39 * 18 * 24),
        ("bytes", 200, 20, 19 * 216),
        ("bytes", 200, 10, 9 * 216),
    ]
    assert '"</script> a secret"' in gdb.text("heap duplicates")


def test_graph(gdb, tmp_path):
    shared = only_path(gdb, "Shared")["steps"][-1]["address"]
    forward = gdb.json(f"heap graph {shared} -d 2")
    assert [node["name"] for node in forward["nodes"]] == [
        "Main.Shared",
        "GHC.Types.:",
        "GHC.Types.I#",
        "GHC.Types.:",
    ]
    assert [node["omitted"] for node in forward["nodes"]] == [0, 0, 0, 2]
    backward = gdb.json(f"heap graph {shared} --referrers")
    assert [(edge["to"], edge["field"]) for edge in backward["edges"]] == [(shared, "field 2")] * 2
    assert len(backward["roots"]) == 2
    odd = only_path(gdb, ":</")["steps"][-1]["address"]
    path = tmp_path / "a graph.dot"
    gdb.text(f'heap graph {odd} -r -o "{path}"')
    assert path.read_text().strip() == gdb.text(f"heap graph {odd} -r").strip()
    assert ">Main.:&lt;/<" in check_output([ensure_program("dot", "graphviz"), "-Tsvg", path])


def test_output_never_replaces_the_core(tmp_path):
    core = zoo_core("littered")
    (tmp_path / "core").write_bytes(b"\x7fELF")
    with session("cli", core) as opened:
        assert "is a program, a core" in opened.run(f'heap graph Main.table -o "{tmp_path}/core"').error


def test_the_walk_through_finds_the_leak(core_interface):
    exe = build(PROGRAMS / "Shop.hs", DEFAULT_GHC, ["-O", *ipe_flags(DEFAULT_GHC)])
    earlier, later = (make_core(exe, [requests]) for requests in (2000, 6000))
    with session(core_interface, later) as opened:
        (suspect,) = opened.json(f"heap leaks {earlier.path}")["suspects"]
        assert suspect["description"] == "6,000 thunks in 500 chains"
        grown = rows(opened.json(f"heap diff {earlier.path}"))
        assert grown["thunk in Main.record"]["count"] == pytest.approx(4000, abs=2)
        assert grown["thunk in Main.record"]["location"].startswith(line_of("before + total", "Shop.hs"))
        assert re.search(r"\+[\d.]+ kB .* Main\.Item", opened.text(f"heap diff {earlier.path}"))
        path = max(opened.json("heap retainers Item")["paths"], key=lambda path: path["share"])
        assert {"Main.Account", "thunk in Main.record"} <= set(names(path))
