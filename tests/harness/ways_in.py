"""For the tests of how safeinspect gets into a debugger."""

import json
import os
import shutil
import venv
from dataclasses import dataclass
from pathlib import Path

from harness.environments import ROOT
from harness.processes import run
from safeinspect.cli.setup import jsonc

BOOTSTRAP = ROOT / "src" / "safeinspect" / "bootstrap"

NODE = """\
class Node:
    @property
    def parent(self):
        return self.parent
node = Node()
"""
PROGRAM = NODE + 'print("done")  # BREAK\n'


def is_protected(client):
    """Whether a program that is paused after NODE shows a placeholder. A stock debugger shows a traceback."""
    return client.find("node", "parent").type == "Placeholder"


def succeed(*command, **options):
    """Run a command that must work, and return what it printed."""
    result = run(*command, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


@dataclass(frozen=True)
class Interpreter:
    """A virtual environment of a test's own."""

    prefix: Path

    @classmethod
    def create(cls, prefix):
        venv.create(prefix, symlinks=os.name != "nt")
        return cls(prefix)

    @property
    def scripts(self):
        return self.prefix / ("Scripts" if os.name == "nt" else "bin")

    @property
    def python(self):
        return str(self.scripts / ("python.exe" if os.name == "nt" else "python"))

    @property
    def site_packages(self):
        return next(self.prefix.glob("Lib/site-packages" if os.name == "nt" else "lib/python*/site-packages"))


def copy_source(folder):
    """Put our packages and start-up files in a folder, as a wheel does."""
    shutil.copytree(ROOT / "src", folder, dirs_exist_ok=True)
    return folder


def project_beside_clone(folder):
    """The layout that the files in ide_configs expect."""
    copy_source(folder / "safeinspect" / "src")
    (folder / "project").mkdir()
    return folder / "project"


def launch_options(launch_json, name, program):
    """What VS Code sends for the entry whose name holds `name`. The test clients have no terminal."""
    text = launch_json.read_text(encoding="utf-8")
    sources = [text[entry.start : entry.end] for entry in jsonc.parse(text).get("configurations").children]
    (source,) = [source for source in sources if name in json.loads(source)["name"]]
    for variable, path in (("${workspaceFolder}", program.parent), ("${file}", program)):
        source = source.replace(variable, json.dumps(str(path))[1:-1])
    return {**json.loads(source), "console": "internalConsole"}
