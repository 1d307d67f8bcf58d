"""Waiting for a tool to be imported or used. This runs at every interpreter start, so it imports next to nothing.

A debugger such as debugpy is imported in order to be used, and its host is loaded there and then. But pytest, doctest
and many libraries import pdb or IPython only in case they need it. The host for such a tool waits for the first call of
one method, so that those programs load nothing more of ours.
"""

import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence
    from importlib.machinery import ModuleSpec
    from types import ModuleType
    from typing import Any

# For each trigger module: the module whose HOST protects that tool, and the method that it waits for, if any.
_HOSTS = {
    "_pydevd_bundle.pydevd_extension_utils": ("safeinspect.hosts.pydevd", ""),
    "_pydev_bundle.pydev_console_utils": ("safeinspect.hosts.pydevd", ""),
    "pdb": ("safeinspect.hosts.pdb", "Pdb.setup"),  # doctest makes a Pdb for every test, but only a stop sets it up.
    "spyder_kernels.console.kernel": ("safeinspect.hosts.spyder", ""),
    "IPython.core.interactiveshell": ("safeinspect.hosts.ipython", "InteractiveShell.__init__"),
    "pudb.var_view": ("safeinspect.hosts.pudb", "FrameVarInfoKeeper.__init__"),
}

_OFTEN_MOCKED: "tuple[str, ...]" = ("os", "os.path", "time")
_AT_START = {name: dict(vars(sys.modules[name])) for name in _OFTEN_MOCKED if name in sys.modules}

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
        for trigger, (host, method) in _HOSTS.items():
            if method and trigger in sys.modules:  # Another start-up file has imported it.
                _wait_for_use(sys.modules[trigger], method, host)


def install(**settings: object) -> None:
    """Protect the debuggers and IPython, whether they are imported before or after this call.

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


def load_late(load: "Callable[[], Any]", *, without_mocks: bool = True) -> "Any":
    """Call a function that imports our modules, whatever the program has done to Python by now."""
    from safeinspect.base import late_loading

    return late_loading.run(load, _AT_START if without_mocks else {})


def _tell(module: str, action: "Callable[[Any], object]") -> None:
    """A failure costs one line on stderr and leaves the debugger as it was."""

    def tell() -> None:
        action(__import__(module, fromlist=["HOST"]).HOST)

    try:
        if is_enabled():
            # The mocks stay while a debugger is imported, since the program's other threads are running then.
            load_late(tell, without_mocks=any(method for host, method in _HOSTS.values() if host == module))
    except Exception as error:
        reason = " ".join(f"{type(error).__name__}: {error}".split())
        if sys.stderr and reason not in _reported:
            _reported.add(reason)
            sys.stderr.write(f"safeinspect: protection is off: {reason}\n")


def _wait_for_use(module: "ModuleType", method: str, host: str) -> None:
    """Have the first call of this method switch the host on."""
    from functools import wraps  # Each of these tools has imported it.

    class_name, _, name = method.partition(".")
    owner: Any = getattr(module, class_name, None)
    original: Any = getattr(owner, name, None)
    if not isinstance(owner, type) or original is None:
        return  # A program may have a `pdb` of its own, for the Protein Data Bank.

    @wraps(original)
    def first_use(*arguments: object, **keywords: object) -> object:
        is_in_place = vars(owner).get(name) is first_use  # Otherwise something has wrapped it since.
        if is_in_place:
            setattr(owner, name, original)
        activate(host)
        return (getattr(owner, name) if is_in_place else original)(*arguments, **keywords)

    setattr(owner, name, first_use)


def _loaded_hosts() -> "list[Any]":
    return [sys.modules[module].HOST for module, _ in _HOSTS.values() if sys.modules.get(module)]


class _TriggerFinder:
    """An import finder that finds nothing itself, and tells a host when its trigger module has run."""

    @classmethod
    def find_spec(
        cls, name: str, path: "Sequence[str] | None" = None, target: "ModuleType | None" = None
    ) -> "ModuleSpec | None":
        if name not in _HOSTS:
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
        host, method = _HOSTS[self._spec.name]
        if method:
            _wait_for_use(module, method, host)
        else:
            _tell(host, lambda host: host.on_import(module))
