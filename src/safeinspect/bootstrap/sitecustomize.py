"""With this folder on PYTHONPATH, an interpreter is protected though safeinspect is not installed in it."""

import os
import sys

_FOLDER = os.path.dirname(os.path.abspath(__file__))


def _protect() -> None:
    if "safeinspect._boot" in sys.modules:
        return  # It is installed here after all, and has started or said why not.
    if sys.hexversion < 0x030900F0:
        raise RuntimeError("Python 3.9 or later is needed")
    # The folder above the package may be another environment's site-packages, so it stays for one import only.
    sys.path.insert(0, os.path.dirname(os.path.dirname(_FOLDER)))
    try:
        import safeinspect  # noqa: F401
    finally:
        del sys.path[0]
    from safeinspect import _boot

    _boot.start()


def _restore_terminal_path() -> None:
    """Give back the PYTHONPATH that debugpy replaced only because this folder was put in launch.json."""
    terminal = __import__("_launcher_path").read()
    del sys.modules["_launcher_path"]
    # VS Code repeats the entries, and appends its own PYTHONPATH, which its terminal has inherited.
    given = dict.fromkeys(entry for entry in os.environ.get("PYTHONPATH", "").split(os.pathsep) if entry)
    others = [entry for entry in given if not _is_here(entry)]
    entries = terminal.split(os.pathsep)
    if not terminal or [entry for entry in dict.fromkeys(entries) if entry in others] != others:
        return  # The launch entry has a path of its own, which replaces the terminal's without us too.
    folders = list(dict.fromkeys(map(os.path.abspath, [_FOLDER, *entries])))
    start = next(index for index, entry in enumerate(sys.path) if _is_here(entry))
    sys.path[start:] = folders + [entry for entry in sys.path[start:] if entry not in folders]
    os.environ["PYTHONPATH"] = _FOLDER + os.pathsep + terminal


def _is_here(entry: str) -> bool:
    return os.path.normcase(os.path.abspath(entry)) == os.path.normcase(_FOLDER)


def _leave_path() -> "list[str]":
    """Take this folder off sys.path, so that no other sitecustomize chains back here. Return what it hid."""
    position = next((index for index, entry in enumerate(sys.path) if _is_here(entry)), len(sys.path))
    sys.path[:] = [entry for entry in sys.path if not _is_here(entry)]
    return sys.path[position:]


def _run_shadowed(path: "list[str]") -> None:
    from importlib.machinery import PathFinder

    spec = PathFinder.find_spec("sitecustomize", path)
    if spec is not None and spec.loader is not None:
        from importlib.util import module_from_spec

        module = sys.modules["sitecustomize"] = module_from_spec(spec)
        spec.loader.exec_module(module)


def _report(what: str, error: Exception) -> None:
    if sys.stderr:
        reason = " ".join(f"{type(error).__name__}: {error}".split())
        sys.stderr.write(f"safeinspect: {what}: {reason}\n")


try:
    _restore_terminal_path()
except Exception as error:
    _report("the terminal's PYTHONPATH may be missing", error)
# _boot asks the same question, but switching off has to work when _boot is what fails.
if os.environ.get("SAFEINSPECT", "").strip().lower() not in ("0", "false", "no", "off"):
    try:
        _protect()
    except Exception as error:
        _report("protection is off", error)
_run_shadowed(_leave_path())
