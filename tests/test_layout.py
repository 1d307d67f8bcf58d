"""The parts of the source's shape that the import check cannot see."""

import re
from collections import Counter

from harness import ROOT

PACKAGE = ROOT / "src/safeinspect"


def test_no_folder_has_more_than_15_modules():
    sizes = Counter(path.parent.relative_to(PACKAGE) for path in PACKAGE.rglob("*.py"))
    assert len(sizes) > 10
    assert {str(folder): size for folder, size in sizes.items() if size > 15} == {}


def test_the_lower_layers_name_no_debugger():
    layers = ("base", "config", "static", "guard", "jobs", "snapshot", "pause")
    texts = {path: path.read_text(encoding="utf-8") for layer in layers for path in (PACKAGE / layer).rglob("*.py")}
    assert len(texts) > 50
    assert [path.name for path, text in texts.items() if re.search("pydev|debugpy|pycharm|pdb", text, re.I)] == []
