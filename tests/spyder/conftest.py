import contextlib

import pytest

from harness.spyder import started


@pytest.fixture
def spyder(tmp_path, generous_limits):
    """spyder() starts a kernel, which ends with the test. It takes the arguments of `started`, less the folder."""
    with contextlib.ExitStack() as cleanup:
        yield lambda env=None, **settings: cleanup.enter_context(started(tmp_path, env, **settings))
