import pytest

from harness.ways_in import Interpreter, patient  # noqa: F401


@pytest.fixture
def bare(tmp_path):
    """An interpreter in which nothing is installed."""
    return Interpreter.create(tmp_path / "bare")
