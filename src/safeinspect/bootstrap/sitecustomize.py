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


def _leave_path() -> "list[str]":
    """Take this folder off sys.path, so that no other sitecustomize chains back here. Return what it hid."""
    folders = [os.path.normcase(os.path.abspath(entry)) for entry in sys.path]
    here = os.path.normcase(_FOLDER)
    if here not in folders:
        return []
    position = folders.index(here)
    sys.path[:] = [entry for index, entry in enumerate(sys.path) if folders[index] != here]
    return sys.path[position:]


def _run_shadowed(path: "list[str]") -> None:
    from importlib.machinery import PathFinder

    spec = PathFinder.find_spec("sitecustomize", path)
    if spec is not None and spec.loader is not None:
        from importlib.util import module_from_spec

        module = sys.modules["sitecustomize"] = module_from_spec(spec)
        spec.loader.exec_module(module)


# _boot asks the same question, but switching off has to work when _boot is what fails.
if os.environ.get("SAFEINSPECT", "").strip().lower() not in ("0", "false", "no", "off"):
    try:
        _protect()
    except Exception as error:
        if sys.stderr:
            reason = " ".join(f"{type(error).__name__}: {error}".split())
            sys.stderr.write(f"safeinspect: protection is off: {reason}\n")
_run_shadowed(_leave_path())
