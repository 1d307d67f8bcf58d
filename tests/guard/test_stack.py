from textwrap import dedent

import pytest

KIB = 1024
MIB = 1024 * KIB

PRELUDE = """
import sys, threading
from safeinspect.guard.stack import stack_left

def on_thread(function, size):
    results = []
    threading.stack_size(size)
    thread = threading.Thread(target=lambda: results.append(function()))
    thread.start()
    thread.join()
    return results[0]

def through_c(function):
    results = []
    sorted([0], key=lambda _: results.append(function()))
    return results[0]
"""


@pytest.fixture
def numbers(run_python):
    def run(code, before=""):
        result = run_python(dedent(before) + PRELUDE + dedent(code))
        assert (result.returncode, result.stderr) == (0, "")
        return [None if word == "None" else int(word) for word in result.stdout.split()]

    return run


def test_shrinks_with_depth(numbers):
    """A call through C costs stack, and returning gives it back."""
    top, deeper, again = numbers("print(stack_left(), through_c(stack_left), stack_left())")
    assert abs(top - again) < 256
    assert 0 < top - deeper < 64 * KIB


def test_each_thread_has_its_own_bounds(numbers):
    """Threads that follow one another, and so may share an id, are each measured."""
    sizes = [8 * MIB, 40 * MIB, 8 * MIB, 64 * MIB]
    for size, left in zip(sizes, numbers(f"print(*[on_thread(stack_left, size) for size in {sizes}])")):
        assert abs(size - left) < 128 * KIB


@pytest.mark.linux
def test_small_thread(numbers):
    """A 256 KiB thread has a little less than that left."""
    (left,) = numbers(f"print(on_thread(stack_left, {256 * KIB}))")
    assert 224 * KIB < left < 256 * KIB


@pytest.mark.linux
@pytest.mark.parametrize("call", ["probe()", f"on_thread(probe, {256 * KIB})"])
def test_end_is_exact(run_python, call):
    """The stack can be written down to the reported end and its reserve, and no further."""
    code = """
    import ctypes, resource
    from safeinspect.guard import stack

    def probe():
        left = stack_left() + stack.RESERVE
        end = stack._thread_state.stack.registers[stack._pointer_index] - left
        ctypes.memset(end + 4096, 0, 1)
        print("inside", flush=True)
        ctypes.memset(end - 4096, 0, 1)

    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    resource.setrlimit(resource.RLIMIT_STACK, (2**21, 2**21))
    """
    result = run_python(PRELUDE + dedent(code) + call)
    assert (result.stdout, result.returncode) == ("inside\n", -11)


@pytest.mark.parametrize("call", ["descend()", f"on_thread(descend, {MIB})"])
def test_reported_stack_can_be_used(numbers, call):
    """Recursing through C until little is said to be left does not crash."""
    code = f"""
    sys.setrecursionlimit(1_000_000)

    def descend():
        try:
            return through_c(descend) if stack_left() > {32 * KIB} else 1
        except RecursionError:  # Since 3.12 the interpreter may stop first.
            return 1

    print({call})
    """
    assert numbers(code) == [1]


@pytest.mark.linux
def test_changed_rlimit(numbers):
    """The main thread's room follows RLIMIT_STACK down and up."""
    code = f"""
    import resource
    for limit in ({4 * MIB}, {MIB}, {6 * MIB}):
        resource.setrlimit(resource.RLIMIT_STACK, (limit, resource.getrlimit(resource.RLIMIT_STACK)[1]))
        print(limit - stack_left())
    """
    used = numbers(code)
    assert 0 < min(used) < 512 * KIB
    assert max(used) - min(used) < 256


@pytest.mark.linux
def test_fork_from_a_thread(numbers):
    """The child's only thread keeps the small stack that it came with."""
    code = f"""
    import os, warnings
    warnings.simplefilter("ignore")

    def fork():
        if os.fork() == 0:
            print(stack_left(), flush=True)
            os._exit(0)
        os.wait()

    on_thread(fork, {256 * KIB})
    """
    assert 224 * KIB < numbers(code)[0] < 256 * KIB


def test_at_the_recursion_limit(numbers):
    """With no frames to spare the answer is None, not an exception, and a few more frames give a number."""
    code = f"""
    def climb_back():
        try:
            answers = climb_back()
        except RecursionError:
            answers = []
        answers.append(stack_left())
        return answers

    sys.setrecursionlimit(100)
    modules = len(sys.modules)
    answers = on_thread(climb_back, {4 * MIB})
    print(answers.count(None), len(sys.modules) - modules)
    """
    unknown, imported = numbers(code)
    assert unknown <= 4
    assert imported == 0


@pytest.mark.libraries
def test_greenlet(numbers):
    """A greenlet runs on its thread's stack, and gevent's patches do not get in the way."""
    code = "import gevent; print(stack_left(), gevent.spawn(through_c, stack_left).get())"
    main, greenlet = numbers(code, before="from gevent import monkey; monkey.patch_all()")
    assert 0 < main - greenlet < 128 * KIB
