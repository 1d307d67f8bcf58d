"""Each test starts from a clean environment, must leave no process behind, and must keep its protection."""

import compileall
import contextlib
import ctypes
import os
import sys

import psutil
import pytest

from harness import unprotected
from harness.environments import DEBUGGERS, ROOT
from harness.imitation import build as imitation
from harness.processes import ends
from safeinspect.config import settings

PR_SET_CHILD_SUBREAPER = 36
FOREIGN_VARIABLES = ("SAFEINSPECT", "PYDEVD_", "DEBUGPY_", "PYTHONPATH", "PYTHONBREAKPOINT", "NO_COLOR", "FORCE_COLOR")


def pytest_configure(config):
    if not hasattr(config, "workerinput"):
        # Where Python may not write bytecode by itself, every debug session would compile the package again.
        compileall.compile_dir(ROOT / "src", quiet=2)
        for environment in DEBUGGERS.values():
            environment.refresh_start_up_files()
        if "imitation" in DEBUGGERS:
            imitation.build(DEBUGGERS["imitation"].prefix)
    if sys.platform == "linux":
        # Orphans become our children, so the watchdog finds them without looking at anyone else's processes.
        ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    if os.name == "posix":
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, resource.getrlimit(resource.RLIMIT_CORE)[1]))


@pytest.fixture(autouse=True)
def cache_dir(monkeypatch, tmp_path_factory):
    """This test's SAFEINSPECT_CACHE_DIR, the only one of our variables that is set."""
    for name in list(os.environ):
        if name.startswith(FOREIGN_VARIABLES):
            monkeypatch.delenv(name)
    folder = tmp_path_factory.mktemp("cache")
    monkeypatch.setenv("SAFEINSPECT_CACHE_DIR", str(folder))
    return folder


@pytest.fixture
def generous_limits(cache_dir, monkeypatch):
    """On a busy machine a healthy value can take longer than the default limits."""
    monkeypatch.setenv("SAFEINSPECT_TIMEOUT", "5")
    monkeypatch.setenv("SAFEINSPECT_REQUEST_TIMEOUT", "30")


@pytest.fixture
def forget_settings(cache_dir, monkeypatch):
    """This process reads its settings afresh in this test, and again after each call of forget_settings()."""

    def forget():
        for name, empty in (("_arguments", {}), ("_surroundings", None), ("_current", None)):
            monkeypatch.setattr(settings, name, empty)

    forget()
    return forget


@pytest.fixture(autouse=True)
def no_request_falls_back(request):
    """A test's own assertions would often hold all the same, since healthy values then read as before."""
    yield
    reports = unprotected.take_reports()
    if reports and not request.node.get_closest_marker("falls_back"):
        pytest.fail("\n".join(reports), pytrace=False)


@pytest.fixture(autouse=True)
def orphan_watchdog():
    """Fail a test that leaves a process running. Those of wider-scoped fixtures started earlier and are spared."""
    earlier = set(psutil.Process().children())
    yield
    orphans = []
    while children := set(psutil.Process().children()) - earlier:
        for child in children:
            with contextlib.suppress(psutil.NoSuchProcess):
                if not ends(child.pid):
                    orphans.append(f"{child.pid}: {' '.join(child.cmdline())}")
                    child.kill()
                child.wait(10)
    if orphans:
        pytest.fail("processes were left running:\n" + "\n".join(orphans), pytrace=False)
