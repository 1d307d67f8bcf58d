import os
import sys
from pathlib import Path

import pytest

from harness import run
from safeinspect.config import pyproject, settings
from safeinspect.config.setting_values import NAMES

REPORT = "from safeinspect.config import settings; print(settings.current().timeout)"


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch, forget_settings):
    monkeypatch.setattr(pyproject, "project_folders", lambda: [str(tmp_path)])
    file = tmp_path / "pyproject.toml"
    file.touch()
    return file


def write_table(file, *lines):
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text("\n".join(["[tool.safeinspect]", *lines, ""]), encoding="utf-8")


def test_defaults():
    """With nothing set, the documented defaults hold and nothing is reported."""
    found = settings.current()
    assert (found.timeout, found.request_timeout, found.memory_mb, found.max_process_mb) == (0.5, 2, 512, 16384)
    assert (found.live, found.lazy, found.never, found.log, found.problems) == ((), (), (), "", ())
    assert found.sources == dict.fromkeys(NAMES, "default")


@pytest.mark.parametrize(
    ("platform", "mode", "reason"),
    [
        ("linux", "snapshot", "Linux"),
        ("win32", "guard", "Windows"),
        ("darwin", "guard", "macOS"),
        ("aix", "guard", "aix"),
    ],
)
def test_default_mode(monkeypatch, platform, mode, reason):
    """Only Linux forks by default, and the reason names the system."""
    with monkeypatch.context() as patch:
        patch.setattr(settings, "_PLATFORM", platform)
        found = settings.current()
    assert found.mode == mode
    assert reason in found.mode_reason


def test_snapshot_without_fork(monkeypatch):
    """A file shared with Linux users does not break a system that cannot fork."""
    monkeypatch.delattr(os, "fork", raising=False)
    monkeypatch.setenv("SAFEINSPECT_MODE", "snapshot")
    found = settings.current()
    assert found.mode == "guard"
    assert "SAFEINSPECT_MODE" in found.mode_reason
    assert "no fork" in found.problems[0]


def test_cached_and_frozen():
    """The same unchangeable object is returned until the settings change."""
    first = settings.current()
    assert settings.current() is first
    with pytest.raises(AttributeError):
        first.mode = "static"
    settings.configure({})
    assert settings.current() is not first


def test_priority(project, monkeypatch):
    """Variables beat the file and arguments beat both, setting by setting."""
    write_table(project, "timeout = 1", "request-timeout = 1", "memory_mb = 1", "lazy = ['a.*']")
    monkeypatch.setenv("SAFEINSPECT_REQUEST_TIMEOUT", "2")
    monkeypatch.setenv("SAFEINSPECT_MEMORY_MB", "2")
    monkeypatch.setenv("SAFEINSPECT_LAZY", "b.*, c.Order.total,")
    settings.configure({"memory_mb": 3})
    found = settings.current()
    assert (found.timeout, found.request_timeout, found.memory_mb, found.lazy) == (1, 2, 3, ("b.*", "c.Order.total"))
    sources = [found.sources[name] for name in ("timeout", "request_timeout", "memory_mb", "log")]
    assert sources == [str(project), "SAFEINSPECT_REQUEST_TIMEOUT", "install()", "default"]
    assert found.problems == ()


def test_allow(project, monkeypatch, forget_settings):
    """Each source replaces the words of the one before. A bad word is reported, and allows none of its neighbours."""

    def read():
        forget_settings()
        return settings.current()

    assert read().allow == ()
    write_table(project, "allow = ['database', 'Files']")
    assert (read().allow, read().problems) == (("database", "files"), ())
    monkeypatch.setenv("SAFEINSPECT_ALLOW", "all, sockets")
    assert read().allow == ("database", "files")
    assert read().problems[0].startswith("SAFEINSPECT_ALLOW must be any of 'database', 'network', 'files'")
    monkeypatch.setenv("SAFEINSPECT_ALLOW", " Network , processes,")
    assert read().allow == ("network", "processes")
    for given, expected in [("all", ("all",)), ({"files"}, ("files",)), ([], ())]:
        settings.configure({"allow": given})
        assert settings.current().allow == expected


def test_arguments_accumulate():
    """A later call keeps what an earlier one set."""
    settings.configure({"timeout": 3, "mode": "guard"})
    settings.configure({"mode": "Static"})
    assert (settings.current().timeout, settings.current().mode) == (3, "static")


def test_file_outlasts_later_arguments(project):
    """Changing one setting in mid-session does not look for the file again."""
    write_table(project, "timeout = 3")
    settings.current()
    project.unlink()
    settings.configure({"mode": "guard"})
    assert settings.current().timeout == 3


@pytest.mark.parametrize(
    ("key", "value", "allowed"),
    [
        ("mode", "fast", "'snapshot', 'guard' or 'static'"),
        ("mode", None, "'snapshot'"),
        *[("timeout", value, "seconds") for value in (0, -1, True, "0,5", "1s", float("nan"), float("inf"), 10**400)],
        *[("memory_mb", value, "whole number") for value in (0, 1.5, "1 GB", [1])],
        *[("live", value, "dotted names") for value in (3, [int], [""], "a b", "a..b", "a;b", '["a.b"]', "[a.b]")],
        *[("allow", value, "'database', 'network'") for value in ("db", "files network", "[files]", [""], [1], True)],
        *[("tcp_nodelay", value, "true or false") for value in ("maybe", 2, None)],
        *[("log", value, "'stderr'") for value in (True, "1", "stdout", "a\0b", "C:\temp")],
        ("timout", 1, "request_timeout"),
    ],
)
def test_bad_argument(key, value, allowed):
    """The error names the key and what is allowed, and the good argument beside it is not applied."""
    before = settings.current()
    with pytest.raises(ValueError, match=key) as caught:
        settings.configure({"max_process_mb": 1, key: value})
    assert allowed in str(caught.value)
    assert settings.current() is before
    settings.configure({})
    assert settings.current() == before


@pytest.mark.parametrize("line", ["timeout = 'soon'", "time_out = 1", "timeout = {a = 1}", '"time\\nout" = 1'])
def test_bad_key_in_file(project, line):
    """One line names the file, the key and what is allowed, and the other keys still count."""
    write_table(project, line, "mode = 'STATIC'")
    found = settings.current()
    (problem,) = found.problems
    assert problem.startswith(f"{project}: ")
    assert "time" in problem
    assert "must be" in problem or "allowed" in problem
    assert "\n" not in problem
    assert (found.timeout, found.mode) == (0.5, "static")


def test_two_spellings_of_one_key(project):
    """Neither silently beats the other."""
    write_table(project, "request_timeout = 3", "request-timeout = 4")
    assert "a second time" in settings.current().problems[0]


def test_bad_variables(project, monkeypatch):
    """A bad or unknown variable is reported and passed over; an empty one and the cache folder are not reported."""
    write_table(project, "timeout = 3")
    for name, value in {"TIMEOUT": "soon", "TYPO": "1", "MODE": "", "CACHE_DIR": "cache"}.items():
        monkeypatch.setenv(f"SAFEINSPECT_{name}", value)
    bad, unknown = settings.current().problems
    assert bad.startswith("SAFEINSPECT_TIMEOUT must be a number of seconds")
    assert unknown.startswith("unknown variable SAFEINSPECT_TYPO (allowed: SAFEINSPECT_MODE")
    assert settings.current().timeout == 3


def test_quoted_variable(monkeypatch):
    """Quotes and spaces that a shell left in are dropped."""
    monkeypatch.setenv("SAFEINSPECT_MODE", '"Static" ')
    assert settings.current().mode == "static"


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "cp1252"])
def test_files_as_people_save_them(project, encoding, newline):
    """A byte order mark, another encoding's accent in a comment and the line ends make no difference."""
    project.write_bytes(newline.join(["[tool.safeinspect]", "# José", "timeout = 3"]).encode(encoding))
    assert (settings.current().timeout, settings.current().problems) == (3, ())


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-be", "utf-32"])
def test_wide_encodings(project, encoding, forget_settings):
    """TOML is UTF-8. The cause is named, but only if the file is meant for us."""
    project.write_text("[tool.safeinspect]\ntimeout = 3", encoding=encoding)
    assert settings.current().problems == (
        f"{project} is UTF-16 or UTF-32 text and must be saved as UTF-8; it is ignored",
    )
    forget_settings()
    project.write_text("[project]\ndependencies = ['safeinspect']", encoding=encoding)
    assert settings.current().problems == ()


@pytest.mark.parametrize(
    "text",
    [
        '[ tool . "safeinspect" ]\ntimeout = 3',
        "[tool.SafeInspect]\nTimeout = '3'",
        "tool.safeinspect.timeout = 3",
        "[tool]\nsafeinspect.timeout = 3",
        "[ tool ]\nsafeinspect = {timeout = 3}",
        "tool = {safeinspect = {timeout = 3}}",
    ],
)
def test_spellings_of_the_table(project, text):
    """Each way that TOML can write the table is found."""
    project.write_text(text)
    assert (settings.current().timeout, settings.current().problems) == (3, ())


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("[tool.safeinspect]\nmode = guard\n", "line 2"),
        ("[[tool.safeinspect]]\ntimeout = 3", "single table"),
        ("[tool]\nsafeinspect = 3", "single table"),
        ("[safeinspect]\ntimeout = 3", "[tool.safeinspect] is expected"),
        ("[tools.safeinspect]\ntimeout = 3", "[tool.safeinspect] is expected"),
    ],
)
def test_unusable_file(project, text, cause):
    """The defaults hold, and one line says why."""
    project.write_text(text)
    (problem,) = settings.current().problems
    assert str(project) in problem
    assert cause in problem
    assert settings.current().timeout == 0.5


@pytest.mark.parametrize("content", [b"[broken", b"\xff\x00\x81", b"deps = ['safeinspect'\n# [tool.safeinspect]"])
def test_broken_file_without_our_table(project, content):
    """Somebody else's mistake is not reported."""
    project.write_bytes(content)
    assert settings.current().problems == ()


def test_no_toml_parser(project, monkeypatch, forget_settings):
    """A missing parser matters only to a file that has our table."""
    for name in ("tomllib", "tomli", "pip._vendor.tomli"):
        monkeypatch.setitem(sys.modules, name, None)
    project.write_text("[project]\ndependencies = ['safeinspect']")
    assert settings.current().problems == ()
    forget_settings()
    write_table(project, "timeout = 3")
    assert "pip install tomli" in settings.current().problems[0]


def test_pips_toml_parser(project, monkeypatch):
    """Without tomllib and tomli, pip's copy is used."""
    parser = __import__("tomllib" if sys.version_info >= (3, 11) else "tomli")
    monkeypatch.setitem(sys.modules, "pip._vendor.tomli", parser)
    for name in ("tomllib", "tomli"):
        monkeypatch.setitem(sys.modules, name, None)
    write_table(project, "timeout = 3")
    assert settings.current().timeout == 3


def test_rules_import_nothing(project):
    """A rule's module stays unimported."""
    write_table(project, "never = ['this.*', '__main__.f.<locals>.Café.[a-c]?']")
    assert len(settings.current().never) == 2
    assert "this" not in sys.modules


def test_log_paths(project, monkeypatch, tmp_path):
    """A path is relative to the file that names it, or else to the working directory."""
    (tmp_path / "elsewhere").mkdir()
    monkeypatch.chdir(tmp_path / "elsewhere")
    write_table(project, "log = 'looks.log'")
    assert settings.current().log == str(tmp_path / "looks.log")
    for given, expected in [(Path("a.log"), str(Path.cwd() / "a.log")), ("STDERR", "stderr"), (None, ""), ("", "")]:
        settings.configure({"log": given})
        assert settings.current().log == expected


class TestWhichFile:
    @pytest.fixture(autouse=True)
    def two_projects(self, tmp_path):
        write_table(tmp_path / "shop" / "pyproject.toml", "timeout = 7")
        write_table(tmp_path / "other" / "pyproject.toml", "timeout = 9")
        (tmp_path / "shop" / "bin").mkdir()

    @pytest.mark.parametrize("folder", ["bin", "pydev", "debugpy"])
    def test_scripts_folder(self, tmp_path, folder):
        """The script's project counts, wherever it was started from and whatever its folder is called."""
        script = tmp_path / "shop" / folder / "app.py"
        script.parent.mkdir(exist_ok=True)
        script.write_text(REPORT)
        assert run(sys.executable, script, cwd=tmp_path / "other").stdout == "7.0\n"

    def test_relative_script_after_chdir(self, tmp_path):
        """A script run by a relative path, as debuggers do, is found after it has moved away."""
        (tmp_path / "shop" / "bin" / "app.py").write_text(f"import os; os.chdir('../other')\n{REPORT}")
        tool = "import os, runpy, sys; sys.path.insert(0, os.path.abspath('bin'))"
        tool += "; runpy.run_path('bin/app.py', run_name='__main__')"
        assert run(sys.executable, "-c", tool, cwd=tmp_path / "shop").stdout == "7.0\n"

    @pytest.mark.parametrize("tool", ["lib/site-packages/pytest/__main__.py", "helpers/pydev/runner.py"])
    def test_tools_folder(self, tmp_path, tool):
        """When the main script is a tool's, the working directory counts."""
        script = tmp_path / "other" / tool
        script.parent.mkdir(parents=True)
        script.with_name("pydevd.py").touch()
        script.write_text(REPORT)
        assert run(sys.executable, script, cwd=tmp_path / "shop" / "bin").stdout == "7.0\n"

    def test_test_in_a_temporary_folder(self, tmp_path):
        """With no script and no project above the working directory, the user's code on the stack counts."""
        (tmp_path / "pyproject.toml").unlink()
        (tmp_path / "shop" / "test_app.py").write_text(f"import os; os.chdir('..')\n{REPORT}")
        assert run(
            sys.executable, "-m", "timeit", "-n1", "-r1", "import test_app", cwd=tmp_path / "shop"
        ).stdout.startswith("7.0\n")

    def test_under_a_debugger(self, write, debug):
        """At a pause the script's project counts, not the debugger's or the one that the program has moved to."""
        source = """
            import os
            os.chdir(os.path.join(os.path.dirname(__file__), "..", "..", "other"))
            from safeinspect.config import settings
            print("done")  # BREAK
        """
        client = debug(write(source, "shop/bin/app.py"), protected=False)
        assert client.evaluate("settings.current().timeout", "repl").text.endswith("7.0")
        assert client.finish() == 0

    def test_nearest_file_only(self, tmp_path):
        """A nearer file without the table hides a farther one with it."""
        (tmp_path / "shop" / "bin" / "pyproject.toml").touch()
        assert run(sys.executable, "-c", REPORT, cwd=tmp_path / "shop" / "bin").stdout == "0.5\n"

    @pytest.mark.posix
    def test_deleted_working_directory(self, tmp_path):
        """Having no working directory is no problem."""
        code = f"import os; os.rmdir(os.getcwd()); {REPORT}; print(settings.current().problems)"
        assert run(sys.executable, "-c", code, cwd=tmp_path / "shop" / "bin").stdout == "0.5\n()\n"
