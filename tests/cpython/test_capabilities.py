"""How a capability is checked."""

import pytest

from safeinspect.cpython import Capability, Missing, expect, memory, versions


def test_a_self_test_runs_once_and_only_when_it_is_needed():
    runs = []
    capability = Capability("count", lambda: runs.append("run") or 7)
    assert runs == []
    assert (bool(capability), capability.reason, capability.require(), runs) == (True, None, 7, ["run"])


def test_a_missing_capability_passes_its_reason_on_to_those_that_need_it():
    lower = Capability("read samples", lambda: expect(False, "a sample"))
    upper = Capability("write samples", pytest.fail, lower)
    assert not upper
    with pytest.raises(Missing, match="a sample is not laid out as expected"):
        upper.require()


def test_no_self_test_runs_on_an_unknown_version(monkeypatch):
    monkeypatch.setattr(versions, "WHY_UNKNOWN", "it is too new")
    assert Capability("read samples", pytest.fail).reason == "it is too new"


def test_a_self_test_that_is_interrupted_is_tried_again():
    errors = [RecursionError()]

    def self_test():
        if errors:
            raise errors.pop()

    capability = Capability("recover", self_test)
    with pytest.raises(RecursionError):
        capability.require()
    assert capability


def test_this_interpreter_has_the_usual_objects():
    assert memory.OBJECTS.reason is None


def test_the_frame_chain_is_found_wherever_frames_are_allocated(run_python):
    """Before 3.11 the thread also points to its frame object, and those may happen to descend as the C stack does."""
    result = run_python("""
        import random, sys
        from safeinspect.cpython import native_calls, threads

        def own_frame():
            unused = [0] * 3  # It is no smaller than the self-test's, which can then use it again as it is.
            return max(0, 0, 0, 0, 0, 0) or sys._getframe()

        found, order = set(), random.Random(0)
        for _ in range(200):
            freed = sorted((own_frame() for _ in range(100)), key=id, reverse=order.random() < 0.5)
            while freed:
                freed.pop()
            found.add(native_calls._find_chain(threads.thread_state()))
        print(len(found))
    """)
    assert result.stdout == "1\n", result.stderr
