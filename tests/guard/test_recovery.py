"""Wherever a look is stopped, the program goes on as if the member had never run, or had run to its end."""

import sys
from pathlib import Path

import pytest

from harness import run


def counts_from(program, *arguments):
    result = run(sys.executable, Path(__file__).with_name(program), *arguments, timeout=280)
    assert (result.stderr, result.returncode) == ("", 0), result.stderr
    return list(map(int, result.stdout.split()))


@pytest.mark.parametrize("objects", ["standard", pytest.param("libraries", marks=pytest.mark.heavy)])
def test_real_objects(objects):
    (stops,) = counts_from("prove_on_corpus.py", objects)
    assert stops > 500


def test_generated_getters():
    """They mix stores, generators, native iterators, locks and I/O."""
    undone, stopped, committed = counts_from("prove_on_generated_getters.py", "40")
    assert (undone > 50, stopped > 1000, committed > 5) == (True, True, True)
