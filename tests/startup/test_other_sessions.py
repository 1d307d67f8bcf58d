import pytest

from harness.clients import Program, Setup, marked_breakpoints
from harness.ways_in import BOOTSTRAP, NODE, PROGRAM, is_protected

PARENT = """
    import pathlib, subprocess, sys
    subprocess.run([sys.executable, str(pathlib.Path(__file__).with_name("child.py"))], check=True)
"""
FORKING_PARENT = f"""\
import os
{NODE}
pid = os.fork()  # BREAK
if pid == 0:
    os._exit(0)  # BREAK
print("child ended with", os.waitpid(pid, 0)[1])
"""


def join_child(parent, debugger, new_client, path):
    setup = Setup(marked_breakpoints(path))
    if debugger.kind == "debugpy":
        announcement = parent.wait_for_event("debugpyAttach")
        child = new_client()
        child.attach(announcement["connect"]["port"], setup, announcement)
    else:
        child = parent.accept_subprocess(setup)
    child.wait_for_stop()
    return child


def following_children(debugger):
    return {"subProcess": True} if debugger.kind == "debugpy" else ["--multiprocess"]


@pytest.mark.debuggers("debugpy")
def test_a_followed_subprocess_prints_only_its_own_output(debug, debugger, new_client, write):
    """debugpy warns there of any module that it takes for part of another pydevd."""
    child_path = write("print('child')  # BREAK", "child.py")
    parent = debug(
        """
        import subprocess, sys
        print(subprocess.run([sys.executable, "child.py"], stderr=subprocess.PIPE, text=True).stderr)
        """,
        env={"PYDEVD_DISABLE_FILE_VALIDATION": 1},
        options=following_children(debugger),
        wait=False,
    )
    join_child(parent, debugger, new_client, child_path).resume()
    assert parent.finish() == 0
    assert parent.stdout.split() == ["child"]


@pytest.mark.debuggers("debugpy")
def test_listen(new_client, debugger, write):
    """A program that calls debugpy.listen() is protected when the editor attaches."""
    path = write(f"import debugpy\nprint('port', debugpy.listen(0)[1], 'open')\ndebugpy.wait_for_client()\n{PROGRAM}")
    client = new_client()
    client.spawn(Program(path, [debugger.python]))
    client.attach(int(client.wait_for_output(r"port (\d+) open")[1]), Setup(marked_breakpoints(path)))
    client.wait_for_stop()
    assert is_protected(client)
    assert client.finish() == 0


@pytest.mark.debuggers("pycharm", "pydevd")
def test_settrace(new_client, debugger, write):
    """A program that connects to the editor through settrace() is protected."""
    client = new_client()
    module = "pydevd_pycharm" if debugger.kind == "pycharm" else "pydevd"
    path = write(f"{NODE}import {module}\n{module}.settrace('127.0.0.1', port={client.port})\nprint('done')\n")
    client.spawn(Program(path, [debugger.python]))
    client.accept(Setup())
    client.wait_for_stop()
    assert is_protected(client)
    assert client.finish() == 0


def test_subprocess(debug, debugger, new_client, bare, write):
    """A subprocess that the debugger follows inherits the protection of a launch config."""
    path = write(PROGRAM, "child.py")
    env = {"PYTHONPATH": BOOTSTRAP}
    parent = debug(PARENT, python=bare.python, env=env, options=following_children(debugger), wait=False)
    child = join_child(parent, debugger, new_client, path)
    assert is_protected(child)
    child.resume()
    assert parent.finish() == 0


@pytest.mark.posix
def test_forked_child(debug, debugger, new_client, write):
    """A child that the program forks after a protected pause is protected too."""
    path = write(FORKING_PARENT)
    parent = debug(path, options=following_children(debugger))
    assert is_protected(parent)
    parent.resume()
    child = join_child(parent, debugger, new_client, path)
    assert is_protected(child)
    child.resume()
    assert parent.finish() == 0
    assert "child ended with 0" in parent.stdout


def test_a_module_can_be_imported_from_a_folder_that_an_argument_names_and_the_program_makes(debug, tmp_path):
    source = """
        import os, sys
        os.mkdir(folder := os.path.dirname(sys.argv[1]))
        open(sys.argv[1], "w").close()
        sys.path.insert(0, folder)
        import model
        print("imported")  # BREAK
    """
    assert debug(source, arguments=[str(tmp_path / "out" / "model.py")]).finish() == 0


@pytest.mark.debuggers("debugpy")
def test_a_mock_stays_in_place_while_the_debugger_is_imported(debugger, run_python):
    """The program's other threads are running then. An audit hook sees each of our modules being loaded."""
    source = """
        import sys, time
        time.process_time = mock = lambda: 0.0
        seen = set()
        sys.addaudithook(lambda event, _: event == "exec" and seen.add(time.process_time is mock))
        import debugpy.server.api
        print(seen, "safeinspect.hosts.pydevd.dap" in sys.modules)
    """
    assert run_python(source, python=debugger.python).stdout.strip() == "{True} True"
