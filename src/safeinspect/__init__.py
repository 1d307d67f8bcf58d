"""Look at any value in a debugger without killing, hanging or changing the program.

PYTEST_DONT_REWRITE: this package is imported before pytest starts, which pytest would warn of in every run.
"""

# Every interpreter start imports this file, so the public names are loaded on first use.
__version__ = "0.2.0"

__all__ = [
    "Placeholder",
    "describe",
    "install",
    "is_installed",
    "safe_dir",
    "safe_getattr",
    "safe_repr",
    "set_trace",
    "uninstall",
]

_HOMES = {
    "Placeholder": "base.placeholder",
    "describe": "api.description",
    "install": "_boot",
    "is_installed": "_boot",
    "safe_dir": "api.wrappers",
    "safe_getattr": "api.wrappers",
    "safe_repr": "api.wrappers",
    "set_trace": "hosts.pdb",
    "uninstall": "_boot",
}


def _start() -> None:
    """What the start-up files call, twice in some environments. A failure is reported once."""
    import sys

    if f"{__name__}._boot" not in sys.modules:
        try:
            __import__(f"{__name__}._boot")._boot.start()
        except Exception as error:
            sys.modules.setdefault(f"{__name__}._boot", None)  # type: ignore[arg-type]
            if sys.stderr:
                sys.stderr.write(f"safeinspect: protection is off: {error!r}\n")


TYPE_CHECKING = False
if TYPE_CHECKING:
    from safeinspect._boot import install, is_installed, uninstall
    from safeinspect.api.description import describe
    from safeinspect.api.wrappers import safe_dir, safe_getattr, safe_repr
    from safeinspect.base.placeholder import Placeholder
    from safeinspect.hosts.pdb import set_trace
else:

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        home = boot = __import__(f"{__name__}._boot", fromlist=[name])
        if _HOMES[name] != "_boot":
            home = boot.load_late(lambda: __import__(f"{__name__}.{_HOMES[name]}", fromlist=[name]))
        value = globals()[name] = getattr(home, name)
        return value

    def __dir__() -> "list[str]":
        return sorted({*globals(), *__all__})
