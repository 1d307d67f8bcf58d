"""The test environments. `nox` runs the everyday tests and `nox --list` names the rest."""

from __future__ import annotations

import os
import sys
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
    "imitation": ["debugpy==1.8.23"],  # Of PyCharm's fork. It is made by editing this release's source.
    "pydevd": ["pydevd>=3,<4"],
    "pycharm": ["pydevd-pycharm"],
    # pkg_resources, which this setuptools still has, hides plugins from old debuggers.
    "pycharm223": ["pydevd-pycharm==223.8617.48", "setuptools<81"],
    "pycharm233": ["pydevd-pycharm==233.15619.17"],
    "pycharm242": ["pydevd-pycharm==242.26775.22"],  # The package of 243 cannot be imported.
    "pycharm253": ["pydevd-pycharm==253.33813.30"],
}
CURRENT_DEBUGGERS = ("debugpy", "pydevd", "pycharm")
MATRIX = {
    "3.9": ("debugpy", "pycharm223"),
    "3.10": ("debugpy",),
    "3.13": ("debugpy",),
    "3.14": ("debugpy",),
    "3.15": ("debugpy", "pycharm"),
}
# What depends on the version of Python.
VERSION_TESTS = ("api", "cpython/test_capabilities.py", "guard", "static", "hosts/debuggers/test_recursion.py")
# And what depends on it less. The Pythons that are PARTLY_TESTED leave it to their neighbours.
MORE_VERSION_TESTS = (
    *("snapshot", "startup/test_interpreter_start.py", "hosts/terminal/test_pdb.py"),
    *("hosts/terminal/test_pdb_floor.py", "cpython/test_other_interpreters.py"),
    *(f"hosts/debuggers/test_{name}.py" for name in ("crashes_and_hangs", "healthy_values")),
)
PARTLY_TESTED = ("3.10", "3.13", "3.14")
# To fit into CI's time, slow tests are not repeated where their result is unlikely to differ.
WHAT_DEPENDS_ON_THE_VERSION = "not test_sqlite and not test_limits"
WHAT_DEPENDS_ON_THE_DEBUGGER = (
    "not test_allow and not test_what_counts_as_a_query and not test_libraries"
    " and not test_computed_items and not test_moved_items and not test_cached_items"
)
# A test of both modes then runs in guard mode alone. The other tests run in the default, which is the snapshot.
ONE_MODE = "not [snapshot-"
# Left to `thorough`, so that `tests` is quick: the longest tests, and each debugger in one of the two modes.
THOROUGH = (
    "test_doctor or test_clients or test_generated_getters or test_other_interpreters or test_what_counts_as_a_query"
    " or test_advice or test_computed_items or test_moved_items or test_cached_items or (test_true_rows and pycharm)"
    " or ([snapshot- and debugpy) or ([guard- and pycharm)"
)
OLD_RELEASE_TESTS = ("crashes_and_hangs", "healthy_values")
TORCH = "torch==2.13.0"  # For pip, which unlike uv follows a machine's pip.conf to a CPU build.
WORKERS = 3  # For two cores, since a debug session spends much of its time waiting.
WINDOWS_PYTHON = "3.11"
CRASHING_PYTHONS = (("linux-64", "3.9"), ("linux-64", "3.15"), ("linux-aarch64", "3.11"), ("win-64", WINDOWS_PYTHON))
# A process is slow to start under Wine, so CI runs only the tests that depend most on the system.
WINE_TESTS = (
    *("api", "cli/setup", "cli/test_demo.py::test_guard_mode"),
    *(f"guard/test_{name}.py" for name in ("crash_record", "guard_sessions", "look", "stack", "survival")),
)
OLD_ENOUGH_FOR_WINE = ("numpy<2", "pydantic<2.7")  # Later ones call system functions that Wine 8 lacks.
# No offer to install Mono or Gecko, and no crash dialogue to wait for.
QUIET_WINE = {"WINEDEBUG": "-all", "WINEDLLOVERRIDES": "mscoree=;mshtml=;winedbg.exe=d"}


@nox.session(tags=["ci"])
def tests(session: nox.Session) -> None:
    """The everyday tests: debugpy, PyCharm and the light libraries, on the Python that runs nox."""
    imitated = ("imitation",) if sys.version_info >= (3, 10) else ()  # Its release of debugpy needs that.
    prepare(session, "default", groups=["libraries"], debuggers=(*CURRENT_DEBUGGERS, *imitated))
    run_tests(session, "-k", f"not pydevd and not imitation and not ({THOROUGH})")


@nox.session(tags=["ci"], venv_backend="none")
def thorough(session: nox.Session) -> None:
    """What `tests` leaves out to be quick. It uses that session's environment."""
    run_in_everyday_environment(session, "-k", f"not pydevd and not imitation and ({THOROUGH})")


@nox.session(tags=["ci"], venv_backend="none")
def pydevd(session: nox.Session) -> None:
    """Both of those under pydevd, which shares most of its code with debugpy. It uses the environment of `tests`."""
    run_in_everyday_environment(session, "-k", f"pydevd and {WHAT_DEPENDS_ON_THE_DEBUGGER} and {ONE_MODE}")


@nox.session(tags=["ci"], venv_backend="none")
def imitation(session: nox.Session) -> None:
    """The debuggers' tests under an imitation of PyCharm's fork of debugpy, also in the environment of `tests`."""
    chosen = f"imitation and {WHAT_DEPENDS_ON_THE_DEBUGGER} and ({ONE_MODE} or test_healthy_values or test_recursion)"
    run_in_everyday_environment(session, "-k", chosen, "tests/hosts/debuggers")


@nox.session(tags=["ci"], venv_backend="none")
def renames(session: nox.Session) -> None:
    """A session with each of the debuggers' internals renamed in turn, also in the environment of `tests`."""
    run_in_everyday_environment(session, "--suite=renames", "-m", "not exhaustive", "tests/renames")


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
    """The tests that depend on the version, on the other Pythons. `-- tests` runs all that need no library."""
    prepare(session, "matrix", debuggers=MATRIX.get(session.python, CURRENT_DEBUGGERS))
    chosen = VERSION_TESTS + MORE_VERSION_TESTS * (session.python not in PARTLY_TESTED)
    usual = ["-k", WHAT_DEPENDS_ON_THE_VERSION, *(f"tests/{path}" for path in chosen)]
    run_tests(session, *([] if session.posargs else usual))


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
    # The ORMs' long comparison with the stock debugger runs under one debugger.
    run_tests(session, "-k", "not pydevd and not (debugpy and test_rows_are_the_stock_debuggers)")


@nox.session(tags=["ci"])
def spyder(session: nox.Session) -> None:
    """Spyder's kernel, which needs an older ipykernel than `heavy` has."""
    prepare(session, "spyder", groups=["spyder"], debuggers=())
    run_tests(session, workers=2)


@nox.session(tags=["ci"])
def notebooks(session: nox.Session) -> None:
    """Jupyter kernels, IPython, ipdb and pudb."""
    prepare(session, "notebooks", groups=["notebooks"], debuggers=())
    run_tests(session, "--dist=loadgroup")


@nox.session(python="3.11", venv_backend="venv")
def benchmarks(session: nox.Session) -> None:
    """The protected debuggers against the stock ones. Run it on an idle machine."""
    session.install(TORCH)
    prepare(session, "benchmarks", groups=["libraries", "notebooks"], debuggers=("debugpy", "pycharm"))
    session.run("python", "-m", "compileall", "-qq", "src")  # Or each copy might compile its modules.
    session.run("python", "benchmarks/run.py", *session.posargs)


@nox.session(python="3.11")
def spyder_benchmark(session: nox.Session) -> None:
    """The same for Spyder's Variable Explorer, whose kernel needs an older ipykernel."""
    prepare(session, "benchmarks", groups=["spyder"], debuggers=())
    session.run("python", "-m", "compileall", "-qq", "src")
    session.run("python", "benchmarks/run.py", "a notebook")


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
    """Windows CPython, run by the Wine that is on PATH. Arguments choose other everyday tests: `-- tests` is all."""
    session.env.update(WINEPREFIX=str(root_of(session) / "prefix"), **QUIET_WINE)
    python = prepare_windows(session, with_libraries=bool(session.posargs))
    usual = ["--suite=matrix", *(f"tests/{path}" for path in WINE_TESTS)]
    runs = [session.posargs] if session.posargs else [usual, ["--suite=wine", "tests/wine"]]
    # A stack overflow ends a process with code 0 under Wine, so only a report proves that pytest reached its end.
    report = root_of(session) / "report.xml"
    for tests in runs:
        report.unlink(missing_ok=True)
        command = in_wine(python, "-m", "pytest", "-n", "2", f"--junit-xml={report}", *tests)
        if session.run(*command, external=True) and not report.exists():  # With --install-only nothing runs.
            session.error("pytest ended before its last test")


@nox.session(tags=["ci"])
def crashes(session: nox.Session) -> None:
    """An extension that crashes, on old and new Pythons, on arm64 under qemu, and on Windows under Wine."""
    prepare(session, "crashes", debuggers=())
    session.env.update(WINEPREFIX=str(root_of(session) / "prefix"), **QUIET_WINE)
    for platform, version in CRASHING_PYTHONS:
        # Two levels down, or it would take the session's pyvenv.cfg for its own.
        prefix = root_of(session) / "targets" / f"{platform}_{version}"
        if not (prefix / "conda-meta").exists():
            create = ("micromamba", "create", "--yes", "--quiet", "--channel", "conda-forge", "--platform", platform)
            session.run_install(*create, "--prefix", prefix, f"python={version}", external=True)
    run_tests(session, workers=2)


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
    if name == "imitation":
        session.run_install(python_of(session), "tests/harness/imitation/build.py", folder)


def prepare_windows(session: nox.Session, with_libraries: bool) -> Path:
    """Build what `tests` builds on Windows, and return its Python. uv cannot start in Wine, so it works outside."""
    # Two levels down, or it would take the session's pyvenv.cfg for its own.
    base, tests = root_of(session) / "windows/python", root_of(session) / "windows/tests"
    if not (base / "python.exe").exists():
        create = ("micromamba", "create", "--yes", "--quiet", "--channel", "conda-forge", "--platform", "win-64")
        session.run_install(*create, "--prefix", base, f"python={WINDOWS_PYTHON}", external=True)
    python = tests / "Scripts/python.exe"
    wheels = ("--python-platform", "windows", "--python-version", WINDOWS_PYTHON)
    libraries = ("--group", "libraries", *OLD_ENOUGH_FOR_WINE) if with_libraries else ()
    environments = {
        tests: ["--group", "test", "distlib", *libraries, *wheels],
        tests / "debuggers/debugpy": [*DEBUGGERS["debugpy"], *wheels],
        tests / "debuggers/pycharm": DEBUGGERS["pycharm"],  # It has no wheel, and runs without its compiled parts.
    }
    for folder, packages in environments.items():
        if not (folder / "Scripts/python.exe").exists():
            session.run_install(*in_wine(base / "python.exe", "-m", "venv", "--without-pip", folder), external=True)
            if folder != tests:
                lend = ("tests/harness/lend_libraries.py", folder / "Scripts/python.exe")
                session.run_install(*in_wine(python, *lend), external=True)
        target = ("--target", str(folder / "Lib/site-packages"))
        install(session, python_of(session), *target, "--editable", ".", *packages)
    if not python.with_name("safeinspect.exe").exists():  # From outside, uv writes a script for Linux.
        make = "from distlib.scripts import ScriptMaker; import sys; ScriptMaker(None, sys.argv[1]).make(sys.argv[2])"
        script = "safeinspect = safeinspect.cli.main:main"
        session.run_install(*in_wine(python, "-c", make, python.parent, script), external=True)
    return python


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


def run_in_everyday_environment(session: nox.Session, *options: str) -> None:
    python = Path(".nox/tests", "Scripts/python.exe" if os.name == "nt" else "bin/python")
    if not python.exists():
        session.error("run the session `tests` first, which builds the environment")
    session.run(python, "-m", "pytest", "-n", str(WORKERS), *options, *session.posargs, external=True)


def in_wine(*command: str | Path) -> list[str | Path]:
    # Windows Python cannot start with a Unix file or terminal as a standard stream, but it can with pipes.
    # Placed at random, Wine's heap can cover a page that Windows reserves, and then a process fails to start.
    return ["bash", "-o", "pipefail", "-c", ': | setarch -R wine "$@" 2>&1 | cat', "wine", *command]


def root_of(session: nox.Session) -> Path:
    return Path(session.virtualenv.location).absolute()


def python_of(session: nox.Session) -> Path:
    return Path(session.bin, "python.exe" if os.name == "nt" else "python").absolute()
