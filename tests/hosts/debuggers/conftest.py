import pytest


@pytest.fixture(autouse=True)
def _limits(generous_limits):
    """A test that is about time sets its own."""
