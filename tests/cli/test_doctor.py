"""`safeinspect doctor`, against real debuggers and interpreters."""

import json
import os
import shutil
import sys

import pytest

from harness import ROOT, run
from harness.altering import altered_copy
from harness.ways_in import Interpreter
from safeinspect.cli.doctor import discovery, launches
from safeinspect.cli.doctor.findings import Check
from safeinspect.cli.interpreter import UnusableError, choose
from safeinspect.cli.main import main

DEFAULT_MODE = "snapshot" if sys.platform == "linux" else "guard"
NO_ENVIRONMENT = dict.fromkeys(("VIRTUAL_ENV", "CONDA_PREFIX", "CONDA_DEFAULT_ENV"))


@pytest.fixture
def doctor(tmp_path):
    """Run doctor in the test's folder, which is also its home."""

    def doctor(*arguments, **env):
        env = {"HOME": tmp_path, "USERPROFILE": tmp_path, "VSCODE_EXTENSIONS": None, **NO_ENVIRONMENT, **env}
        return run(sys.executable, "-m", "safeinspect", "doctor", *arguments, env=env, cwd=tmp_path)

    return doctor


@pytest.fixture
def check(doctor, debugger):
    """The JSON findings for the current debugger alone."""

    def check(python=debugger.python, folder=debugger.folder, **env):
        result = doctor("--json", "--python", python, "--debugger", folder, **env)
        (found,) = json.loads(result.stdout)["debuggers"]
        assert result.returncode == (0 if found["protected"] else 1)
        return found

    return check


@pytest.fixture(scope="module")
def bare_python(tmp_path_factory):
    """An interpreter in which nothing is installed."""
    folder = tmp_path_factory.mktemp("bare") / "R&D venv"
    run(sys.executable, "-m", "venv", "--without-pip", folder).check_returncode()
    return folder / ("Scripts/python.exe" if os.name == "nt" else "bin/python")


def only_problem(found):
    (problem,) = found["problems"]
    return f"{problem['what']} {problem['fix']}"


@pytest.mark.falls_back
@pytest.mark.parametrize("internal", ["_TYPE_RESOLVE_HANDLER", "get_description"], ids=["every look", "one request"])
def test_a_debugger_that_answers_by_itself(check, debugger, internal, tmp_path):
    """Even if the hostile member reads as a placeholder, doctor fails and names the fault."""
    found = check(folder=altered_copy(debugger, tmp_path / "altered", rf"\b{internal}\b", "renamed"))
    assert not found["protected"]
    assert internal in only_problem(found)


def test_installed_debugger(doctor, debugger):
    """The installed debugger is found, and a real look proves it protected."""
    report = json.loads(doctor("--json", "--python", debugger.python).stdout)
    found = report["debuggers"][0]
    assert (found["kind"], found["folder"]) == (debugger.kind, str(debugger.folder))
    assert (found["protected"], found["mode"], found["problems"]) == (True, DEFAULT_MODE, [])
    assert found["proof"].startswith("<recursion: Hostile.endless")
    assert found["settings"]["timeout"]["source"] == "default"
    if sys.platform == "linux":
        held = dict.fromkeys(("healthy_value", "crash", "write_from_python", "write_from_c"), True)
        assert report["snapshot"] == {"held": held, "messages": [], "safe": True, "advice": None}


@pytest.mark.linux
@pytest.mark.debuggers("debugpy")
@pytest.mark.parametrize(
    ("system", "expected"),
    [
        (
            "snapshot.IS_LINUX = False",
            ["held         a crash is survived", "did NOT hold a write from C", "no seccomp filter", '" is safe to'],
        ),
        (
            "sys.modules['safeinspect.snapshot.supervisor'] = None",
            ["did NOT hold a crash is survived", "no snapshot, because", '" is not safe to'],
        ),
    ],
    ids=["fork-only", "no-copies"],
)
def test_the_advice_on_a_mac(debugger, write, tmp_path, system, expected):
    """The trial is real, on a system that has only a fork or not even that. Only doctor is told that it is a Mac."""
    write(f"import sys\nfrom safeinspect import snapshot\n{system}", "site/sitecustomize.py")
    on_a_mac = (
        "import sys, types\nfrom safeinspect.cli.doctor import snapshot_trial\nfrom safeinspect.cli.main import main\n"
        "snapshot_trial.sys = types.SimpleNamespace(platform='darwin')\nsys.exit(main())"
    )
    arguments = ("doctor", "--python", debugger.python, "--debugger", debugger.folder)
    env = {"PYTHONPATH": tmp_path / "site", "SAFEINSPECT_MODE": "guard"}
    result = run(sys.executable, "-c", on_a_mac, *arguments, env=env, cwd=tmp_path)
    assert result.returncode == 0
    assert [part for part in expected if part not in result.stdout] == []


@pytest.mark.debuggers("debugpy")
def test_settings_and_their_sources(doctor, debugger, write):
    """The text names the mode, why it was chosen, each setting's source, and the setting that was ignored."""
    file = write("[tool.safeinspect]\ntimeout = 1.5\ntimeuot = 2", "pyproject.toml")
    result = doctor("--python", debugger.python, "--debugger", debugger.folder, SAFEINSPECT_MODE="static")
    assert result.returncode == 0
    assert "static (set by SAFEINSPECT_MODE)" in result.stdout
    assert f"timeout = 1.5 (from {file})" in result.stdout
    assert "unknown setting 'timeuot'" in result.stdout
    assert result.stdout.endswith("Protected.\n")


@pytest.mark.linux
@pytest.mark.debuggers("debugpy")
def test_fallback_is_reported(check):
    """The mode is the one that the look really had."""
    found = check(SAFEINSPECT_MAX_PROCESS_MB="1")
    assert (found["protected"], found["mode"]) == (True, "guard")
    assert "max_process_mb" in found["mode_reason"]


def test_switched_off(check):
    """SAFEINSPECT=0 is named as the cause."""
    assert "Remove SAFEINSPECT from the environment" in only_problem(check(SAFEINSPECT="0"))


@pytest.mark.debuggers("debugpy")
def test_interpreter_is_probed_as_it_is(check, bare_python):
    """Doctor does not lend its own package to an interpreter that lacks it."""
    found = check(bare_python)
    assert not found["protected"]
    assert "cannot import safeinspect" in only_problem(found)
    assert "safeinspect setup sitecustomize --python" in only_problem(found)


@pytest.mark.debuggers("debugpy")
def test_uninstalled_at_start_up(check, write):
    """A plugin that is loaded but switched off does not pass."""
    hook = write("import safeinspect\nsafeinspect.uninstall()", "site/sitecustomize.py")
    assert "safeinspect.uninstall()" in only_problem(check(PYTHONPATH=hook.parent))


@pytest.mark.debuggers("debugpy")
def test_plugin_that_cannot_start(check, write):
    """The plugin's own reason for giving up is passed on."""
    hook = write("import safeinspect.hosts\nsafeinspect.hosts.__path__.clear()", "site/sitecustomize.py")
    assert "could not start: ModuleNotFoundError" in only_problem(check(PYTHONPATH=hook.parent))


@pytest.mark.debuggers("debugpy")
def test_importable_but_not_loaded(check, bare_python, tmp_path):
    """Having the package on the path is told apart from having it installed."""
    shutil.copytree(ROOT / "src/safeinspect", tmp_path / "site/safeinspect")
    assert "nothing loads it at start-up" in only_problem(check(bare_python, PYTHONPATH=tmp_path / "site"))


@pytest.mark.debuggers("debugpy")
@pytest.mark.parametrize("script", ["pydevd.py", "debugpy/adapter/__main__.py"])
def test_broken_debugger(check, write, tmp_path, script):
    """A damaged debugger is not blamed on safeinspect, and its error is shown."""
    write("import half_of_the_debugger", f"damaged/{script}")
    problem = only_problem(check(folder=tmp_path / "damaged"))
    assert "even without safeinspect" in problem
    assert "half_of_the_debugger" in problem


@pytest.mark.posix
@pytest.mark.debuggers("debugpy", "pycharm")
def test_bundled_debugger_before_and_after_setup(doctor, debugger, bare_python, tmp_path):
    """An editor's newest copy is found, and the fix that doctor gives for it works."""
    editor = "vscode" if debugger.kind == "debugpy" else "pycharm"
    place = {
        "vscode": ".vscode/extensions/ms-python.debugpy-2026.{}.0-linux-x64/bundled/libs",
        "pycharm": "pycharm-2026.{}/plugins/python-ce/helpers/pydev",
    }[editor]
    for version in (9, 10):
        (tmp_path / place.format(version)).parent.mkdir(parents=True)
        (tmp_path / place.format(version)).symlink_to(debugger.folder)

    def bundled():
        report = json.loads(doctor("--json", "--python", bare_python).stdout)
        (found,) = (found for found in report["debuggers"] if found["folder"].startswith(str(tmp_path)))
        return found

    before = bundled()
    assert (before["folder"], before["protected"]) == (str(tmp_path / place.format(10)), False)
    assert only_problem(before).endswith(f"safeinspect setup {editor}")
    run(sys.executable, "-m", "safeinspect", "setup", editor, tmp_path).check_returncode()
    after = bundled()
    assert (after["protected"], after["problems"]) == (True, [])
    assert after["configuration"]


@pytest.mark.posix
@pytest.mark.debuggers("debugpy")
@pytest.mark.parametrize(
    ("launch_json", "expected"),
    [
        ('{\n"configurations": [}', "launch.json cannot be read: line 2"),
        (
            '{"configurations": [{"name": "a", "type": "debugpy", "request": "launch", "env": {"SAFEINSPECT": "0"}}]}',
            'Remove SAFEINSPECT from "a" in .vscode/launch.json',
        ),
    ],
    ids=["broken", "switched-off"],
)
def test_faults_in_launch_json(doctor, debugger, bare_python, write, tmp_path, launch_json, expected):
    """A fault in the editor's configuration is located."""
    write(launch_json, ".vscode/launch.json")
    libs = tmp_path / "extensions/ms-python.debugpy-2026.1.0/bundled/libs"
    libs.parent.mkdir(parents=True)
    libs.symlink_to(debugger.folder)
    assert expected in doctor("--python", bare_python, VSCODE_EXTENSIONS=tmp_path / "extensions").stdout


def bundle(debugger, folder):
    folder.parent.mkdir(parents=True)
    folder.symlink_to(debugger.folder)


@pytest.mark.posix
@pytest.mark.debuggers("debugpy")
def test_a_project_with_its_own_debugpy(doctor, debugger, write, tmp_path):
    """The verdict is about the project's .venv, and follows its launch entries rather than the debugpy in there."""
    venv = Interpreter.create(tmp_path / ".venv")
    (venv.site_packages / "debugpy").symlink_to(debugger.folder / "debugpy")
    before = doctor()
    assert before.returncode == 1
    assert f"at {venv.python}\n  chosen as    the project's .venv\n" in before.stdout

    bundle(debugger, tmp_path / ".vscode/extensions/ms-python.debugpy-2026.1.0/bundled/libs")
    run(sys.executable, "-m", "safeinspect", "setup", "vscode", tmp_path).check_returncode()
    after = doctor()
    assert after.returncode == 0
    assert "installed: NOT protected\n  not counted" in after.stdout

    launch = tmp_path / ".vscode/launch.json"
    later = '"configurations": [{"name": "later", "type": "debugpy", "request": "launch"},'
    launch.write_text(launch.read_text().replace('"configurations": [', later))
    report = json.loads(doctor("--json").stdout)
    assert not report["protected"]
    assert [each["configuration"] for each in report["debuggers"] if each["counts"] and not each["protected"]] == [
        '"later" in .vscode/launch.json'
    ]


@pytest.mark.posix
@pytest.mark.debuggers("debugpy")
def test_pycharms_debugpy(doctor, debugger, bare_python, write, tmp_path):
    """It is found, and is tried with PyCharm's private run configurations and the interpreter that each names."""
    helpers = tmp_path / "pycharm-2026.3/plugins/python-ce/helpers"
    bundle(debugger, helpers)
    own_python = f'<option name="SDK_HOME" value="{debugger.python}" /><option name="IS_MODULE_SDK" value="false" />'
    entry = '<configuration name="{}" type="PythonConfigurationType"><envs />{}</configuration>'
    write(f"<project>{entry.format('a', '')}{entry.format('b', own_python)}</project>", ".idea/workspace.xml")
    report = json.loads(doctor("--json", VIRTUAL_ENV=bare_python.parents[1]).stdout)
    a, b = (each for each in report["debuggers"] if each["folder"] == str(helpers))
    assert (a["kind"], a["editor"], a["python"], a["protected"]) == ("debugpy", "pycharm", str(bare_python), False)
    assert 'tick "Store as project file"' in only_problem(a)
    assert (b["python"], b["protected"]) == (debugger.python, True)


VSCODE_ENTRY = '{{"configurations": [{{"name": "a", "type": "debugpy", "request": "{}"}}]}}'
DEBUG_SERVER = '<component><configuration name="a" type="PyRemoteDebugConfigurationType" /></component>'
INSTALLED, WHEEL, VSCODE, PYCHARM = ("debugpy", None), ("pycharm", None), ("debugpy", "vscode"), ("pycharm", "pycharm")


@pytest.mark.parametrize(
    ("files", "found", "counted"),
    [
        ({}, [INSTALLED, VSCODE, PYCHARM], [INSTALLED, VSCODE, PYCHARM]),
        ({".vscode/launch.json": VSCODE_ENTRY.format("launch")}, [INSTALLED, VSCODE, PYCHARM], [VSCODE]),
        ({".vscode/launch.json": VSCODE_ENTRY.format("launch")}, [INSTALLED, WHEEL], [VSCODE]),
        ({".vscode/launch.json": VSCODE_ENTRY.format("attach")}, [INSTALLED, VSCODE], [INSTALLED]),
        ({".idea/misc.xml": ""}, [INSTALLED, WHEEL, VSCODE, PYCHARM], [PYCHARM]),
        ({".idea/workspace.xml": DEBUG_SERVER}, [INSTALLED, WHEEL, PYCHARM], [WHEEL, PYCHARM]),
        ({".idea/misc.xml": ""}, [INSTALLED], [INSTALLED]),
    ],
    ids=["no-editor", "vscode", "stand-in", "attach", "pycharm", "debug-server", "editor-not-found"],
)
def test_which_debuggers_count(write, tmp_path, files, found, counted):
    for name, text in files.items():
        write(text, name)
    planned = launches.plan([Check("", kind, "", editor) for kind, editor in found], tmp_path)
    assert [(check.kind, check.editor) for check, _ in planned if check.counts] == counted


@pytest.mark.posix
@pytest.mark.parametrize(
    ("variables", "has_venv", "expected"),
    [
        ({"VIRTUAL_ENV": "active", "CONDA_PREFIX": "conda"}, True, "active/bin/python"),
        ({"CONDA_PREFIX": "conda", "CONDA_DEFAULT_ENV": "work"}, True, "conda/bin/python"),
        ({"CONDA_PREFIX": "conda", "CONDA_DEFAULT_ENV": "base"}, True, ".venv/bin/python"),
        ({"CONDA_PREFIX": "conda", "CONDA_DEFAULT_ENV": "base"}, False, "conda/bin/python"),
        ({"VIRTUAL_ENV": "deleted"}, True, "There is no Python in deleted"),
        ({}, False, "safeinspect has an environment of its own"),
    ],
)
def test_which_interpreter_under_pipx(write, tmp_path, monkeypatch, variables, has_venv, expected):
    """Doctor's own is never taken for the project's."""
    venv = [".venv/bin/python", ".venv/pyvenv.cfg"] * has_venv
    for name in ["active/bin/python", "conda/bin/python", "pipx/pipx_metadata.json", *venv]:
        write("", name)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "prefix", str(tmp_path / "pipx"))
    for name in NO_ENVIRONMENT:
        monkeypatch.setenv(name, variables.get(name, ""))
    try:
        outcome = choose(tmp_path)[0]
    except UnusableError as error:
        outcome = str(error)
    assert expected in outcome


def test_no_debugger(bare_python, tmp_path, monkeypatch, capsys):
    """With nothing to check, doctor fails and says how to get a debugger. This machine's editors are not searched."""
    monkeypatch.setattr(discovery, "_VSCODE_EXTENSION_FOLDERS", {})
    monkeypatch.setattr(discovery, "_PYCHARM_HOMES", ())
    monkeypatch.setattr(discovery, "_PYCHARM_UPLOAD", (str(tmp_path), "helpers"))
    monkeypatch.chdir(tmp_path)
    assert main(["doctor", "--json", "--python", str(bare_python)]) == 1
    report = json.loads(capsys.readouterr().out)
    assert report["debuggers"] == []
    quote = '"' if os.name == "nt" else "'"
    assert only_problem(report).endswith(f"or run: {quote}{bare_python}{quote} -m pip install debugpy")


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        (["--python", "no-such-python"], "no-such-python is not a program"),
        (["--python", "."], ". is not a program"),
        pytest.param(["--python", "false"], "is not a working Python (exit code 1)", marks=pytest.mark.posix),
        (["--debugger", "nowhere"], "There is no debugger in"),
    ],
)
def test_bad_input(doctor, arguments, expected):
    """Bad input is named and has a fix, in JSON too."""
    result = doctor("--json", *arguments)
    assert result.returncode == 1
    assert expected in only_problem(json.loads(result.stdout))
