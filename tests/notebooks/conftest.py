import itertools

import pytest

from harness.notebook.values import HEALTHY, HOSTILE

_numbers = itertools.count()


@pytest.fixture
def hostile():
    """Its classes have new names each time, or the guard would hold them back for a crash in an earlier test."""
    return HOSTILE.format(n=next(_numbers))


@pytest.fixture
def healthy():
    return HEALTHY
