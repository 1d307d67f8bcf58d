"""Surviving a native crash in the live process, and a healthy program's not noticing that it could.

These crash with ctypes alone. `tests/crashes` has an extension that does so in more ways, and on more systems.
"""

import signal
import sys
from textwrap import dedent

import pytest

CRASHES = """
import ctypes, os, sys

def segfault():
    return ctypes.c_char.from_address(8).value

def abort():
    ctypes.CDLL("ucrtbase" if os.name == "nt" else None).abort()

def overflow(kept=[]):
    if not kept:
        kept.append(iter([0]))
        for _ in range(600_000):
            kept[0] = map(abs, kept[0])
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(kept))  # Letting go of them would overflow the stack too.
    next(kept[0])
"""
PRELUDE = """
import faulthandler, signal, threading, time
import safeinspect
from safeinspect import safe_dir, safe_getattr, safe_repr

safeinspect.install(mode="guard", timeout=20, request_timeout=100)
if os.name == "nt":
    ctypes.windll.kernel32.SetErrorMode(3)
else:
    import resource
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))

def subject(function):
    return type("Subject", (), {"member": property(lambda self: function())})()

def look(function):
    return str(safe_getattr(subject(function), "member"))

def texts(value):
    return {row.name: row.text for row in safeinspect.describe(value).children}
"""
SEGFAULT = "<crash: SIGSEGV in Subject.member>"
WARNING = "safeinspect: the program has survived a crash"


@pytest.fixture
def run(run_python):
    return lambda source, **keywords: run_python(CRASHES + PRELUDE + dedent(source), **keywords)


def test_looks_in_a_debugger(guarded):
    """With an empty cache each kind is a row, the user is told once, and the program steps on and ends well."""
    program = """
        class Model:
            size = 3
            name = property(lambda self: segfault())

        class Module:
            def __repr__(self):
                abort()

        class Tree:
            depth = property(lambda self: overflow())

        def main():
            model, module, tree, total = Model(), Module(), Tree(), 1
            total += 1  # BREAK
            print("total", total)

        main()
    """
    client = guarded(CRASHES + dedent(program))
    assert "<crash: SIGABRT in Module.__repr__ (app.py:" in client.find("module").text
    rows = client.expand("model")
    assert rows["name"].text.startswith("<crash: SIGSEGV in Model.name (app.py:")
    assert rows["size"].text.endswith("3")
    assert client.find("tree", "depth").text.startswith("<crash: stack overflow in Tree.depth")
    client.step_over()
    assert client.finish() == 0
    assert "total 2" in client.stdout
    assert client.stderr.count(WARNING) == 1


def test_commands_clicks_and_conditions(guarded):
    program = """
        class Model:
            @property
            def name(self):
                os.mkdir(os.path.join(os.path.dirname(__file__), "made"))
                return segfault()

        def main():
            model = Model()
            print("done")  # BREAK if segfault()

        main()
    """
    client = guarded(CRASHES + dedent(program))
    assert client.evaluate("segfault() + 1", "repl").text.startswith("<crash: SIGSEGV in the ")
    assert client.evaluate("[abort()]", "watch").text.startswith("<crash: SIGABRT in ")
    assert client.click(client.find("model", "name")).text.startswith("<crash: SIGSEGV in Model.name")
    assert client.finish() == 0
    assert "gave <crash: SIGSEGV in the condition>" in client.stderr


def test_safe_functions(run):
    """Also with faulthandler on, which has nothing to report, and with the Python frames' clean-up."""
    result = run("""
        faulthandler.enable(open("faults.txt", "w"))

        class Broken:
            stored = 1
            def __dir__(self):
                abort()
            def __repr__(self):
                try:
                    segfault()
                except Exception:
                    return "hidden"
                finally:
                    print("cleaned up")

        print(safe_repr(Broken()), "stored" in safe_dir(Broken()), safe_getattr(subject(overflow), "member"))
        print(faulthandler.is_enabled(), os.name == "nt" or not os.path.getsize("faults.txt"))
    """)
    assert result.stdout.splitlines() == [
        "cleaned up",
        "<crash: SIGSEGV in Broken.__repr__> True <crash: stack overflow in Subject.member>",
        "True True",
    ], result.stderr


def test_one_crash_is_enough(run):
    """The class's other native members are held back, and the value is not tried again, also inside wrappers."""
    result = run("""
        import functools

        tries = os.open("tries", os.O_WRONLY | os.O_CREAT)
        write = ctypes.CDLL("ucrtbase")._write if os.name == "nt" else ctypes.CDLL(None).write
        count = lambda: write(tries, b"x", 1)

        class Model:
            size = 4
            doubled = property(lambda self: abs(self.size) * 2)
            name = property(lambda self: count() and segfault())
            def __repr__(self):
                return count() and segfault()

        model = Model()
        for value in [[1, model], model, functools.partial(print, model), Model()]:
            print(safeinspect.describe(value, 0).text)
        rows = texts(model)
        print(rows["doubled"], rows["name"], os.path.getsize("tries"), sep="\\n")
    """)
    listed, alone, wrapped, other, doubled, name, tries = result.stdout.splitlines()
    assert listed.startswith("[1, <crash: SIGSEGV in Model.__repr__")
    assert alone.startswith("<crash: SIGSEGV in Model.__repr__")
    assert all("uses native code, and Model.__repr__ has crashed" in text for text in (wrapped, other, name))
    assert (doubled, tries) == ("8", "1")


def test_request_left_to_the_debugger(run):
    """The debugger's own handlers get an ordinary exception, and go on to the next value."""
    result = run("""
        from safeinspect.guard import last_resort

        def describe(function):
            try:
                return function()
            except Exception as error:
                return str(error)

        print(*last_resort.run(lambda: list(map(describe, [overflow, overflow, segfault, int]))), sep="\\n")
    """)
    overflow = "<crash: stack overflow in the value>"
    assert result.stdout.splitlines() == [overflow, overflow, "<crash: SIGSEGV in the value>", "0"], result.stderr


def test_finaliser_after_its_look(run):
    result = run("""
        class Handle:
            def __del__(self):
                segfault()

        print(list(texts(subject(Handle))))
    """)
    assert (result.stdout, result.returncode) == ("['member']\n", 0)
    assert WARNING in result.stderr


def test_two_threads_crash_at_once(run):
    result = run("""
        seen = []
        def crash_often(function):
            seen.extend(look(function) for _ in range(15))
        threads = [threading.Thread(target=crash_often, args=[each]) for each in (segfault, abort)]
        sys.setswitchinterval(1e-5)
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
        print(len(seen), all(text.startswith("<crash: SIG") for text in seen))
    """)
    assert result.stdout == "30 True\n", result.stderr


@pytest.mark.parametrize("set_up", ["", "faulthandler.enable()"])
@pytest.mark.parametrize("crash", ["segfault", "abort"])
def test_crash_on_another_thread(run, crash, set_up):
    """The program ends as it does with no look in progress, and faulthandler reports it."""
    source = """
        {set_up}
        def wait():
            threading.Thread(target={crash}).start()
            time.sleep(100)
        {call}
    """
    stock, looking = (run(source.format(set_up=set_up, crash=crash, call=call)) for call in ("wait()", "look(wait)"))
    assert looking.returncode == stock.returncode != 0
    assert (f"in {crash}" in looking.stderr) == (f"in {crash}" in stock.stderr) == bool(set_up)


@pytest.mark.posix
def test_signal_from_elsewhere_ends_the_program(run):
    result = run("""
        main = threading.get_ident()
        def wait():
            threading.Timer(0.05, signal.pthread_kill, [main, signal.SIGABRT]).start()
            time.sleep(100)
        look(wait)
    """)
    assert result.returncode == -signal.SIGABRT


@pytest.mark.posix
def test_programs_handlers_and_alarms(run):
    """They work during a look and after a crash, and are left as they were. Nothing is heard of the trial's process."""
    result = run("""
        libc, heard = ctypes.CDLL(None), []
        numbers = signal.SIGFPE, signal.SIGTRAP, signal.SIGABRT, signal.SIGALRM, signal.SIGCHLD
        for number in numbers:
            signal.signal(number, lambda number, frame: heard.append(number))
        faulthandler.enable()
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1])

        def state():
            stack, action = (ctypes.c_size_t * 3)(), (ctypes.c_size_t * 32)()
            libc.sigaltstack(None, stack)
            handlers = [libc.sigaction(number, None, action) or action[0] for number in range(1, 32)]
            return stack[0], handlers, signal.pthread_sigmask(signal.SIG_BLOCK, []), os.listdir("/dev/fd")

        signal.setitimer(signal.ITIMER_REAL, 1000, 77)
        before = state()
        assert look(lambda: state() != before) == "True"
        print(look(segfault), look(abort), state() == before, heard)
        left, interval = signal.setitimer(signal.ITIMER_REAL, 0.01)
        assert 800 < left < 1000 and interval == 77
        while not heard:
            look(lambda: time.sleep(0.01))
        print(look(lambda: signal.raise_signal(signal.SIGTRAP)), heard == [signal.SIGALRM, signal.SIGTRAP])
        print(state() == before)
    """)
    crashes = f"{SEGFAULT} <crash: SIGABRT in Subject.member>"
    assert result.stdout.splitlines() == [f"{crashes} True []", "None True", "True"], result.stderr


@pytest.mark.parametrize("change", ["faulthandler.enable()", "faulthandler.enable(); faulthandler.disable()"])
def test_handlers_changed_during_a_look(run, change):
    """The change lasts, later crashes in looks are survived, and the program's own crash is as it would be."""
    source = f"""
        def change():
            {change}
        {{}}
        segfault()
    """
    stock, looking = run(source.format("change()")), run(source.format("look(change); print(look(segfault))"))
    assert (looking.stdout, looking.returncode) == (SEGFAULT + "\n", stock.returncode)
    assert ("in segfault" in looking.stderr) == ("in segfault" in stock.stderr)


@pytest.mark.posix
def test_forked_child_dies_of_its_crash(run):
    result = run("print(look(lambda: os.waitpid(os.fork() or segfault(), 0)[1] & 0x7F))")
    assert result.stdout == f"{int(signal.SIGSEGV)}\n"


@pytest.mark.linux
@pytest.mark.python(before=(3, 14))  # Later ones end the program at the limit that they started with.
def test_stack_limit_raised_during_a_look(run):
    result = run("""
        def with_more_stack():
            resource.setrlimit(resource.RLIMIT_STACK, (1 << 28, resource.getrlimit(resource.RLIMIT_STACK)[1]))
            overflow()
        print(look(with_more_stack))
    """)
    assert (result.stdout, result.stderr) == ("None\n", "")


def test_healthy_program_starts_no_trial(run, cache_dir):
    result = run("print(look(int), texts(subject(lambda: abs(ctypes.c_int(-1).value))))")
    assert (result.stdout, result.stderr) == ("0 {'member': '1'}\n", "")
    assert not list(cache_dir.rglob("*.verdict"))


def test_verdict_is_remembered_and_obeyed(run, cache_dir):
    """Where the trial has failed, a crash ends the program and is recorded."""
    source = "print(texts(subject(segfault))['member'])"
    assert run(source).stdout.startswith("<crash: SIGSEGV in Subject.member")
    (verdict,) = cache_dir.rglob("*.verdict")
    assert verdict.read_text().splitlines()[-1] == "passed"
    verdict.write_text("a bad pointer\n")
    assert run(source).returncode != 0
    assert run(source).stdout.startswith("<not evaluated: Subject.member ended an earlier run")


@pytest.mark.posix
def test_failing_trial(run, write, cache_dir):
    """This interpreter's trial meets a handler that cannot run, as it might on a system that was never tried."""
    breaking = "from safeinspect.guard.crashes.rescue import Rescue; Rescue._land = lambda *_: False"
    code = f"import sys; sys.path[0] = sys.argv[1]; {breaking}; $4"
    python = write(f'#!/bin/sh\nexec {sys.executable} -S -c "{code}" "$5" "$6"', "python")
    python.chmod(0o755)
    source = f"sys._base_executable = {str(python)!r}; print(texts(subject(segfault))['member'])"
    assert run(source).returncode == -signal.SIGSEGV
    assert run(source).stdout.startswith("<not evaluated: Subject.member ended an earlier run")
    result = run(f"""
        sys._base_executable = {str(python)!r}
        from safeinspect.guard.crashes import survival
        print(survival.why_not())
    """)
    assert result.stdout == "its trial failed at a bad pointer\n"


@pytest.mark.linux
def test_embedded_python_starts_nothing(run, write, tmp_path):
    """`sys.executable` is then the application."""
    application = write(f"#!/bin/sh\ntouch {tmp_path}/started", "server")
    application.chmod(0o755)
    result = run(f"sys.executable = sys._base_executable = {str(application)!r}; print(look(segfault))")
    assert result.stdout == SEGFAULT + "\n"
    assert not (tmp_path / "started").exists()
