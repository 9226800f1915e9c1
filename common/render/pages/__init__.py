"""HTML pages that are one file each and load nothing. D3 draws their charts."""

from __future__ import annotations

import json
from html import escape
from importlib.resources import files

from ..text import Line, Report, printable, spans, with_prefix

_POLICY = "default-src 'none'; script-src 'unsafe-inline'; style-src 'unsafe-inline'"
_D3_NOTICE = "// D3, copyright Michael Bostock, under the BSD 3-Clause licence\n"


def _read(package: str, name: str) -> str:
    return files(package).joinpath(name).read_text(encoding="utf-8")


def page_line(line: Line) -> list[tuple[str, str]]:
    """A line of a command's text, as pairs of text and CSS class."""
    pairs = ((span, "plain") if isinstance(span, str) else span for span in spans(line))
    return [(printable(with_prefix(text, "ghc-inspect")), style) for text, style in pairs if text]


def html_page(title: str, body: str, data: Report, *scripts: str) -> str:
    """`body` and `scripts` name files in this folder. The scripts find `data` under that name."""
    code = [
        f"const data = {json.dumps(data, separators=(',', ':'))};".replace("<", "\\u003c"),
        _D3_NOTICE + _read("xstatic.pkg.d3", "data/d3.js"),
        *(_read(__name__, name) for name in ("page.js", "icicle.js", *scripts)),
    ]
    lines = [
        '<!DOCTYPE html>\n<html lang="en">\n<meta charset="utf-8">',
        '<meta name="viewport" content="width=device-width, initial-scale=1">',
        f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">',
        f"<title>{escape(printable(title))}</title>",
        f"<style>\n{_read(__name__, 'page.css')}</style>",
        _read(__name__, body),
        *(f"<script>\n{each}</script>" for each in code),
    ]
    return "\n".join([*lines, "</html>\n"])
