"""Interpreters that safeinspect does not know: a later version, another build, and another layout in memory."""

import json
import sys
from textwrap import dedent

import pytest

from harness import run

# Each of these runs as `sitecustomize`. Only the verdicts are taken from the pretence, since the facts must stay true.
PRETENDING = """
import runpy, sys
from unittest import mock
from safeinspect.cpython import versions

with mock.patch.object(sys, {!r}, {!r}):
    pretended = runpy.run_path(versions.__file__)
for name in ("WHY_UNKNOWN", "WHY_UNUSUAL_BUILD", "IS_FREE_THREADED"):
    setattr(versions, name, pretended[name])
"""
NOTING_ADDRESSES = """
sys.addresses_used = []

def note(event, arguments):
    if event in ("ctypes.cdata", "ctypes.PyObj_FromPtr") and arguments != (0,):
        sys.addresses_used.append(sys._getframe(1).f_code.co_name)

sys.addaudithook(note)
"""
LATER_VERSION = PRETENDING.format("version_info", (3, 99, 0, "final", 0)) + NOTING_ADDRESSES
FREE_THREADED = PRETENDING.format("version", "3.14.0 free-threading build (main)")
OFFSETS = {
    "objects._POSITION_WORD": "support.UNDO",
    "objects._FINGER_WORD": "support.UNDO",
    "objects._NUMBER_WORD": "support.UNDO",
    "objects._COLLECTOR_WORD": "support.UNDO",
    "objects._NEXT_WORD": "objects.CACHES",
    "hooks._WORDS_TO_OBJECT": "hooks.HOOKS",
    "copies._BODY_WORD": "copies.COPIES",
    **({"frames._DATA_WORD": "frames.FRAMES"} if sys.version_info >= (3, 11) else {}),
}
IMPORTS = "from safeinspect.cpython import copies, frames, hooks, objects, support\n"
ALL_SHIFTED = IMPORTS + "".join(f"{offset} += 1\n" for offset in OFFSETS)

PROGRAM = """
import functools, sys
sys.setrecursionlimit(1_000_000)

class Layered:
    def __getattr__(self, name):
        try:
            return getattr(self.primary, name)
        except Exception:
            return getattr(self.fallback, name)

class Basket:
    def __init__(self):
        self.items, self.seen = [1, 2], set()

    @functools.cached_property
    def total(self):
        self.seen.add(1)
        return sum(self.items)

    @property
    def parent(self):
        return self.parent

def main():
    basket, layered = Basket(), Layered()
    first = 1  # BREAK
    print(sorted(vars(basket)), getattr(sys, "addresses_used", []))  # BREAK
main()
"""


@pytest.fixture
def starting_with(write):
    """The variables with which each Python process runs this source first."""
    return lambda source: {"PYTHONPATH": write(source, "sitecustomize.py").parent}


def test_this_interpreter_has_every_capability(run_python):
    result = run_python("""
        import json
        from safeinspect.cpython import support
        print(json.dumps([support.warning(wants_copies=False), *filter(None, support.reasons().values())]))
    """)
    assert json.loads(result.stdout) == [None, *["this system has no fork"] * (sys.platform == "win32")]


@pytest.mark.parametrize("shift", [-1, 1])
def test_each_offset_is_checked_before_it_is_used(run_python, shift):
    checks = [
        f"{offset} += {shift}; print({capability}._test()); {offset} -= {shift}\n"
        for offset, capability in OFFSETS.items()
    ]
    # UNDO only gathers others, whose verdicts would be remembered.
    source = "".join(checks).replace("support.UNDO._test()", "objects.CONTAINERS._test() or objects.COLLECTOR._test()")
    result = run_python(IMPORTS + source)
    reasons = result.stdout.splitlines()
    assert (result.returncode, len(reasons), "None" in reasons) == (0, len(OFFSETS), False), (reasons, result.stderr)


@pytest.mark.parametrize("mode", ["static", "guard", pytest.param("snapshot", marks=pytest.mark.linux)])
@pytest.mark.parametrize(
    ("start", "reason"),
    [(LATER_VERSION, "does not know Python 3.99"), (ALL_SHIFTED, "is not laid out as expected")],
    ids=["later version", "shifted layout"],
)
def test_the_debugger_survives_and_says_so_once(debug, starting_with, generous_limits, mode, start, reason):
    """Recursion is still stopped, and a getter's writes stay, as they do in the debugger alone."""
    client = debug(PROGRAM, env={"SAFEINSPECT_MODE": mode, **starting_with(start)})
    for stop in range(2):
        assert "[1, 2]" in client.find("basket", "items").text
        if mode != "static":
            assert client.find("basket", "total").text.endswith("3")
            assert "<recursion: Basket.parent calls itself" in client.find("basket", "parent").text
            assert "<recursion: Layered.__getattr__ calls itself" in client.evaluate("layered.colour", "hover").text
        if not stop:
            client.resume_to_stop()
    assert client.finish() == 0
    assert f"{['items', 'seen', *['total'] * (mode != 'static')]} []" in client.stdout
    (line,) = [line for line in client.output.splitlines() if line.startswith("safeinspect:")]
    assert reason in line and "can change the program" in line


@pytest.mark.python(before=(3, 12))
def test_a_profiler_that_could_not_be_put_back_is_left_alone(run_python, starting_with):
    result = run_python(
        """
        import cProfile, safeinspect
        def later(): pass
        with cProfile.Profile() as profile:
            print(safeinspect.safe_dir(1) == dir(1))
            later()
        print(later.__code__ in [entry.code for entry in profile.getstats()])
        """,
        env=starting_with(LATER_VERSION),
    )
    assert result.stdout.split() == ["True", "True"], result.stderr


@pytest.mark.debuggers("debugpy")
def test_doctor_does_not_call_a_build_without_undo_protected(debugger, starting_with, tmp_path):
    doctor = (sys.executable, "-m", "safeinspect", "doctor", "--python", debugger.python, "--debugger", debugger.folder)
    result = run(*doctor, env=starting_with(FREE_THREADED), cwd=tmp_path)
    assert result.returncode == 1
    assert "refuse or undo what a look does in guard mode, because this is a free-threaded" in result.stdout
    assert "can          give one thread a recursion limit of its own" in result.stdout
    assert result.stdout.splitlines()[-1].startswith("Only partly protected")


@pytest.mark.python(since=(3, 14))
def test_the_jit_has_room_to_compile_at_the_bottom_of_a_recursion(run_python, mode, generous_limits):
    """Each program is new, since a loop is compiled only once. The second has a stack that cannot spare as much."""
    for stack in (8 << 20, 256 << 10):
        source = f"""
            import sys, threading, safeinspect
            sys.setrecursionlimit(1_000_000)

            class Node:
                def __repr__(self):
                    return "Node(%r)" % (self,)
                healthy = property(lambda self: repr([[["deep"]]]).strip("[]"))

            def look():
                shown = safeinspect.describe(Node())
                print(sys._jit.is_enabled(), shown.text, shown.children[0].text)

            threading.stack_size({stack})
            threading.Thread(target=look).start()
        """
        result = run_python(dedent(source), env={"PYTHON_JIT": "1"})
        assert result.stdout.startswith("True <recursion: Node.__repr__ calls itself"), result
        assert result.stdout.endswith("\"'deep'\"\n") and result.returncode == 0
