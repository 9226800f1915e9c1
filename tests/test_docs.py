"""The manual describes the product as it is."""

import re

import pytest

from ghc_common.diagnose.throws import ThrowKind
from ghc_common.diagnose.verdict import CrashKind
from tests import crash_cases
from tests.doc_examples import PAGES, refreshed, without_figures
from tests.support import REPO
from tests.test_triage import triaged
from tools.generate_commands import page as command_reference

each_page = pytest.mark.parametrize("path", PAGES, ids=lambda path: str(path.relative_to(REPO)))


def read(name):
    return (REPO / name).read_text(encoding="utf-8")


@each_page
def test_examples_print_what_is_shown(path):
    assert without_figures(refreshed(read(path))) == without_figures(read(path))


@each_page
def test_links_lead_somewhere(path):
    for file, anchor in re.findall(r"\]\(([^)#:]*)(?:#([^)]*))?\)", read(path)):
        target = path.parent / file if file else path
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", read(target))
            assert anchor in [re.sub(r"[^\w-]", "", each.lower().replace(" ", "-")) for each in headings]


def test_the_readme_lists_every_page():
    assert {f"docs/{path.name}" for path in REPO.glob("docs/*.md")} <= set(
        re.findall(r"docs/[\w-]+\.md", read("README.md"))
    )


def test_the_reference_is_generated():
    assert read("docs/commands.md") == command_reference()


def test_every_diagnosis_is_listed_with_a_real_verdict():
    listed = dict(re.findall(r"(?m)^\| `([a-z-]+)` \|.*\| (.*) \|$", read("docs/triage.md")))
    verdicts = [triaged(name)[0]["verdict"] for name in crash_cases.crashing()]
    real = {(verdict["kind"], without_figures(verdict["summary"])) for verdict in verdicts}
    assert {(kind, without_figures(example)) for kind, example in listed.items()} <= real
    with_exceptions = set(re.findall(r"`([a-z-]+)`", read("docs/exceptions.md")))
    assert {*CrashKind} - listed.keys() == {CrashKind.RUNTIME_EXIT, CrashKind.OUT_OF_MEMORY}
    assert {*CrashKind, *ThrowKind} <= listed.keys() | with_exceptions
