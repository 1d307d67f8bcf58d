import pytest

from harness.ways_in import BOOTSTRAP, NODE, PROGRAM, copy_source, is_protected


def test_bootstrap_folder(debug, bare):
    """The folder on PYTHONPATH protects an interpreter that holds neither us nor the debugger."""
    client = debug(PROGRAM, python=bare.python, env={"PYTHONPATH": BOOTSTRAP})
    assert is_protected(client)
    assert client.finish() == 0
    assert "safeinspect" not in client.stderr


def test_switched_off(debug):
    """With SAFEINSPECT=0 the debugger is the stock one, whatever the program asks for."""
    client = debug(
        "import safeinspect; safeinspect.install(); print('installed', safeinspect.is_installed())\n" + PROGRAM,
        protected=False,
    )
    assert not is_protected(client)
    assert client.finish() == 0
    assert "installed False" in client.stdout


def test_install_before_the_debugger(debug, bare, write, tmp_path):
    """install() in sitecustomize, called twice, protects a debugger that is imported later."""
    source = copy_source(tmp_path / "source")
    sitecustomize = f"""
        import sys
        sys.path.append({str(source)!r})
        import safeinspect
        sys.path.pop()
        assert not safeinspect.is_installed()
        safeinspect.install()
        safeinspect.install()
        assert safeinspect.is_installed()
    """
    env = {"PYTHONPATH": write(sitecustomize, "site/sitecustomize.py").parent}
    client = debug(PROGRAM, python=bare.python, env=env)
    assert is_protected(client)
    assert client.finish() == 0
    assert "sitecustomize" not in client.stderr


def test_install_after_the_debugger(debug, bare, tmp_path):
    """install() protects a debugger that has already shown values; one uninstall() undoes two, and back again."""
    source = copy_source(tmp_path / "source")
    program = f"""\
{NODE}
import sys
sys.path.append({str(source)!r})
import safeinspect
states = [safeinspect.is_installed()]
safeinspect.install()  # BREAK
safeinspect.install()
states.append(safeinspect.is_installed())
safeinspect.uninstall()  # BREAK
states.append(safeinspect.is_installed())
safeinspect.install()  # BREAK
print(states)  # BREAK
"""
    client = debug(program, python=bare.python)
    seen = [is_protected(client)]
    for _ in range(3):
        client.resume_to_stop()
        seen.append(is_protected(client))
    assert seen == [False, True, False, True]
    assert client.finish() == 0
    assert "[False, True, False]" in client.stdout


def test_our_failure_spares_the_debugger(debug, bare):
    """With a damaged install the stock debugger works, and says once why protection is off."""
    (copy_source(bare.site_packages) / "safeinspect/base/placeholder.py").write_text("raise RuntimeError('damaged')")
    client = debug(PROGRAM, python=bare.python)
    assert not is_protected(client)
    assert client.finish() == 0
    lines = [line for line in client.stderr.splitlines() if "safeinspect" in line]
    assert len(lines) == 1, client.stderr
    assert lines[0].startswith("safeinspect: protection is off: RuntimeError")


@pytest.mark.debuggers("pydevd")
def test_damaged_hook_spares_the_debugger(debug, bare):
    """The plugin does not stop the debugger even when the start-up hook itself cannot be imported."""
    (copy_source(bare.site_packages) / "safeinspect/_boot.py").write_text("raise RuntimeError('damaged')")
    client = debug(PROGRAM, python=bare.python)
    assert not is_protected(client)
    assert client.finish() == 0
    assert "safeinspect: protection is off: " in client.stderr
