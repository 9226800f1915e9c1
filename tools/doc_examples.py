"""Run the docs' examples on the recorded crash and write their output back: python -m tools.doc_examples"""

from __future__ import annotations

import re
import shlex
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parent.parent
PAGES = sorted([ROOT / "README.md", *ROOT.glob("docs/*.md")])

_SHELL = re.compile(
    r"(```console\n\$ ghc-inspect ([^\n]*examples/basket[^\n]*)\n).*?(?=^```$)", re.DOTALL | re.MULTILINE
)
_PYTHON = re.compile(
    r"(```python\n((?:(?!```).)*examples/basket.*?)```\n\n```text\n).*?(?=^```$)", re.DOTALL | re.MULTILINE
)


def _output(*arguments: str) -> str:
    done = subprocess.run([sys.executable, *arguments], cwd=ROOT, capture_output=True, text=True, check=True)
    return done.stdout


def refreshed(page: str) -> str:
    page = _SHELL.sub(lambda block: block[1] + _output("-m", "ghc_inspect", *shlex.split(block[2])), page)
    return _PYTHON.sub(lambda block: block[1] + _output("-c", block[2]), page)


if __name__ == "__main__":
    for path in PAGES:
        path.write_text(refreshed(path.read_text(encoding="utf-8")), encoding="utf-8")
