"""Crashes in a real extension, on each system that can be run: which are survived, and that the rest end as before."""

import subprocess
from textwrap import dedent

import pytest

from safeinspect.guard.crashes.systems import processors

CHECKS = """
def levels_left():
    try:
        return levels_left() + 1
    except RecursionError:
        return 0

def under_frames(depth, function, unwound):
    try:
        return next(map(under_frames, [depth - 1], [function], [unwound])) if depth else function()
    finally:
        unwound.append(depth)

def survives(name, function, *crashes):
    for depth in (0, 5):
        before, unwound = levels_left(), []
        text = look(lambda: under_frames(depth, function, unwound))
        assert text in [f"<crash: {crash} in Subject.member>" for crash in crashes], (name, text)
        assert unwound == list(range(depth + 1)), (name, unwound)
        assert levels_left() == before and gc.isenabled() and sys.exc_info()[0] is None, name
        assert len(on_thread(lambda: bytearray(100_000)) + bytearray(5000)) == 105_000
    print(name, flush=True)
"""
FAULTS = {
    "null": ["SIGSEGV"],
    "null in libc": ["SIGSEGV"],
    "null call": ["SIGSEGV"],
    "registers": ["SIGSEGV"],
    "trap": ["SIGILL", "SIGTRAP"],
    "abort": ["SIGABRT"],
    "assertion": ["SIGABRT"],
    "terminate": ["SIGABRT"],
    "overflow": ["stack overflow"],
    "overflow in malloc": ["stack overflow"],
}
FAULTS_WITH_THE_GIL = {
    "null in the C API": ["SIGSEGV"],
    "null with an error set": ["SIGSEGV"],
    "overflow in the C API": ["stack overflow"],
}
OPERATIONS = [
    *("repr(value)", "f'{value!r}'", "repr([value])", "value.name", "getattr(value, 'name')", "value.jump"),
    *("setattr(value, 'name', 1)", "value.describe()", "fragile.describe(value)", "[*value]", "value + 1", "value[0]"),
    *("len(value)", "hash(value)", "{value: 1}", "1 if value else 0", "1 in value"),
]


@pytest.mark.parametrize(("thread", "without_gil"), [("main", False), ("other", True), ("other", False)])
def test_faults(run, thread, without_gil):
    """Each becomes a placeholder. Every `finally` runs, and the heap and the recursion depth are as before."""
    faults = FAULTS if without_gil else {**FAULTS, **FAULTS_WITH_THE_GIL}
    source = f"""
        def each():
            for action, crashes in {faults}.items():
                survives(action, lambda: repr(Fragile(action, {without_gil})), *crashes)

        on_thread(each) if {thread == "other"} else each()
    """
    result = run(CHECKS + dedent(source))
    assert (result.stdout.splitlines(), result.returncode) == (list(faults), 0), result.stderr
    assert result.stderr.count("the program has survived a crash") == 1


def test_operations(run):
    """Each way to call an extension fails in its own way, also once the interpreter has specialised it."""
    source = f"""
        for operation in {OPERATIONS}:
            function = eval("lambda value: " + operation)
            for _ in range(0 if "jump" in operation else 70):
                try:
                    function(Fragile("nothing"))
                except TypeError:
                    pass
            survives(operation, lambda: function(Fragile("null")), "SIGSEGV")
    """
    result = run(CHECKS + dedent(source))
    assert (result.stdout.splitlines(), result.returncode) == (OPERATIONS, 0), result.stderr


def test_overflow_that_calls_python(run):
    """The stack ends inside a Python frame, which must unwind and not be discarded."""
    result = run("""
        if sys.version_info >= (3, 14):  # It would end the process itself first, so it is told of a larger stack.
            def look(function, look=look):
                ctypes.pythonapi.PyThreadState_Get.restype = ctypes.c_void_p
                state, start = ctypes.pythonapi.PyThreadState_Get(), threading.get_ident() - (1 << 20)
                set_limits = ctypes.pythonapi.PyUnstable_ThreadState_SetStackProtection
                set_limits(*map(ctypes.c_size_t, (state, start, 1 << 20)))
                return look(function)
        print(on_thread(lambda: look(lambda: repr(Fragile("overflow in Python")))))
        print(called_from_c())
    """)
    assert result.stdout.splitlines() == ["<crash: stack overflow in Subject.member>", "['0', '1', '2']"], result.stderr


def test_inner_call_takes_the_crash(run):
    """A crash in an extension that Python has called back fails that call, and the outer one goes on."""
    result = run("""
        def called_from_c():
            try:
                repr(Fragile("null"))
            except BaseException:
                print("unwound")
        print(look(lambda: print(repr(Fragile("call Python")))))
    """)
    assert result.stdout.splitlines() == ["unwound", "healthy", "<crash: SIGSEGV in Subject.member>"], result.stderr


@pytest.mark.parametrize(
    "doom",
    [
        'Doomed("null") and None',
        "crash_in_a_python_frame()",
        'repr(Fragile("fatal error"))',
        'repr(Fragile("null on a worker"))',
        'repr(Fragile("abort on a worker"))',
        pytest.param('repr(Fragile("overwritten stack"))', marks=pytest.mark.posix),
        pytest.param('repr(Fragile("double free"))', marks=pytest.mark.posix),  # Wine does not notice it.
    ],
)
def test_still_fatal(run, doom):
    """The process ends as it does with no guard. A worker crashes while the look waits for it and holds the GIL."""
    stock, guarded = run(f"{doom}\nprint('alive')"), run(f"look(lambda: {doom})\nprint('alive')")
    assert stock.returncode != 0
    assert (guarded.returncode, guarded.stdout) == (stock.returncode, ""), guarded.stderr


def test_handler_cannot_hang(run):
    """The crashed code holds a lock, for which another thread waits with the GIL."""
    result = run("""
        from safeinspect.guard.crashes.systems import common
        common.DEADLINE_SECONDS = 1
        def wait_for_the_lock():
            repr(Fragile("await the lock", True))
            repr(Fragile("lock"))
        threading.Thread(target=wait_for_the_lock).start()
        print(look(lambda: repr(Fragile("null with a lock", True))))
    """)
    assert (result.returncode != 0, result.stdout, result.stderr) == (True, "", "")


def test_healthy_faults_and_exceptions(run):
    """A library that handles its own faults still does, on any thread and also if it starts to during a look."""
    result = run("""
        import safeinspect
        safeinspect.install(mode="guard", timeout=60, request_timeout=200)
        for action in ["caught", "handle faults", "lazy page", "lazy page on a worker"]:
            subject = type("Subject", (), {"member": property(lambda self: Fragile(action).describe())})()
            print(look(lambda: subject.member), safeinspect.describe(subject).children[0].text, subject.member)
    """)
    assert (result.stdout.splitlines(), result.stderr) == (["healthy 'healthy' healthy"] * 4, "")


def test_crash_that_another_handler_gets_is_recorded(run, tmp_path):
    """Nothing is known of that handler, so the program dies of its first run, and the next is spared."""
    source = """
        import safeinspect
        safeinspect.install(mode="guard", timeout=60, request_timeout=200)
        repr(Fragile("handle faults"))
        class Model:
            name = property(lambda self: Fragile("null").describe())
        print(safeinspect.describe(Model()).children[0].text)
    """
    first, second = run(source, tmp_path), run(source, tmp_path)
    assert (first.returncode != 0, first.stdout) == (True, "")
    assert second.stdout.startswith("<not evaluated: Model.name ended an earlier run")


@pytest.mark.parametrize(
    ("listing", "tools", "header"),
    [
        (processors.SYSTEM_V_LISTING, "", ".intel_syntax noprefix"),
        (processors.WINDOWS_LISTING, "", ".intel_syntax noprefix"),
        (processors.ARM64_LISTING, "aarch64-linux-gnu-", ""),
    ],
    ids=["System V", "Windows", "arm64"],
)
def test_machine_code_is_what_its_listing_says(tmp_path, listing, tools, header):
    source = "\n".join([header, *(line.split(None, 1)[1] for line in listing.strip().splitlines()), "first:\n"])
    subprocess.run([f"{tools}as", "-o", "code.o"], input=source, text=True, cwd=tmp_path, check=True)
    subprocess.run([f"{tools}objcopy", "-O", "binary", "-j", ".text", "code.o", "code"], cwd=tmp_path, check=True)
    assert (tmp_path / "code").read_bytes() == processors.machine_code(listing)
