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
    "pycharm233": ["pydevd-pycharm==233.15619.17"],
    "pycharm242": ["pydevd-pycharm==242.26775.22"],  # The package of 243 cannot be imported.
    "pycharm253": ["pydevd-pycharm==253.33813.30"],
}
CURRENT_DEBUGGERS = ("debugpy", "pydevd", "pycharm")
MATRIX = {"3.9": ("debugpy", "pycharm223"), "3.13": ("debugpy", "pycharm"), "3.15": ("debugpy", "pycharm")}
# These start many debug sessions each, and depend little on the version of Python.
LEFT_OUT_OF_MATRIX = ("cli/test_*", "*/test_allow.py", "*/test_data_viewers.py", "*/test_link.py", "*/test_pycharm_*")
OLD_RELEASE_TESTS = ("crashes_and_hangs", "healthy_values")
TORCH = "torch==2.13.0"  # For pip, which unlike uv follows a machine's pip.conf to a CPU build.
WORKERS = 3  # For two cores, since a debug session spends much of its time waiting.
WINDOWS_PYTHON = "3.11"
# No offer to install Mono or Gecko, and no crash dialogue to wait for.
QUIET_WINE = {"WINEDEBUG": "-all", "WINEDLLOVERRIDES": "mscoree=;mshtml=;winedbg.exe=d"}


@nox.session(tags=["ci"])
def tests(session: nox.Session) -> None:
    """The everyday tests: debugpy, PyCharm and the light libraries, on the Python that runs nox."""
    prepare(session, "default", groups=["libraries"])
    run_tests(session, "-k", "not pydevd")


@nox.session(tags=["ci"], venv_backend="none")
def pydevd(session: nox.Session) -> None:
    """The same under pydevd, which shares most of its code with debugpy. It uses the environment of `tests`."""
    python = Path(".nox/tests", "Scripts/python.exe" if os.name == "nt" else "bin/python")
    if not python.exists():
        session.error("run the session `tests` first, which builds the environment")
    session.run(python, "-m", "pytest", "-n", str(WORKERS), "-k", "pydevd", *session.posargs, external=True)


@nox.session(tags=["ci"])
def lint(session: nox.Session) -> None:
    """ruff on everything; strict mypy and the check of the layers on the source."""
    install(session, python_of(session), "--group", "lint")
    session.run("ruff", "check")
    session.run("ruff", "format", "--check")
    session.run("mypy")
    session.run("lint-imports", "--no-cache", env={"PYTHONPATH": "src"})


@nox.session(tags=["ci"], **CONDA_FORGE)
def workflows(session: nox.Session) -> None:
    """actionlint on the GitHub workflows."""
    conda_install(session, "actionlint")
    session.run("actionlint")


@nox.session(tags=["ci"], python=list(MATRIX), **CONDA_FORGE)
def matrix(session: nox.Session) -> None:
    """The tests that need no library, on the other Pythons."""
    prepare(session, "matrix", debuggers=MATRIX.get(session.python, CURRENT_DEBUGGERS))
    run_tests(session, *(f"--ignore-glob=tests/{pattern}" for pattern in LEFT_OUT_OF_MATRIX))


@nox.session(tags=["ci"], python="3.12", **CONDA_FORGE)
def releases(session: nox.Session) -> None:
    """One PyCharm of each year between 223, which the matrix has, and the newest."""
    session.env["CFLAGS"] = "-O0 -g0"  # Each compiles its tracer, which takes half a minute with optimisation.
    prepare(session, "releases", groups=["releases"], debuggers=("pycharm233", "pycharm242", "pycharm253"))
    run_tests(session)
    run_tests(session, "--suite=matrix", *(f"tests/hosts/debuggers/test_{name}.py" for name in OLD_RELEASE_TESTS))


@nox.session(tags=["ci"], python="3.11", venv_backend="venv")
def heavy(session: nox.Session) -> None:
    """torch, TVM, jax, Qt, PostgreSQL, Jupyter and the like."""
    session.install(TORCH)
    prepare(session, "heavy", groups=["libraries", "heavy"])
    run_tests(session, "-k", "not pydevd")


@nox.session(tags=["ci"])
def spyder(session: nox.Session) -> None:
    """Spyder's kernel, which needs an older ipykernel than `heavy` has."""
    prepare(session, "spyder", groups=["spyder"], debuggers=())
    run_tests(session, workers=2)


@nox.session(python="3.11", venv_backend="venv")
def benchmarks(session: nox.Session) -> None:
    """The protected debuggers against the stock ones. Run it on an idle machine."""
    session.install(TORCH)
    prepare(session, "benchmarks", groups=["libraries"], debuggers=("debugpy", "pycharm"))
    session.run("python", "-m", "compileall", "-qq", "src")  # Or each copy might compile its modules.
    session.run("python", "benchmarks/run.py", *session.posargs)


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
def wine(session: nox.Session) -> None:
    """The core and guard mode under debugpy, on Windows CPython, run by the Wine that is on PATH."""
    # Two levels down, or it would take the session's pyvenv.cfg for its own.
    windows = root_of(session) / "windows/python"
    debugpy = windows / "debuggers/debugpy"
    session.env.update(WINEPREFIX=str(root_of(session) / "prefix"), **QUIET_WINE)
    if not (windows / "python.exe").exists():
        create = ("micromamba", "create", "--yes", "--quiet", "--channel", "conda-forge", "--platform", "win-64")
        session.run_install(*create, "--prefix", windows, f"python={WINDOWS_PYTHON}", external=True)
    if not (debugpy / "Scripts/python.exe").exists():
        run_in_wine(session, windows / "python.exe", "-m", "venv", "--without-pip", debugpy)
    for_windows = ("--python-platform", "windows", "--python-version", WINDOWS_PYTHON, "--editable", ".")
    for prefix, packages in ((windows, ["--group", "test"]), (debugpy, DEBUGGERS["debugpy"])):
        install(session, python_of(session), "--target", str(prefix / "Lib/site-packages"), *for_windows, *packages)
    # A stack overflow ends a process with code 0 under Wine, so only a report proves that pytest reached its end.
    report = root_of(session) / "report.xml"
    shared = ["tests/api", "tests/config", "tests/static", "tests/guard", "tests/startup/test_terminal_path.py"]
    for tests in (["--suite=matrix", *shared], ["--suite=wine"]):
        report.unlink(missing_ok=True)
        pytest = ("-m", "pytest", "-n", "2", f"--junit-xml={report}")
        run_in_wine(session, windows / "python.exe", *pytest, *tests, *session.posargs)
        if not report.exists():
            session.error("pytest ended before its last test")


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


def run_tests(session: nox.Session, *options: str, workers: int = WORKERS) -> None:
    session.run("python", "-m", "pytest", "-n", str(workers), *options, *session.posargs)


def run_in_wine(session: nox.Session, *command: str | Path) -> None:
    # Windows Python cannot start with a Unix file or terminal as a standard stream, but it can with pipes.
    session.run("bash", "-o", "pipefail", "-c", ': | wine "$@" 2>&1 | cat', "wine", *command, external=True)


def root_of(session: nox.Session) -> Path:
    return Path(session.virtualenv.location).absolute()


def python_of(session: nox.Session) -> Path:
    return Path(session.bin, "python.exe" if os.name == "nt" else "python").absolute()
