import shutil
import sys
import zipfile
from functools import partial

import pytest

from harness import run
from harness.clients import Debugger, Program, Setup, marked_breakpoints
from harness.ways_in import PROGRAM, Interpreter, is_protected, launch_options, succeed
from safeinspect import __version__


@pytest.fixture
def env(tmp_path):
    return Interpreter.create(tmp_path / "env")


@pytest.fixture
def protects(write):
    """Whether an interpreter's own debugger, or the one in a folder, shows placeholders."""

    def protects(kind, interpreter, folder=None):
        path = write(PROGRAM)
        with Debugger(kind, folder or interpreter.site_packages).client() as client:
            client.launch(Program(path, [interpreter.python]), Setup(marked_breakpoints(path)))
            client.wait_for_stop()
            protected = is_protected(client)
            assert client.finish() == 0
        return protected

    return protects


def uv_pip(env, command, *arguments):
    succeed(sys.executable, "-m", "uv", "pip", command, "--python", env.python, *arguments)


def pip(env, *arguments):
    succeed(sys.executable, "-m", "pip", "--python", env.python, "--disable-pip-version-check", *arguments)


def remove_start_up_files(env):
    for name in ("safeinspect.pth", "safeinspect.start"):
        (env.site_packages / name).unlink()


def files_in(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file() and path.suffix != ".pyc"}


def test_wheel_contents(built):
    """The wheel holds the start-up files, and no __init__.py that would overwrite a debugger's own."""
    names = set(zipfile.ZipFile(built.wheel).namelist())
    assert {"safeinspect/py.typed", "safeinspect/bootstrap/sitecustomize.py"} <= names
    assert {name for name in names if not name.startswith(("safeinspect/", "safeinspect-"))} == {
        "safeinspect.pth",
        "safeinspect.start",
        "pydevd_plugins/extensions/pydevd_plugin_safeinspect.py",
    }


@pytest.mark.parametrize("form", ["wheel", "sdist", "git", "editable"])
@pytest.mark.usefixtures("generous_limits")
def test_each_form(built, env, protects, tmp_path, form):
    """Each way to install gives a working plugin, doctor and demo outside the checkout."""
    requirement = {
        "wheel": [f"{built.wheel}[demo]"],
        "sdist": [f"{built.sdist}[demo]"],
        "git": [f"safeinspect[demo] @ git+{built.source.as_uri()}"],
        "editable": ["--editable", f"{built.source}[demo]"],
    }[form]
    uv_pip(env, "install", *requirement)
    assert protects("debugpy", env)
    assert __version__ in succeed(env.python, "-m", "safeinspect", "--version", cwd=tmp_path)
    succeed(env.scripts / "safeinspect", "doctor", "--python", env.python, cwd=tmp_path)
    assert "<recursion:" in succeed(env.scripts / "safeinspect", "demo", "recursion", cwd=tmp_path)


@pytest.mark.debuggers("pydevd", "pycharm")
def test_install_and_uninstall(built, env, protects, debugger):
    """The wheel alone protects a debugger whose plugin folder it shares, and uninstalls without a trace."""
    # Installing the debugger afresh would compile it again.
    not_the_debugger = shutil.ignore_patterns("*safeinspect*", "*.pth")
    shutil.copytree(debugger.folder, env.site_packages, ignore=not_the_debugger, dirs_exist_ok=True)
    before = files_in(env.prefix)
    pip(env, "install", "--no-deps", built.wheel)
    assert protects(debugger.kind, env)
    pip(env, "uninstall", "--yes", "safeinspect")
    assert files_in(env.prefix) == before
    assert list(env.prefix.rglob("*safeinspect*")) == []
    assert not protects(debugger.kind, env)


@pytest.mark.python(before=(3, 12))
def test_old_pycharm_with_pkg_resources(built, env, protects, tmp_path):
    """pkg_resources hides plugins from PyCharm 223. The start-up hook is what makes ours load."""
    helpers = tmp_path / "helpers"  # PyCharm keeps its debugger outside the interpreter.
    uv_pip(env, "install", "--target", helpers, "pydevd-pycharm==223.8617.48")
    uv_pip(env, "install", built.wheel, "setuptools<81")
    assert protects("pycharm", env, helpers)
    remove_start_up_files(env)
    assert not protects("pycharm", env, helpers)


def test_beside_omegaconf(built, env, protects):
    """omegaconf-pydevd's __init__.py files hide other folders of plugins, such as an editable install's."""
    uv_pip(env, "install", "debugpy", "omegaconf-pydevd", "--editable", built.source)
    assert protects("debugpy", env)
    remove_start_up_files(env)
    assert not protects("debugpy", env)


@pytest.mark.debuggers("debugpy")
@pytest.mark.parametrize("installer", ["pipx", "uv"])
def test_tool_install_and_setup(built, env, debug, debugger, write, tmp_path, installer):
    """A tool install and `setup vscode` protect a project, which still cannot import the tool's other packages."""
    home = tmp_path / "Zoë's tools"
    folders = {"PIPX_HOME": home, "UV_TOOL_DIR": home, "PIPX_BIN_DIR": home / "bin", "UV_TOOL_BIN_DIR": home / "bin"}
    command = ["pipx", "install"] if installer == "pipx" else ["uv", "tool", "install"]
    succeed(
        sys.executable,
        "-m",
        *command,
        "--python",
        sys.executable,
        built.wheel,
        env={**folders, "PIPX_MAN_DIR": home / "man"},
    )
    (next(home.rglob("safeinspect.pth")).parent / "neighbour.py").touch()
    check = "import importlib.util\nassert importlib.util.find_spec('neighbour') is None\n"
    program = write(check + PROGRAM, "project/app.py")
    shutil.copytree(debugger.folder / "debugpy", env.site_packages / "debugpy")
    doctor = partial(run, home / "bin" / "safeinspect", "doctor", cwd=program.parent, env={"VIRTUAL_ENV": env.prefix})
    assert "This interpreter cannot import safeinspect" in doctor().stdout
    succeed(home / "bin" / "safeinspect", "setup", "vscode", cwd=program.parent)
    assert doctor().returncode == 0
    options = launch_options(program.parent / ".vscode" / "launch.json", "current", program)
    client = debug(program, python=env.python, options=options)
    assert is_protected(client)
    assert client.finish() == 0
