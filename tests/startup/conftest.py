import pytest

from harness.ways_in import Interpreter


@pytest.fixture
def bare(tmp_path):
    """An interpreter in which nothing is installed."""
    return Interpreter.create(tmp_path / "bare")
