"""The test environments. `nox` runs the everyday tests and `nox --list` names the rest."""

from __future__ import annotations

import os
from pathlib import Path

import nox
from uv import find_uv_bin

nox.options.sessions = ["tests"]
nox.options.default_venv_backend = "uv"
nox.options.reuse_venv = "yes"
nox.options.error_on_missing_interpreters = True

CONDA_FORGE = {"venv_backend": "micromamba", "venv_params": ["--channel", "conda-forge"]}

DEBUGGERS = {
    "debugpy": ["debugpy>=1.8,<2"],
    "pydevd": ["pydevd>=3,<4"],
    "pycharm": ["pydevd-pycharm"],
    # pkg_resources, which this setuptools still has, hides plugins from old debuggers.
    "pycharm223": ["pydevd-pycharm==223.8617.48", "setuptools<81"],
}
CURRENT_DEBUGGERS = ("debugpy", "pydevd", "pycharm")
MATRIX = {
    "3.9": (*CURRENT_DEBUGGERS, "pycharm223"),
    "3.13": CURRENT_DEBUGGERS,
    "3.15": CURRENT_DEBUGGERS,
}


@nox.session(tags=["ci"])
def tests(session: nox.Session) -> None:
    """The everyday tests: three debuggers and the light libraries, on the Python that runs nox."""
    prepare(session, "default", groups=["libraries"])
    run_tests(session)


@nox.session(tags=["ci"])
def lint(session: nox.Session) -> None:
    """ruff on everything and strict mypy on the source."""
    install(session, python_of(session), "--group", "lint")
    session.run("ruff", "check")
    session.run("ruff", "format", "--check")
    session.run("mypy")


@nox.session(tags=["ci"], **CONDA_FORGE)
def workflows(session: nox.Session) -> None:
    """actionlint on the GitHub workflows."""
    conda_install(session, "actionlint")
    session.run("actionlint")


@nox.session(tags=["ci"], python=list(MATRIX), **CONDA_FORGE)
def matrix(session: nox.Session) -> None:
    """The tests that need no library, on the other Pythons."""
    prepare(session, "matrix", debuggers=MATRIX.get(session.python, CURRENT_DEBUGGERS))
    run_tests(session)


@nox.session(tags=["ci"], python="3.11", venv_backend="venv")
def heavy(session: nox.Session) -> None:
    """torch, TVM, jax, Qt, PostgreSQL, Jupyter and the like."""
    # pip, unlike uv, follows a machine's pip.conf to a CPU build.
    session.install("torch==2.13.0")
    prepare(session, "heavy", groups=["libraries", "heavy"])
    run_tests(session)


@nox.session(tags=["ci"], python="3.9", **CONDA_FORGE)
def torchdata(session: nox.Session) -> None:
    """The torchdata release whose iterator kills debuggers, and the one that fixed it."""
    conda_install(session, "pytorch=1.13.1=cpu*", "numpy<2")
    install(session, python_of(session), "--no-deps", "torchdata==0.5.1")
    # The fixed release cannot be imported without a newer torch.
    fixed = root_of(session) / "torchdata-0.6.0"
    if not (fixed / "bin/python").exists():
        create = ("micromamba", "create", "--yes", "--quiet", "--channel", "conda-forge", "--prefix", fixed)
        session.run_install(*create, "python=3.9", "pytorch=2.0.0=cpu*", "numpy<2", external=True)
    install(session, fixed / "bin/python", "--no-deps", "torchdata==0.6.0")
    prepare(session, "torchdata", groups=["torchdata"], debuggers=("debugpy", "pycharm223"))
    run_tests(session)


@nox.session(tags=["ci"], python="3.11", **CONDA_FORGE)
def vscode(session: nox.Session) -> None:
    """Real VS Code (code-server) in the Chromium that is on PATH."""
    conda_install(session, "code-server")
    prepare(session, "vscode", groups=["vscode"], debuggers=("debugpy",))
    run_tests(session, workers=0)


@nox.session(tags=["ci"])
def packaging(session: nox.Session) -> None:
    """Wheels, sdists and the other ways to install."""
    prepare(session, "packaging", groups=["packaging"])
    run_tests(session)


def prepare(
    session: nox.Session, suite: str, groups: list[str] | None = None, debuggers: tuple[str, ...] = CURRENT_DEBUGGERS
) -> None:
    """Install pytest and the libraries, and record the suite, so that this environment's pytest also works alone."""
    options = [option for group in ["test", *(groups or [])] for option in ("--group", group)]
    install(session, python_of(session), "--editable", ".", *options)
    for name in debuggers:
        add_debugger(session, name)
    (root_of(session) / "suite.txt").write_text(suite)


def add_debugger(session: nox.Session, name: str) -> None:
    """Give a debugger a thin environment that borrows the session's libraries. Their module names clash."""
    folder = root_of(session) / "debuggers" / name
    python = folder / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
    if not python.exists():
        session.run_install(python_of(session), "-m", "venv", "--without-pip", folder)
    install(session, python, "--editable", ".", *DEBUGGERS[name])
    session.run_install(python_of(session), "tests/harness/lend_libraries.py", python)


def install(session: nox.Session, python: Path, *arguments: str) -> None:
    # Compiled now, so that no look spends its time limit compiling a library.
    command = [find_uv_bin(), "pip", "install", "--quiet", "--compile-bytecode", "--python", python]
    session.run_install(*command, *arguments, external=True)


def conda_install(session: nox.Session, *packages: str) -> None:
    record = root_of(session) / "conda-packages.txt"
    wanted = "\n".join(packages)
    if not record.exists() or record.read_text() != wanted:
        session.conda_install(*packages, channel="conda-forge")
        record.write_text(wanted)


def run_tests(session: nox.Session, workers: int = 2) -> None:
    session.run("python", "-m", "pytest", "-n", str(workers), *session.posargs)


def root_of(session: nox.Session) -> Path:
    return Path(session.virtualenv.location).absolute()


def python_of(session: nox.Session) -> Path:
    return Path(session.bin, "python.exe" if os.name == "nt" else "python").absolute()
