"""Results as text, JSON, JUnit XML and Markdown. In each, what came from the target stays text."""

import re
from argparse import Namespace
from collections.abc import Iterator
from typing import NamedTuple
lazy import json
lazy from xml.etree import ElementTree

from ghc_common.commands.dispatch import SCHEMA
from ghc_common.commands.outputs import write_output
from ghc_common.errors import InspectError
from ghc_common.render.text import Display, Report, defuse, plural, printable, render
lazy from ghc_common.commands.triage import triage

from ..session import ShellSession
from .outcomes import Results, SignatureGroup

_SOURCES_SHOWN = 5
_PLAIN = Display(prefix=ShellSession.prefix)


def _report_text(report: Report, options: Namespace, display: Display = _PLAIN) -> str:
    return "\n".join(render(line, display) for line in triage.text(report, options))


def _sources(group: SignatureGroup) -> str:
    more = len(group.sources) - _SOURCES_SHOWN
    return printable(", ".join(group.sources[:_SOURCES_SHOWN])) + (f" and {more:,} more" if more > 0 else "")


def as_text(results: Results, options: Namespace, display: Display) -> str:
    parts = [printable(results.headline)]
    for group in results.groups:
        heading = render(
            [(f"{group.signature}, seen {plural(len(group.sources), 'time')}", "heading")], display
        )
        parts.append(f"== {heading}: {_sources(group)}\n{_report_text(group.report, options, display)}")
    if results.unexplained:
        parts.append("\n".join(printable(f"== {o.source}: {o.error}") for o in results.unexplained))
    return "\n\n".join(parts) + "\n"


def as_json(results: Results) -> str:
    document = {
        "schema": SCHEMA,
        "groups": [{"count": len(group.sources), **group._asdict()} for group in results.groups],
        "unexplained": [{"source": o.source, "error": o.error} for o in results.unexplained],
    }
    if results.status is not None:
        document.update(status=results.status, timed_out=results.timed_out)
    return json.dumps(document) + "\n"


class _TestCase(NamedTuple):
    name: str
    tag: str
    kind: str
    message: str
    body: str


def _test_cases(results: Results, options: Namespace) -> Iterator[_TestCase]:
    """One for each signature, so that a CI server follows one cause from run to run."""
    for group in results.groups:
        verdict, body = group.report["verdict"], f"{_sources(group)}\n\n{_report_text(group.report, options)}"
        tag = "skipped" if verdict["kind"] == "handled-exception" else "failure"
        message = ("Timed out. " if results.timed_out else "") + verdict["summary"]
        yield _TestCase(group.signature, tag, verdict["kind"], message, body)
    for source, _, error in results.unexplained:
        yield _TestCase(source, "error", "unexplained", error, printable(error))
    if results.status and not results.outcomes:
        yield _TestCase(
            results.subject, "failure", "exit-status", results.headline, printable(results.headline)
        )


def as_junit(results: Results, options: Namespace) -> str:
    subject, cases = printable(results.subject), list(_test_cases(results, options))
    tags = [case.tag for case in cases]
    counts = {"tests": len(cases) or 1, "failures": tags.count("failure"), "errors": tags.count("error")}
    root = ElementTree.Element("testsuites")
    suite = ElementTree.SubElement(root, "testsuite", name="ghc-inspect")
    suite.attrib |= {name: str(count) for name, count in counts.items()}
    for name, tag, kind, message, body in cases:
        case = ElementTree.SubElement(suite, "testcase", classname=subject, name=printable(name))
        ElementTree.SubElement(case, tag, type=kind, message=printable(message)).text = body
    if not cases:
        ElementTree.SubElement(suite, "testcase", classname=subject, name="no crash")
    ElementTree.indent(root)
    # The only two characters that XML forbids and `printable` lets through.
    text = re.sub("[\ufffe\uffff]", "\ufffd", ElementTree.tostring(root, encoding="unicode"))
    return f'<?xml version="1.0"?>\n{text.encode("ascii", "xmlcharrefreplace").decode()}\n'


def _fence(text: str, least: int) -> str:
    return "`" * max([least, *(len(run) + 1 for run in re.findall("`+", text))])


def _code(text: str) -> str:
    """Inside a code span there are no links, images, mentions or HTML."""
    return f"{_fence(text, 1)} {printable(text)} {_fence(text, 1)}"


def as_markdown(results: Results, options: Namespace) -> str:
    parts = ["## ghc-inspect", f"Result: {_code(results.headline)}"]
    for group in results.groups:
        body = _report_text(group.report, options)
        parts += [
            f"### {group.signature}",
            f"Seen {len(group.sources):,}\u00d7: {_code(_sources(group))}",
            f"{_fence(body, 3)}text\n{body}\n{_fence(body, 3)}",
        ]
    if results.unexplained:
        parts += [
            "### Not explained",
            "\n".join(f"- {_code(f'{o.source}: {o.error}')}" for o in results.unexplained),
        ]
    return "\n\n".join(parts) + "\n"


def write_reports(results: Results, options: Namespace) -> tuple[str | None, list[str]]:
    """Write the files that the options ask for, each whatever becomes of the others.

    The result is the report to print instead of the text, and why any could not be written.
    """
    printed, failures = None, []
    for path, form in ((options.junit, as_junit), (options.markdown, as_markdown)):
        if path == "-":
            printed = form(results, options)
        elif path:
            try:
                write_output(path, defuse(form(results, options)))
            except InspectError as error:
                failures.append(str(error))
    return printed, failures
