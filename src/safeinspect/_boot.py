"""Waiting for a debugger to be imported. This runs at every interpreter start, so it imports next to nothing."""

import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from importlib.machinery import ModuleSpec
    from types import ModuleType
    from typing import Any

_PYDEVD_EXTENSIONS = "_pydevd_bundle.pydevd_extension_utils"
_PYDEVD_HOST = "safeinspect.hosts.pydevd"
_PDB_HOST = "safeinspect.hosts.pdb"

# True after install(), False after uninstall(). With neither, pydevd is protected and pdb is left alone.
_requested: "bool | None" = None


def is_enabled() -> bool:
    """Whether neither the SAFEINSPECT variable nor uninstall() has turned protection off."""
    switch = os.environ.get("SAFEINSPECT", "").strip().lower()
    return _requested is not False and switch not in ("0", "false", "no", "off")


def start() -> None:
    """Arrange for pydevd to find the plugin, whenever it is imported."""
    if is_enabled() and _Watcher not in sys.meta_path:
        sys.meta_path.insert(0, _Watcher)


def install(**settings: object) -> None:
    """Protect pydevd and pdb, whether they are imported before or after this call.

    Keyword arguments are settings. They beat pyproject.toml and the environment, and last until changed.
    """
    global _requested
    if settings:
        from safeinspect.config.settings import configure

        configure(settings)
    _requested = True
    start()
    if _PYDEVD_EXTENSIONS in sys.modules:
        activate(_PYDEVD_HOST)
    if "pdb" in sys.modules:
        activate(_PDB_HOST)


def uninstall() -> None:
    """Give the debuggers their own behaviour back."""
    global _requested
    _requested = False
    # Another thread may be walking the old list.
    sys.meta_path = [finder for finder in sys.meta_path if finder is not _Watcher]
    for host in _loaded_hosts():
        host.deactivate()


def is_installed() -> bool:
    """Whether a debugger is protected now, or install() is waiting for one."""
    return is_enabled() and (bool(_requested) or any(host.is_active() for host in _loaded_hosts()))


def activate(host: str = _PYDEVD_HOST) -> None:
    """Switch a host on. A failure costs one line on stderr and leaves the debugger as it was."""
    try:
        if is_enabled():
            __import__(host, fromlist=["activate"]).activate()
    except Exception as error:
        if sys.stderr:
            reason = " ".join(f"{type(error).__name__}: {error}".split())
            sys.stderr.write(f"safeinspect: protection is off: {reason}\n")


def _loaded_hosts() -> "list[ModuleType]":
    return [sys.modules[name] for name in (_PYDEVD_HOST, _PDB_HOST) if sys.modules.get(name)]


def _after_import(module: "ModuleType") -> None:
    if module.__name__ == "pdb":
        activate(_PDB_HOST)
    elif module.__name__ == _PYDEVD_EXTENSIONS:
        # pkg_resources, or another plugin's __init__.py, hides a folder that has no __init__.py of its own.
        folder = os.path.join(os.path.dirname(os.path.dirname(__file__)), "pydevd_plugins", "extensions")
        search_path = getattr(getattr(module, "extensions", None), "__path__", None)
        if search_path is not None and folder not in search_path:
            search_path.append(folder)


class _Watcher:
    """An import finder that finds nothing itself, and calls _after_import for the debuggers' modules."""

    @classmethod
    def find_spec(
        cls, name: str, path: "Sequence[str] | None" = None, target: "ModuleType | None" = None
    ) -> "ModuleSpec | None":
        if name != _PYDEVD_EXTENSIONS and not (name == "pdb" and _requested):
            return None
        for finder in sys.meta_path[sys.meta_path.index(cls) + 1 :] if cls in sys.meta_path else ():
            spec = finder.find_spec(name, path, target) if hasattr(finder, "find_spec") else None
            if spec is not None:
                if hasattr(spec.loader, "exec_module"):
                    loader: Any = _NotifyingLoader(spec)
                    spec.loader = loader
                return spec
        return None


class _NotifyingLoader:
    """Stands in for a module's loader until the module has run."""

    def __init__(self, spec: "ModuleSpec") -> None:
        self._spec = spec
        self._loader: Any = spec.loader

    def __getattr__(self, name: str) -> object:
        return getattr(self._loader, name)

    def exec_module(self, module: "ModuleType") -> None:
        self._spec.loader = module.__loader__ = self._loader
        self._loader.exec_module(module)
        _after_import(module)
