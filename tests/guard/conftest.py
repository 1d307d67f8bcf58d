from textwrap import dedent

import pytest

PRELUDE = """
import collections, functools, gc, io, itertools, os, sys, threading, time, weakref, zlib
import safeinspect

safeinspect.install(mode="guard", timeout=20, request_timeout=100)

def rows(value, depth=1):
    return {row.name: row for row in safeinspect.describe(value, depth).children}

def texts(value):
    return {name: row.text for name, row in rows(value).items()}

PACKER = zlib.compressobj()

def commit():
    PACKER.compress(b"")  # a method of an older native object
"""


@pytest.fixture
def prelude():
    return PRELUDE


@pytest.fixture
def check(run_python):
    """Run a program with no debugger, in guard mode, after the prelude. It passes by ending in silence."""

    def check(source):
        result = run_python(PRELUDE + dedent(source) + "\nprint('end')")
        assert (result.stderr, result.stdout) == ("", "end\n"), result.stderr

    return check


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
