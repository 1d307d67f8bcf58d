import sys
from pathlib import Path
from typing import NamedTuple

import pytest

from harness import ROOT
from harness.ways_in import succeed


class Built(NamedTuple):
    wheel: Path
    sdist: Path
    source: Path  # The sdist, unpacked and committed to a repository of its own.


@pytest.fixture(scope="session")
def built(tmp_path_factory):
    """The sdist, and the wheel that is built from it."""
    folder = tmp_path_factory.mktemp("dist")
    succeed(sys.executable, "-m", "uv", "build", "--python", sys.executable, "--out-dir", folder, ROOT)
    (wheel,), (sdist,) = folder.glob("*.whl"), folder.glob("*.tar.gz")
    succeed(sys.executable, "-m", "tarfile", "--extract", sdist, folder)
    source = folder / sdist.name.removesuffix(".tar.gz")
    identity = ["-c", "user.name=Test", "-c", "user.email=test@example.invalid", "-c", "commit.gpgsign=false"]
    for command in (["init"], ["add", "."], ["commit", "--message", "All of it"]):
        succeed("git", *identity, *command, cwd=source)
    return Built(wheel, sdist, source)
