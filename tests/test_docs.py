"""The manual's links lead somewhere, and its sessions of Python give what they show."""

import re
import sys

import pytest

from harness import ROOT, run

PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md"), *ROOT.glob("ide_configs/*.md")])


def anchors(page):
    headings = re.findall(r"(?m)^#+ (.*)", page.read_text(encoding="utf-8"))
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def test_links():
    broken = []
    for page in PAGES:
        for path, anchor in re.findall(r"\]\(([^)#:]*)#?([^):]*)\)", page.read_text(encoding="utf-8")):
            target = page.parent / path if path else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.name}: {path}#{anchor}")
    assert broken == []


@pytest.mark.usefixtures("generous_limits")
def test_the_example_of_the_api():
    result = run(sys.executable, "-m", "doctest", "-v", ROOT / "docs/terminal-and-api.md")
    assert "5 passed" in result.stdout, result.stdout
    assert (result.returncode, result.stderr) == (0, "")
