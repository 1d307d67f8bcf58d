import os

import pytest

from harness import run
from harness.ways_in import BOOTSTRAP, copy_source

OURS = "import sys; print([name for name in sorted(sys.modules) if name.startswith(('safeinspect', 'pydevd'))])"
HOOKS = "import sys; print(sum('safeinspect' in repr(finder) for finder in sys.meta_path))"


@pytest.fixture(params=["installed", "bootstrap", "both"])
def way_in(request, bare, tmp_path):
    """A copy of the source that `bare` starts from, and the variables that make it do so."""
    folder = copy_source(tmp_path / "tool" if request.param == "bootstrap" else bare.site_packages)
    return folder, {} if request.param == "installed" else {"PYTHONPATH": folder / "safeinspect" / "bootstrap"}


def test_no_debugger(bare, way_in):
    """A process with no debugger loads two modules of ours and gets one hook, without a word or a warning."""
    result = run(bare.python, "-W", "error", "-c", f"{OURS}; {HOOKS}", env=way_in[1])
    assert (result.stdout, result.stderr) == ("['safeinspect', 'safeinspect._boot']\n1\n", "")


def test_switched_off(bare, way_in):
    """SAFEINSPECT=0 leaves no hook, and install() does not overrule it."""
    code = f"{HOOKS}\nif 'safeinspect' in sys.modules:\n import safeinspect; safeinspect.install(); {HOOKS}"
    result = run(bare.python, "-c", code, env={**way_in[1], "SAFEINSPECT": "0"})
    assert (set(result.stdout.split()), result.stderr) == ({"0"}, "")


def test_broken_install(bare, way_in):
    """A damaged install costs one line on stderr, and the program runs."""
    folder, env = way_in
    (folder / "safeinspect" / "_boot.py").write_text("raise RuntimeError('damaged\\nfile')")
    result = run(bare.python, "-c", "print('ran')", env=env)
    assert result.stdout == "ran\n"
    (line,) = result.stderr.splitlines()
    assert line.startswith("safeinspect: protection is off: RuntimeError")


@pytest.mark.python(since=(3, 15))
def test_start_file_alone(bare):
    """From 3.15 the .start file does the work of the .pth file."""
    (copy_source(bare.site_packages) / "safeinspect.pth").unlink()
    assert run(bare.python, "-c", HOOKS).stdout == "1\n"


def test_bootstrap_leaves_the_path_alone(bare, tmp_path):
    """Neither the bootstrap folder nor the packages beside safeinspect are on the program's path."""
    folder = copy_source(tmp_path / "tool") / "safeinspect" / "bootstrap"
    code = "import sys; print(sys.path)"
    twice = f"{folder}{os.pathsep}{folder}"  # As VS Code passes it.
    assert run(bare.python, "-c", code, env={"PYTHONPATH": twice}).stdout == run(bare.python, "-c", code).stdout


def test_shadowed_sitecustomize_runs(bare, write, tmp_path):
    """The sitecustomize that ours hides runs once and is the one that the program imports, even with ours off."""
    theirs = write("print('theirs')", "theirs/sitecustomize.py")
    path = os.pathsep.join([str(BOOTSTRAP), str(theirs.parent)])
    for switch in ("1", "0"):
        code = "import sitecustomize; print(sitecustomize.__file__)"
        result = run(bare.python, "-c", code, env={"PYTHONPATH": path, "SAFEINSPECT": switch})
        assert (result.stdout, result.stderr) == (f"theirs\n{theirs}\n", "")


@pytest.mark.parametrize("ours_first", [True, False])
def test_another_sitecustomize_that_chains(bare, write, ours_first):
    """An editor's own sitecustomize, which also passes control on, runs once in either order."""
    chaining = """
        import os, sys
        print("theirs")
        here = os.path.dirname(__file__)
        sys.path.remove(here)
        me = sys.modules.pop("sitecustomize")
        try:
            import sitecustomize
        except ImportError:
            sys.modules["sitecustomize"] = me
    """
    folders = [str(BOOTSTRAP), str(write(chaining, "theirs/sitecustomize.py").parent)]
    result = run(bare.python, "-c", HOOKS, env={"PYTHONPATH": os.pathsep.join(folders[:: 1 if ours_first else -1])})
    assert (result.stdout, result.stderr) == ("theirs\n1\n", "")


def test_shadowed_failure_is_not_ours(bare, write):
    """An error in the hidden sitecustomize is reported by Python as usual, and protection stays."""
    theirs = write("raise KeyError('theirs')", "theirs/sitecustomize.py")
    result = run(bare.python, "-c", HOOKS, env={"PYTHONPATH": f"{BOOTSTRAP}{os.pathsep}{theirs.parent}"})
    assert result.stdout == "1\n"
    assert result.stderr.startswith("Error in sitecustomize")
