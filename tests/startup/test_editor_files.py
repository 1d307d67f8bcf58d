import contextlib
import json
import sysconfig
import time
from xml.etree import ElementTree

import pytest

from harness import ROOT
from harness.clients import Program, Setup, marked_breakpoints
from harness.ways_in import BOOTSTRAP, NODE, PROGRAM, is_protected, launch_options, project_beside_clone

IDE_CONFIGS = ROOT / "ide_configs"
LAUNCH_JSON = IDE_CONFIGS / "vscode" / "launch.json"


@pytest.fixture
def project(tmp_path):
    return project_beside_clone(tmp_path)


def announced_port(endpoints):
    """debugpy's adapter writes this file once it listens. pytest's time limit ends a wait in vain."""
    while True:
        with contextlib.suppress(OSError, ValueError):
            return json.loads(endpoints.read_text())["client"]["port"]
        time.sleep(0.02)


@pytest.mark.debuggers("debugpy")
def test_vscode_launch(debug, bare, write, project):
    """The entry for the current file protects an interpreter in which nothing is installed."""
    program = write(PROGRAM, project / "app.py")
    assert is_protected(debug(program, python=bare.python, options=launch_options(LAUNCH_JSON, "current", program)))


@pytest.mark.debuggers("debugpy")
def test_vscode_pytest(debug, bare, write, project):
    """So does the entry for tests."""
    (bare.site_packages / "pytest.pth").write_text(sysconfig.get_path("purelib"))
    program = write(NODE + "def test_node(node=node):\n    assert node  # BREAK\n", project / "test_app.py")
    options = launch_options(LAUNCH_JSON, "pytest", program)
    options["env"]["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"
    client = debug(program, python=bare.python, options=options)
    assert is_protected(client)
    assert client.finish() == 0


@pytest.mark.debuggers("debugpy")
def test_vscode_attach(new_client, debugger, bare, write, project):
    """The attach entry joins a program that was started as the README says, on a port that is free."""
    program = write(PROGRAM, project / "app.py")
    listen = [bare.python, str(debugger.folder / "debugpy"), "--listen", "127.0.0.1:0", "--wait-for-client"]
    endpoints = project / "endpoints.json"
    client = new_client()
    client.spawn(
        Program(program, listen, env={"PYTHONPATH": str(BOOTSTRAP), "DEBUGPY_ADAPTER_ENDPOINTS": str(endpoints)})
    )
    port = announced_port(endpoints)
    options = launch_options(LAUNCH_JSON, "attach", program)
    options["connect"]["port"] = port
    client.attach(port, Setup(marked_breakpoints(program)), options)
    client.wait_for_stop()
    assert is_protected(client)
    assert client.finish() == 0


@pytest.mark.debuggers("pycharm")
def test_pycharm_template(debug, bare, write, project):
    """The template's variables protect PyCharm's backend."""
    template = ElementTree.parse(IDE_CONFIGS / "pycharm" / "safeinspect.run.xml.sample").find("configuration")
    env = {env.get("name"): env.get("value").replace("$PROJECT_DIR$", str(project)) for env in template.iter("env")}
    assert is_protected(debug(write(PROGRAM, project / "app.py"), python=bare.python, env=env))


@pytest.mark.debuggers("pydevd")
def test_sitecustomize_file(debug, bare, write):
    """The ready sitecustomize.py protects once its path is filled in."""
    text = (IDE_CONFIGS / "sitecustomize" / "sitecustomize.py").read_text()
    path = write(text.replace("/path/to/safeinspect", ROOT.as_posix()), "site/sitecustomize.py")
    assert is_protected(debug(PROGRAM, python=bare.python, env={"PYTHONPATH": path.parent}))
