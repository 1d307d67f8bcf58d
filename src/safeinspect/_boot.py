"""Waiting for a debugger to be imported. This runs at every interpreter start, so it imports next to nothing."""

import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence
    from importlib.machinery import ModuleSpec
    from types import ModuleType
    from typing import Any

# For each trigger module: the module whose HOST protects that tool, and whether it waits for install().
_HOSTS = {
    "_pydevd_bundle.pydevd_extension_utils": ("safeinspect.hosts.pydevd", False),
    "pdb": ("safeinspect.hosts.pdb", True),
    "spyder_kernels.console.kernel": ("safeinspect.hosts.spyder", False),
}

# True after install(), False after uninstall().
_requested: "bool | None" = None
_reported: "set[str]" = set()


def is_enabled() -> bool:
    """Whether neither the SAFEINSPECT variable nor uninstall() has turned protection off."""
    switch = os.environ.get("SAFEINSPECT", "").strip().lower()
    return _requested is not False and switch not in ("0", "false", "no", "off")


def start() -> None:
    """Wait for the trigger modules."""
    if is_enabled() and _TriggerFinder not in sys.meta_path:
        sys.meta_path.insert(0, _TriggerFinder)


def install(**settings: object) -> None:
    """Protect pydevd, Spyder and pdb, whether they are imported before or after this call.

    Keyword arguments are settings. They beat pyproject.toml and the environment, and last until changed.
    """
    global _requested
    if settings:
        from safeinspect.config.settings import configure

        configure(settings)
    _requested = True
    start()
    for trigger, (host, _) in _HOSTS.items():
        if trigger in sys.modules:
            activate(host)


def uninstall() -> None:
    """Give the debuggers their own behaviour back."""
    global _requested
    _requested = False
    # Another thread may be walking the old list.
    sys.meta_path = [finder for finder in sys.meta_path if finder is not _TriggerFinder]
    for host in _loaded_hosts():
        host.deactivate()


def is_installed() -> bool:
    """Whether a debugger is protected now, or install() is waiting for one."""
    return is_enabled() and (bool(_requested) or any(host.is_active for host in _loaded_hosts()))


def activate(host: str) -> None:
    """Switch on the host that this module holds."""
    _tell(host, lambda host: host.activate())


def _tell(module: str, action: "Callable[[Any], object]") -> None:
    """A failure costs one line on stderr and leaves the debugger as it was."""
    try:
        if is_enabled():
            action(__import__(module, fromlist=["HOST"]).HOST)
    except Exception as error:
        reason = " ".join(f"{type(error).__name__}: {error}".split())
        if sys.stderr and reason not in _reported:
            _reported.add(reason)
            sys.stderr.write(f"safeinspect: protection is off: {reason}\n")


def _loaded_hosts() -> "list[Any]":
    return [sys.modules[module].HOST for module, _ in _HOSTS.values() if sys.modules.get(module)]


class _TriggerFinder:
    """An import finder that finds nothing itself, and tells a host when its trigger module has run."""

    @classmethod
    def find_spec(
        cls, name: str, path: "Sequence[str] | None" = None, target: "ModuleType | None" = None
    ) -> "ModuleSpec | None":
        if name not in _HOSTS or (_HOSTS[name][1] and not _requested):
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
        _tell(_HOSTS[self._spec.name][0], lambda host: host.on_import(module))
