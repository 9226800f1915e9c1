"""The HTML report, in a real browser."""

import json
import os
import re
import subprocess
from html import unescape

import pytest

from tests.support import run_json
from tests.support.provision import ensure_program

from .zoo import zoo_core

# Added to the page: it uses the report as a reader would, and leaves what it saw in the title.
_READER = """<script>
const texts = (selector) => [...document.querySelectorAll(selector)].map((each) => each.textContent);
const seen = { boxes: texts("#retained .slicetext"), map: texts("#map .hm image").length };
seen.bySize = texts("#census td:nth-child(3)");
document.querySelectorAll("#census th button")[1].click();
seen.byCount = texts("#census td:nth-child(3)");
seen.duplicates = texts("#duplicates td");
const boxes = [...document.querySelectorAll("#retained .slice")];
const box = boxes.find((each) => each.textContent.includes("Owner"));
box.dispatchEvent(new MouseEvent("click", { bubbles: true }));
setTimeout(() => {
  seen.zoomed = document.getElementById("retained").data[0].level;
  document.title = JSON.stringify(seen);
}, 2000);
</script>"""


def chromium(folder, *arguments):
    flags = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"]
    flags += ["--disable-background-networking", "--disable-component-update", "--virtual-time-budget=5000"]
    flags += [f"--user-data-dir={folder / 'profile'}", *(["--no-sandbox"] if os.geteuid() == 0 else [])]
    argv = [ensure_program("chromium", "chromium"), *flags, *arguments]
    return subprocess.run(argv, capture_output=True, text=True, check=True, timeout=300).stdout


def write_report(path, *options, interface="cli"):
    run_json(interface, zoo_core("littered"), " ".join(["heap report -o", f'"{path}"', *options]))
    return path.read_text(encoding="utf-8")


def test_the_page_draws_sorts_and_zooms(tmp_path):
    page = tmp_path / "heap report.html"
    page.write_text(write_report(page, "--values") + _READER, encoding="utf-8")
    seen = json.loads(
        unescape(re.search("<title>(.*?)</title>", chromium(tmp_path, "--dump-dom", page.as_uri()))[1])
    )
    assert (
        "Main.Link  800.0 kB" in [box[:19] for box in seen["boxes"]] and seen["map"] == 1 and seen["zoomed"]
    )
    assert seen["bySize"][:2] == ["Main.Link", "STACK"] and seen["byCount"][:2] == [
        "Main.Link",
        "GHC.Types.I#",
    ]
    # These would end the script or open a tag, if they were not kept as text.
    assert "Main.:</" in seen["bySize"] and '"</script> a secret"' in seen["duplicates"]


@pytest.mark.parametrize("interface", ["gdb", "lldb"])
def test_by_default_the_page_holds_no_contents(tmp_path, interface):
    page = write_report(tmp_path / "heap.html", interface=interface)
    assert (
        "Main.Link" in page
        and "a secret" not in page
        and "AAAAAAAAAAAAAAAA" not in page.split("</script>")[0]
    )
