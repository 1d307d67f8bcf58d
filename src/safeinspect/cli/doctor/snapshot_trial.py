"""Trying a real crash and real writes in a copy, whatever mode the project uses."""

from __future__ import annotations

import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from safeinspect.cli.doctor.findings import SnapshotTrial

PROBES = {
    "healthy_value": "a healthy value is read in a copy",
    "crash": "a crash is survived",
    "write_from_python": "a write from Python is blocked",
    "write_from_c": "a write from C is blocked",
}
# The guard does not stop a write from C either, so a snapshot that lets one through is still the better mode.
_NEEDED = ("healthy_value", "crash", "write_from_python")
_FINDING = re.compile(r"^probe (\w+) True$", re.MULTILINE)
_PATIENCE_SECONDS = 60
_SETTINGS = {"SAFEINSPECT_MODE": "snapshot", "SAFEINSPECT_TIMEOUT": "10"}


def run(python: str, package: str) -> SnapshotTrial:
    """`package` is the folder of the safeinspect that this interpreter's programs use."""
    env = {name: value for name, value in os.environ.items() if not name.startswith("SAFEINSPECT")}
    with tempfile.TemporaryDirectory(prefix="safeinspect-doctor-") as folder:
        probe = shutil.copy(Path(__file__).with_name("snapshot_probe.py"), folder)
        try:
            result = subprocess.run(
                [python, probe, os.path.dirname(package)],
                cwd=folder,
                env={**env, **_SETTINGS, "SAFEINSPECT_CACHE_DIR": folder},
                stdin=subprocess.DEVNULL,
                capture_output=True,
                timeout=_PATIENCE_SECONDS,
            )
            output, errors = result.stdout, result.stderr
        except subprocess.TimeoutExpired as expired:
            output, errors = expired.stdout or b"", expired.stderr or b""
    passed = _FINDING.findall(output.decode(errors="replace"))
    lines = (line.partition(": ") for line in errors.decode(errors="replace").splitlines())
    held = {name: name in passed for name in PROBES}
    messages = [text for speaker, _, text in lines if speaker == "safeinspect"]
    safe = all(held[name] for name in _NEEDED)
    return SnapshotTrial(held, messages, safe, _advice(safe) if sys.platform != "linux" else None)


def _advice(safe: bool) -> str:
    if not safe:
        return 'mode = "snapshot" is not safe to turn on here. Keep the default, "guard".'
    return (
        'mode = "snapshot" is safe to turn on here, except for programs whose other threads work in numpy '
        "or other native code during a pause."
    )
