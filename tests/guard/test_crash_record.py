import argparse
import functools
import os
import shutil
import sys
from pathlib import Path
from textwrap import dedent

import pytest

import harness
from safeinspect.cli import forget
from safeinspect.guard.crashes import files as crash_files
from safeinspect.guard.crashes import record as crash_record

FORMAT_1 = Path(__file__).parent / "fixtures" / "crash_record_1"

PRELUDE = """
import ctypes, faulthandler, os, signal, subprocess, sys, threading
from safeinspect.guard.crashes.record import attempting, has_crashed

if os.name == "nt":
    ctypes.windll.kernel32.SetErrorMode(2)
else:
    import resource
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))

segfault = faulthandler._read_null if os.name == "nt" else lambda: ctypes.string_at(0)

def stop():
    os.kill(os.getpid(), getattr(signal, "SIGKILL", 9))

def overflow():
    nested = iter([0])
    for _ in range(1_000_000):
        nested = map(abs, nested)
    next(nested)

def on_thread(function):
    threading.stack_size(1024 * 1024)
    thread = threading.Thread(target=function)
    thread.start()
    thread.join()
"""


@pytest.fixture(autouse=True)
def folder(cache_dir, monkeypatch):
    monkeypatch.setenv("SAFEINSPECT_CACHE_DIR", str(cache_dir / "unmade"))
    monkeypatch.delenv("PYTHONFAULTHANDLER", raising=False)
    monkeypatch.setattr(crash_record, "_crashes", None)
    return cache_dir / "unmade" / "crashes"


@pytest.fixture
def run(write):
    def run(code, script="app.py", before=""):
        return harness.run(sys.executable, write(before + PRELUDE + dedent(code), script))

    return run


# The record has handlers of its own, for a process in which those that survive a crash cannot be used.
OWN_HANDLERS = "from safeinspect.guard.crashes import survival; survival.switch_off()\n"
SET_UPS = {
    "faulthandler off": "",
    "faulthandler on": "faulthandler.enable()\n",
    "own handlers, faulthandler off": OWN_HANDLERS,
    "own handlers, faulthandler on": OWN_HANDLERS + "faulthandler.enable()\n",
}


@pytest.fixture(params=SET_UPS)
def run_either_way(request, run):
    return lambda code: run(SET_UPS[request.param] + dedent(code))


def members():
    return [member for member, _ in crash_record.recorded()]


@pytest.mark.parametrize("thread", ["look()", "on_thread(look)"])
@pytest.mark.parametrize(
    "crash",
    [
        "segfault()",
        "os.abort()",
        pytest.param("signal.raise_signal(signal.SIGBUS)", marks=pytest.mark.posix),
        pytest.param("signal.raise_signal(signal.SIGTRAP)", marks=pytest.mark.posix),
        # Wine ends an overflowing thread before any handler has run.
        pytest.param("overflow()", marks=pytest.mark.posix),
    ],
)
def test_crash_is_recorded(run_either_way, crash, thread):
    """Each kind of crash, on any thread, is remembered against its member and no other."""
    result = run_either_way(f"""
    def look():
        with attempting("shop.Model.name"):
            {crash}

    with attempting("shop.Model.size"):
        pass
    {thread}
    """)
    assert result.returncode != 0
    assert crash_record.has_crashed("shop.Model.name")
    assert members() == ["shop.Model.name"]


def test_second_run_survives(run):
    """A script is spared its own crash, and another script with the same names is not blamed for it."""
    code = """
    if has_crashed("__main__.Model.name"):
        print("spared")
    else:
        with attempting("__main__.Model.name"):
            segfault()
    """
    assert [run(code, script).stdout for script in ("a.py", "a.py", "a.py", "b.py")] == ["", "spared\n", "spared\n", ""]


def test_names_only(run, folder):
    """Once read, the record holds the member and its file, and no traceback."""
    run("with attempting('shop.Caf\\xe9\\t\\n\\ud800.name'): segfault()")
    assert members() == ["shop.Café\t\n\ud800.name"]
    (file,) = folder.iterdir()
    assert file.read_bytes() == b"safeinspect crash record 1\nshop.Caf\\xe9\\t\\n\\ud800.name\t\n"


def test_stopping_the_debugger(run_either_way, folder):
    """Being killed in the middle of a look is no crash, and the next run tidies up."""
    run_either_way("with attempting('shop.Model.name'): stop()")
    assert len(list(folder.iterdir())) == 1
    assert members() == []
    assert list(folder.iterdir()) == []


def test_crash_between_looks(run_either_way):
    """The program's own crash is not blamed on the last look."""
    run_either_way("with attempting('shop.Model.name'): pass\nsegfault()")
    assert members() == []


@pytest.mark.parametrize(("inside", "after", "culprit"), [("segfault()", "", "inner"), ("pass", "segfault()", "outer")])
def test_nested(run_either_way, inside, after, culprit):
    """The innermost look in progress takes the blame."""
    run_either_way(f"""
    with attempting("shop.outer"):
        with attempting("shop.inner"):
            {inside}
        {after}
    """)
    assert members() == [f"shop.{culprit}"]


@pytest.mark.parametrize("first_ends", [False, True])
def test_two_threads(run_either_way, first_ends):
    """Only the crashing thread's look is blamed, also when the look that set things up has ended."""
    run_either_way(f"""
    entered, go = threading.Event(), threading.Event()

    def look():
        with attempting("shop.culprit"):
            entered.set()
            go.wait()
            segfault()

    thread = threading.Thread(target=look)
    with attempting("shop.bystander"):
        thread.start()
        entered.wait()
        if not {first_ends}:
            go.set()
            thread.join()
    go.set()
    """)
    assert members() == ["shop.culprit"]


def test_work_handed_to_a_thread(run_either_way):
    """A look whose worker crashes is blamed."""
    run_either_way("with attempting('shop.Model.name'): on_thread(segfault)")
    assert members() == ["shop.Model.name"]


@pytest.mark.parametrize("crash", ["with attempting('shop.b'): segfault()", "segfault()"])
def test_programs_faulthandler_keeps_its_destination(run, tmp_path, crash):
    """A crash during or after a look is reported where the program asked."""
    report = tmp_path / "faults.txt"
    run(f"""
    faulthandler.enable(os.open({str(report)!r}, os.O_WRONLY | os.O_CREAT), all_threads=False)
    with attempting("shop.a"):
        pass
    {crash}
    """)
    assert "app.py" in report.read_text()
    assert "Current thread 0x" not in report.read_text()


def test_faulthandler_enabled_during_a_look(run):
    """If the program turns faulthandler on meanwhile, it stays on."""
    assert run("with attempting('shop.a'): faulthandler.enable()\nprint(faulthandler.is_enabled())").stdout == "True\n"


def test_faulthandler_disabled_during_a_look(run):
    """If the program turns faulthandler off meanwhile, a later crash is a plain one."""
    result = run("faulthandler.enable()\nwith attempting('shop.a'): faulthandler.disable()\nsegfault()")
    assert result.returncode != 0
    assert "app.py" not in result.stderr


@pytest.mark.linux
def test_nothing_stays(run_either_way, folder):
    """No handler, descriptor or file is left after a look, even one that raises."""
    result = run_either_way("""
    def state():
        handler = ctypes.PyDLL(None).PyOS_getsig
        return faulthandler.is_enabled(), os.listdir("/proc/self/fd"), [handler(number) for number in range(1, 32)]

    before = state()
    try:
        with attempting("shop.a"):
            assert state() != before
            raise KeyError
    except KeyError:
        print(state() == before)
    """)
    assert result.stdout == "True\n"
    assert list(folder.iterdir()) == []


@pytest.mark.linux
def test_runtime_that_handles_faults(run):
    """A JVM's fault handlers are not displaced."""
    result = run("sys.modules['_jpype'] = os\nwith attempting('a.b'): print(faulthandler.is_enabled())")
    assert result.stdout == "False\n"


@pytest.mark.parametrize("enable", ["", "faulthandler.enable()"])
def test_handled_fault(run, enable):
    """A fault that the process survives is no crash, even if the debugger is stopped afterwards."""
    result = run(f"""
    def handle(*_):
        raise OSError

    signal.signal(signal.SIGFPE, handle)
    {enable}

    def fault():
        if os.name == "nt":
            ctypes.string_at(1, 1)
        signal.raise_signal(signal.SIGFPE)

    with attempting("shop.outer"):
        with attempting("shop.inner"):
            try:
                fault()
            except OSError:
                print("handled", flush=True)
        stop()
    """)
    assert result.stdout == "handled\n"
    assert members() == []


def test_running_process(folder):
    """The marker of a process that is alive is neither believed nor removed, whatever is in it."""
    with crash_files.open_marker(str(folder)) as marker:
        crash_files.write_marker(marker, {1: ("shop.Model.name", "")})
        marker.write(b"Windows fatal exception: access violation\n")
        assert members() == []
        crash_record.clear()
    assert members() == ["shop.Model.name"]


def test_several_processes(run):
    """Processes that crash and read at once lose nothing."""
    run("""
    if sys.argv[1:]:
        has_crashed("shop.any")
        with attempting("shop." + sys.argv[1]):
            segfault()
    for child in [subprocess.Popen([sys.executable, __file__, name]) for name in "abcd"]:
        child.wait()
    """)
    assert members() == ["shop.a", "shop.b", "shop.c", "shop.d"]


@pytest.mark.posix
def test_look_that_forks(run):
    """A child that leaves the look does not take its parent's marker away."""
    run("""
    with attempting("shop.Model.name"):
        if os.fork():
            os.wait()
            segfault()
    """)
    assert members() == ["shop.Model.name"]


@pytest.mark.libraries
def test_gevent(run):
    """A crash in a greenlet of a patched program is recorded."""
    code = """
    def look():
        with attempting("shop.Model.name"):
            gevent.sleep(0)
            segfault()

    gevent.spawn(look).join()
    """
    run(code, before="import gevent.monkey; gevent.monkey.patch_all()")
    assert members() == ["shop.Model.name"]


WRAPPED = """
import functools, safeinspect
safeinspect.install(mode="guard", timeout=20, request_timeout=100)

class Model:
    def __repr__(self):
        nowhere = ctypes.c_char.from_address(8)
        on_thread(lambda: nowhere.value)

class Label:
    def __repr__(self):
        return str(ctypes.c_int(7).value)
    def method(self):
        pass

Model.method = Label.method
"""


@pytest.mark.parametrize("wrapper", ["functools.partial(print, {})", "{}.method", "[1, {{2: {}}}]"])
def test_value_behind_a_wrapper_is_blamed(run, wrapper):
    """The next run holds back that value, also inside the wrapper, and shows the same wrapper round any other."""
    code = WRAPPED + "".join(
        f"print(safeinspect.describe({wrapper.format(value)}, 0).text, flush=True)\n"
        for value in ("Label()", "Model()")
    )
    first, second = run(code), run(code)
    assert first.returncode != 0
    assert members() == ["__main__.Model.__repr__"]
    healthy, held_back = second.stdout.splitlines()
    assert (second.returncode, healthy) == (0, first.stdout.strip())
    assert "Model.__repr__" in held_back
    assert "ended an earlier run" in held_back


def test_old_entries_for_wrappers_are_ignored(run, folder):
    """An earlier release blamed the wrapper's class, in every program."""
    entries = [("functools.partial.__repr__", functools.__file__), ("builtins.method.__repr__", "")]
    folder.mkdir(parents=True)
    lines = [f"{member}\t{file.encode('unicode_escape').decode()}\n" for member, file in entries]
    (folder / "old.crash").write_text("".join(["safeinspect crash record 1\n", *lines]))
    result = run(WRAPPED + "print(safeinspect.describe([functools.partial(print, Label()), Label().method], 0).text)")
    assert result.stdout == "[functools.partial(<built-in function print>, 7), <bound method Label.method of 7>]\n"


def test_standard_class_is_blamed_in_one_program_only(run):
    code = """
    print(has_crashed("ctypes.c_char.value"), flush=True)
    with attempting("ctypes.c_char.value"):
        segfault()
    """
    assert [run(code, script).stdout for script in ("a.py", "a.py", "b.py")] == ["False\n", "True\n", "False\n"]


def test_near_the_recursion_limit(run_either_way, folder):
    """A look with no frames to spare leaves nothing behind."""
    result = run_either_way("""
    def climb_back():
        try:
            climb_back()
        except RecursionError:
            pass
        with attempting("shop.a"):
            pass

    before = faulthandler.is_enabled()
    sys.setrecursionlimit(60)
    climb_back()
    print(faulthandler.is_enabled() == before)
    """)
    assert (result.stdout, result.stderr) == ("True\n", "")
    assert list(folder.iterdir()) == []


def test_format_1(folder):
    """A record written in format 1 stays readable."""
    shutil.copytree(FORMAT_1, folder.parent)
    expected = [
        ("__main__.Model.name", "/home/ada/train.py"),
        ("shop.Café.__repr__", ""),
        ("shop.Model.name", ""),
        ("shop.Order.total", ""),
    ]
    assert crash_record.recorded() == expected
    assert crash_record.recorded() == expected
    assert not crash_record.has_crashed("__main__.Model.name")


@pytest.mark.parametrize("name", ["bad.crash", "bad.look"])
@pytest.mark.parametrize(
    "content",
    [
        b"",
        b"\xff\x00",
        b"safeinspect crash record 2\nshop.New.name\t\n",
        b"safeinspect crash record 1\nshop.Cut.na",
        b"safeinspect crash record 1\n\\x\t\n\nFatal Python error",
    ],
)
def test_corrupt_file(folder, name, content):
    """A corrupt or newer file costs nothing else, and is cleared with the rest."""
    shutil.copytree(FORMAT_1, folder.parent)
    (folder / name).write_bytes(content)
    assert crash_record.has_crashed("shop.Order.total")
    assert len(crash_record.recorded()) == 4
    crash_record.clear()
    assert not crash_record.has_crashed("shop.Order.total")
    assert list(folder.iterdir()) == []


def test_unwritable_folder(folder, capsys):
    """Looks go on, silently."""
    folder.parent.write_text("a file in the way")
    with crash_record.attempting("shop.a"):
        assert not crash_record.has_crashed("shop.a")
    crash_record.clear()
    assert crash_record.recorded() == []
    assert capsys.readouterr() == ("", "")


@pytest.mark.posix
def test_folder_deleted_during_a_look(run):
    """The look ends normally, and the next one makes the folder again."""
    run("""
    import shutil
    with attempting("shop.a"):
        shutil.rmtree(os.environ["SAFEINSPECT_CACHE_DIR"])
    with attempting("shop.b"):
        segfault()
    """)
    assert members() == ["shop.b"]


@pytest.mark.parametrize(
    ("platform", "variable", "expected"),
    [
        ("linux", "XDG_CACHE_HOME", "chosen"),
        ("linux", "LOCALAPPDATA", "home/.cache"),
        ("darwin", "XDG_CACHE_HOME", "home/Library/Caches"),
        ("win32", "LOCALAPPDATA", "chosen"),
    ],
)
def test_folder(monkeypatch, tmp_path, platform, variable, expected):
    """Each system's own cache folder is used."""
    environment = {"HOME": tmp_path / "home", "USERPROFILE": tmp_path / "home", variable: tmp_path / "chosen"}
    with monkeypatch.context() as patch:
        patch.setattr(os, "environ", {name: str(path) for name, path in environment.items()})
        patch.setattr(sys, "platform", platform)
        found = crash_files.folder()
    assert Path(found) == tmp_path / expected / "safeinspect" / "crashes"


def test_forget(folder, capsys):
    """The command lists what it clears, and says when there is nothing."""
    shutil.copytree(FORMAT_1, folder.parent)
    assert forget.run(argparse.Namespace()) == 0
    lines = capsys.readouterr().out.splitlines()
    assert (lines[0], len(lines)) == ("Forgot __main__.Model.name (/home/ada/train.py)", 4)
    assert forget.run(argparse.Namespace()) == 0
    assert capsys.readouterr().out == f"No crashes are on record in {folder}\n"


def test_forget_without_permission(folder, monkeypatch, capsys):
    """The command fails, naming the folder, rather than claim to have forgotten."""

    def refuse(path):
        raise PermissionError(path)

    shutil.copytree(FORMAT_1, folder.parent)
    with monkeypatch.context() as patch:
        patch.setattr("safeinspect.guard.crashes.files.unlink", refuse)
        assert forget.run(argparse.Namespace()) == 1
    output = capsys.readouterr()
    assert output.out == ""
    assert str(folder) in output.err


@pytest.mark.parametrize(
    ("crash", "blamed"), [("segfault()", []), ("with attempting('app.B.b'): segfault()", ["app.B.b"])]
)
def test_a_batch_does_not_blame_a_look_that_has_ended(run, folder, crash, blamed):
    result = run(f"""
        from safeinspect.guard.crashes.record import batch
        with batch():
            with attempting("app.A.healthy"):
                pass
            {crash}
    """)
    assert result.returncode != 0
    assert members() == blamed
    assert not list(folder.glob("*.look"))
