"""Wherever a look is stopped, the program goes on as if the member had never run, or had run to its end."""

import sys
from pathlib import Path

import pytest

from guard.worlds import KINDS
from harness import run


def counts_from(program, *arguments):
    result = run(sys.executable, Path(__file__).with_name(program), *arguments, timeout=280)
    assert (result.stderr, result.returncode) == ("", 0), result.stderr
    return [int(word) for word in result.stdout.split() if word.isdigit()]


@pytest.mark.parametrize("objects", ["standard", pytest.param("libraries", marks=pytest.mark.heavy)])
def test_real_objects(objects):
    (stops,) = counts_from("prove_on_corpus.py", objects)
    assert stops > 500


@pytest.mark.parametrize("kind", KINDS)
def test_generated_getters(kind):
    """To commit is always right, so the counts see to it that a guard which commits every look does not pass."""
    undone, stopped, committed = counts_from("prove_on_generated_getters.py", "--kind", kind)
    if kind == "stores":
        assert (undone > 40, stopped > 1000, committed > 5) == (True, True, True)
    else:
        # Beside a running thread a look may have to commit at its first write.
        assert (undone >= 3 or kind == "threads", stopped > 50) == (True, True)
