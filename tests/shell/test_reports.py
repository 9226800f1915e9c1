"""Triage from the shell: debuggers, folders, and formats for other programs."""

import gzip
import json
import lzma
import os
import re
import shutil
import subprocess
from argparse import Namespace
from xml.etree import ElementTree

import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from ghc_common.render.text import Display, defuse
from ghc_inspect.ci import formats
from ghc_inspect.ci.outcomes import Outcome, Results
from tests.support import CLI, REPO, cli, debugger, environment, make_core, run_json, session, validate
from tests.support.provision import write_script

from .watched import program

HOSTILE = "\x1b[2J\n::error::x ##[error]y ##vso[z] ``` </failure>]]> <img src=x> [a](b) @all \ufffe"


@pytest.mark.parametrize("tool", ["gdb", "lldb"])
def test_the_shell_gives_the_debuggers_own_report(tool):
    core = make_core(program(), ["c"])
    assert cli("triage", "--core", core.path, "--debugger", tool, "--json").json() == run_json(
        tool, core, "triage"
    )


def test_the_debugger_unwinds_the_c_frames():
    core = make_core(program(), ["c"])
    runs = {
        tool: cli("triage", "--core", core.path, "--debugger", tool, "--json").json()["stacks"][0]
        for tool in ("gdb", "none")
    }
    assert (runs["gdb"]["language"], runs["gdb"]["found_by"]) == ("c", "unwinding")
    assert [frame["description"].split()[0] for frame in runs["gdb"]["frames"][:2]] == [
        "innermost",
        "descend",
    ]
    assert "innermost" in runs["none"]["frames"][0]["description"]


def test_init_files_and_modules_in_the_working_folder_are_ignored(tmp_path):
    (tmp_path / ".gdbinit").write_text("shell touch ran\n")
    (tmp_path / ".lldbinit").write_text("platform shell touch ran\n")
    (tmp_path / "elftools.py").write_text("open('ran', 'w')\n")
    example = ["--core", REPO / "examples/basket.core.xz", "--exe", REPO / "examples/basket.xz"]
    for tool in ("gdb", "lldb"):
        result = cli(
            "triage",
            *example,
            "--debugger",
            tool,
            cwd=tmp_path,
            env={"HOME": str(tmp_path), "PYTHONSAFEPATH": "1"},
        )
        assert "Basket.hs:12" in result.text
        assert result.error == ""
    assert not (tmp_path / "ran").exists()


def test_a_debugger_that_fails_costs_only_the_c_frames(tmp_path):
    broken = write_script(tmp_path / "gdb", "echo Python scripting is not supported; exit 1")
    result = cli("triage", "--core", make_core(program(), ["c"]).path, "--debugger", broken)
    assert "innermost" in result.text
    assert "could not unwind the C stack: Python scripting is not supported" in result.error


def test_a_folder_is_grouped_by_signature(tmp_path):
    folder = tmp_path / "the cores"
    (folder / "deeper").mkdir(parents=True)
    (folder / "a").symlink_to(make_core(program(), ["c"]).path)
    (folder / "core.1").symlink_to(make_core(program(), ["null"]).path)
    again = make_core(program(), ["null", "another run"]).path
    (folder / "deeper/core.2.xz").write_bytes(lzma.compress(again.read_bytes(), preset=0))
    (folder / "core.3").touch()
    (folder / "prog").symlink_to(program())
    (folder / "notes.txt").write_text("not a core")
    summary = tmp_path / "summary.md"
    summary.write_text("earlier\n")
    files = ["--junit", tmp_path / "out.xml", "--markdown", summary]

    document = json.loads(
        cli("triage", "--core", folder, "--json", *files, env={"GITHUB_STEP_SUMMARY": str(summary)}).text
    )
    validate("triage groups", document)
    assert [group["sources"] for group in document["groups"]] == [["core.1", "deeper/core.2.xz"], ["a"]]
    assert [entry["source"] for entry in document["unexplained"]] == ["core.3"]
    signatures = [group["signature"] for group in document["groups"]]
    cases = ElementTree.parse(tmp_path / "out.xml").iter("testcase")
    assert [(c.get("name"), c[0].tag) for c in cases] == [
        *((s, "failure") for s in signatures),
        ("core.3", "error"),
    ]
    assert re.findall(r"(?m)^earlier|(?<=^### )\S+-\w+", summary.read_text()) == ["earlier", *signatures]


def test_a_folder_with_no_core_and_one_with_no_good_core(tmp_path):
    assert cli("triage", "--core", tmp_path).text.startswith("0 cores")
    (tmp_path / "core").touch()
    assert cli("triage", "--core", tmp_path).status == 2


@pytest.mark.parametrize("option", ["--junit", "--markdown", "--output", "-o"])
def test_no_report_replaces_an_input(tmp_path, option):
    core = make_core(program(), ["null"]).path
    files = {
        "program": program().read_bytes(),
        "core.gz": gzip.compress(core.read_bytes()[:9999]),
        "core.xz": (REPO / "examples/basket.core.xz").read_bytes(),
        "script": b"#!/bin/sh\n",
        **({} if option == "-o" else {"input": b"text\n"}),
    }
    for name, contents in files.items():
        (path := tmp_path / name).write_bytes(contents)
        if option == "-o":
            result = cli("heap", "report", "--core", core, option, path)
        else:
            result = cli("run", option, path, "--", "cat", path)
        assert (result.status, path.read_bytes()) == (2, contents)
        assert "choose another name" in result.error


def test_an_output_that_cannot_be_written_loses_no_other(tmp_path):
    outputs = ["--junit", "/dev/full", "--markdown", tmp_path / "out.md"]
    result = cli(
        "run", *outputs, "--output", "/dev/full", "sh", "-c", 'ulimit -c 0; exec "$0" null', program()
    )
    assert result.status == 139
    assert result.error.count("cannot write /dev/full: No space left") == 2
    assert "readNull" in result.error
    assert "readNull" in (tmp_path / "out.md").read_text()
    result = cli("triage", "--core", make_core(program(), ["null"]).path, *outputs)
    assert (result.status, "readNull" in result.output) == (2, True)
    assert "two reports" in cli("run", "--junit", tmp_path / "x", "--output", tmp_path / "x", "true").error


@pytest.mark.parametrize("tool", ["gdb", "lldb"])
def test_a_folder_whose_name_is_not_utf8(tmp_path, tool):
    folder = tmp_path / os.fsdecode(b"caf\xe9")
    folder.mkdir()
    copy = shutil.copy(program(), folder / os.fsdecode(b"na\xefve"))
    options = ["--keep-core", folder, "--debugger", tool, "--json", "--output", "-"]
    [group] = json.loads(cli("run", *options, "sh", "-c", 'ulimit -c 0; exec "$0" c', copy).output)["groups"]
    assert (group["report"]["stacks"][0]["found_by"], group["report"]["caveats"]) == ("unwinding", [])
    core = next(folder.glob("core*"))
    assert cli("heap", "census", "--core", core).ok
    by_hand = debugger(tool)
    commands = [
        word for line in (by_hand.load, "ghc stack") for word in ("-ex" if tool == "gdb" else "-o", line)
    ]
    early = ["-iex", by_hand.load] if tool == "gdb" else []
    done = subprocess.run(
        [*by_hand.argv, *early, *commands, copy, "-c", core], env=by_hand.env, capture_output=True, check=True
    )
    assert b"Main.main" in done.stdout
    assert b"Error" not in done.stderr


def test_running_out_of_memory_is_said_plainly():
    core = make_core(program(), ["null"]).path
    for megabytes in (60, 200, 240):
        limited = ["prlimit", f"--as={megabytes << 20}", *CLI, "heap", "dominators", "--core", core]
        done = subprocess.run(limited, env=environment(), capture_output=True, text=True, check=False)
        assert done.returncode == 0 or (
            done.returncode,
            bool(re.search("(out of|allocate) memory", done.stderr)),
        ) == (2, True), done.stderr
        assert done.returncode or megabytes > 60


def assert_harmless_in_a_log(text):
    assert "\x1b" not in text
    assert not re.search(r"(?m)^\s*::|##\w*\[", text)


def test_a_hostile_label_stays_text_in_a_real_run(tmp_path):
    files = ["--junit", tmp_path / "out.xml", "--markdown", tmp_path / "out.md"]
    result = cli(
        "run", "--values", *files, "sh", "-c", 'ulimit -c 0; exec "$0" null "$1"', program(), HOSTILE
    )
    for text in (result.error, (tmp_path / "out.md").read_text(), (tmp_path / "out.xml").read_text()):
        assert "error::x" in text
        assert_harmless_in_a_log(text)
    assert "<img src=x>" in ElementTree.parse(tmp_path / "out.xml").find(".//failure").text


@pytest.mark.parametrize("form", [[], ["--json"]])
def test_no_command_prints_a_command_for_a_ci_runner(core_interface, form):
    core = make_core(program(), ["null", HOSTILE])
    with session(core_interface, core) as opened:
        text = opened.text(" ".join(["threads", *form]))
    assert "error]y" in text
    assert_harmless_in_a_log(text)


@pytest.fixture(scope="module")
def report():
    return cli("triage", "--core", make_core(program(), ["null"]).path, "--json", "--debugger", "none").json()


@given(
    st.lists(st.sampled_from([*HOSTILE.split(" "), " ", "`", "#", ":", "\r", "\udc80"]) | st.text()).map(
        "".join
    )
)
def test_any_text_stays_text_in_every_format(report, text):
    changed = {
        **report,
        "facts": [text],
        "caveats": [text],
        "verdict": {**report["verdict"], "summary": text},
    }
    results = Results(text, text, [Outcome(text, changed), Outcome(text, None, text)])
    options = Namespace(values=False, json=False)
    plain, data = formats.as_text(results, options, Display()), formats.as_json(results)
    junit, markdown = formats.as_junit(results, options), formats.as_markdown(results, options)
    for form in (plain, data, junit, markdown):
        assert_harmless_in_a_log(defuse(form))
    assert json.loads(defuse(data)) == json.loads(data)
    assert len(list(ElementTree.fromstring(defuse(junit)).iter())) == 6
    tags = re.findall(r"<(\w+)", MarkdownIt().render(defuse(markdown)))
    assert tags == "h2 p code h3 p code pre code h3 ul li code".split()
