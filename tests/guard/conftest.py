import pytest


@pytest.fixture
def guarded(debug):
    """As `debug`, in guard mode, with time limits that a busy machine meets."""

    def guarded(source, timeout=20, **keywords):
        limits = {"SAFEINSPECT_TIMEOUT": timeout, "SAFEINSPECT_REQUEST_TIMEOUT": 60}
        # debugpy resumes the other threads when a request is slow.
        return debug(
            source, env={"SAFEINSPECT_MODE": "guard", "PYDEVD_UNBLOCK_THREADS_TIMEOUT": -1, **limits}, **keywords
        )

    return guarded
