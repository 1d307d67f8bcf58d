"""What releases have written into people's files. Add a folder for a new format; never change an old one."""

import os
import runpy
from pathlib import Path

import pytest

from safeinspect.cli.setup import pycharm, sitecustomize, vscode

IDE_CONFIGS = Path(__file__).parents[3] / "ide_configs"
WRITTEN = sorted(Path(__file__).parent.glob("written_by_*/*.after"))
EDITORS = {
    "vscode": (vscode.add, vscode.remove),
    "pycharm": (pycharm.add, pycharm.remove),
    "sitecustomize": (sitecustomize.with_block, sitecustomize.without_block),
}


@pytest.mark.parametrize("after", WRITTEN, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_earlier_formats(after, monkeypatch):
    """What an earlier release wrote can be brought up to date, and removed."""
    monkeypatch.setattr(os, "pathsep", ":")  # They were written on Linux.
    add, remove = EDITORS[after.stem.partition("_")[0]]
    before = after.with_suffix(".before")
    assert "/old/" not in add(after.read_text(), "/new/safeinspect/bootstrap")
    assert remove(after.read_text()) == (before.read_text() if before.exists() else None)


def test_ide_configs_are_in_step():
    """The ready files are what `python ide_configs/generate.py` writes."""
    on_disk = {
        path.relative_to(IDE_CONFIGS).as_posix(): path.read_text()
        for path in IDE_CONFIGS.glob("*/*")
        if path.is_file() and path.suffix != ".pyc"
    }
    assert on_disk == runpy.run_path(str(IDE_CONFIGS / "generate.py"))["files"]()
