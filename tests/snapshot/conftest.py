import json
import textwrap

import pytest

REPORT = """
import json, safeinspect
described = safeinspect.describe(subject)
texts = {"repr": described.text, **{child.name: child.text for child in described.children}}
print(json.dumps({**texts, "after": after() if "after" in globals() else None}))
"""


@pytest.fixture(autouse=True)
def _limits(generous_limits):
    """A test that is about time sets its own."""


@pytest.fixture
def members(run_python):
    """members(source) describes the program's `subject`, runs its `after()`, and gives each member's text."""

    def members(source, env=None):
        result = run_python(textwrap.dedent(source) + REPORT, env=env)
        assert result.returncode == 0, result.stderr
        *printed, last = result.stdout.splitlines()
        return {**json.loads(last), "stdout": printed, "stderr": result.stderr}

    return members
