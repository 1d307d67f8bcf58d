"""Find the classes in a module that would crash or hang a debugger which looks at them before __init__ has run.

The exit status is 0 with no findings, 1 with findings, and 2 if a target cannot be loaded or checked.
"""

from __future__ import annotations

import argparse
import contextlib
import functools
import importlib
import json
import math
import os
import sys
import textwrap
import types
from collections.abc import Iterator, Sequence
from typing import Any

from safeinspect import static
from safeinspect.cli import terminal
from safeinspect.testing.checker import DEFAULT_TIMEOUT, check
from safeinspect.testing.verdict import Verdict, hints

_FINDINGS, _UNUSABLE = 1, 2
_WIDEST_NAME = 40


class _BadTarget(Exception):
    pass


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("targets", nargs="+", metavar="MODULE[:CLASS]", help="a module to import, or one class in it")
    parser.add_argument("--json", action="store_true", help="print the result as JSON")
    parser.add_argument(
        "--ignore", action="append", default=[], metavar="MEMBER", help="leave out members that match this pattern"
    )
    parser.add_argument(
        "--timeout",
        type=_seconds,
        default=DEFAULT_TIMEOUT,
        metavar="SECONDS",
        help="a member that takes longer has hung (default: %(default)g)",
    )


def run(arguments: argparse.Namespace) -> int:
    """Check each class, and print what was found."""
    try:
        classes = {name: cls for target in arguments.targets for name, cls in _load(target).items()}
    except _BadTarget as error:
        print(f"safeinspect: {error}", file=sys.stderr)
        return _UNUSABLE
    verdicts = [
        check(classes[name], ignore=arguments.ignore, timeout=arguments.timeout)._replace(subject=name)
        for name in _with_progress(list(classes))
    ]
    print(json.dumps(_as_data(verdicts), indent=2) if arguments.json else "\n".join(_as_table(verdicts)))
    if any(verdict.findings for verdict in verdicts):
        return _FINDINGS
    return _UNUSABLE if all(verdict.obstacle for verdict in verdicts) else 0


def _seconds(text: str) -> float:
    with contextlib.suppress(ValueError):
        if 0 < float(text) < math.inf:
            return float(text)
    raise argparse.ArgumentTypeError(f"must be a number of seconds above 0, not {text!r}")


def _load(target: str) -> dict[str, type]:
    """The classes that a target names, by their own targets."""
    module_name, colon, class_name = target.partition(":")
    if module_name.endswith(".py") and os.path.isfile(module_name):
        raise _BadTarget(f"{module_name} is a file; give the name by which it is imported")
    # As `python -m` does, but last, so that a stray file cannot hide a module of the standard library.
    if os.getcwd() not in sys.path:
        sys.path.append(os.getcwd())
    try:
        with contextlib.redirect_stdout(sys.stderr):
            module = importlib.import_module(module_name)
    except (Exception, SystemExit) as error:
        raise _BadTarget(f"cannot import {module_name!r}: {type(error).__name__}: {error}") from None
    if not colon:
        return _classes_of(module_name, vars(module))
    try:
        cls: Any = functools.reduce(getattr, class_name.split("."), module)
    except AttributeError:
        raise _BadTarget(f"{module_name} has no class {class_name!r}") from None
    if not static.is_a(cls, type):
        raise _BadTarget(f"{target} is not a class but a {static.name_of(type(cls))}")
    return {target: cls}


def _classes_of(module_name: str, namespace: dict[str, Any]) -> dict[str, type]:
    exported = namespace.get("__all__", ())
    names: dict[int, str] = {}
    for name, value in sorted(namespace.items()):
        if static.is_a(value, type) and (name in exported or not _is_borrowed(value, module_name)):
            names[id(value)] = name if name == static.name_of(value) else names.get(id(value), name)
    if not names:
        raise _BadTarget(f"{module_name} has no classes of its own; name the submodule that has them")
    return {f"{module_name}:{name}": namespace[name] for name in sorted(names.values())}


def _is_borrowed(cls: type, module_name: str) -> bool:
    """Whether the class was imported from another package. Native classes often name a home that lacks them."""
    home = static.module_of(cls)
    if home.partition(".")[0].lstrip("_") == module_name.partition(".")[0].lstrip("_"):
        return False
    homes = (sys.modules.get(home), types)
    return any(each is cls for module in homes for each in getattr(module, "__dict__", {}).values())


def _with_progress(names: Sequence[str]) -> Iterator[str]:
    """One line that is rewritten on a terminal. A log gets at most about ten."""
    on_terminal = sys.stderr.isatty()
    room = terminal.width() - 1
    for index, name in enumerate(names):
        line = f"[{index + 1}/{len(names)}] {name}"
        if on_terminal:
            print(f"\r{line[:room]:{room}}", end="", file=sys.stderr, flush=True)
        elif index % math.ceil(len(names) / 10) == 0:
            print(line, file=sys.stderr, flush=True)
        yield name
    if on_terminal:
        print(f"\r{'':{room}}\r", end="", file=sys.stderr, flush=True)


def _gaps(verdict: Verdict) -> list[str]:
    return [gap for gap in (*verdict.unchecked, verdict.obstacle) if gap]


def _as_data(verdicts: Sequence[Verdict]) -> dict[str, object]:
    classes = [
        {
            "name": verdict.subject,
            "findings": [{**finding._asdict(), "hint": finding.hint} for finding in verdict.findings],
            "unchecked": _gaps(verdict),
        }
        for verdict in verdicts
    ]
    return {"classes": classes}


def _as_table(verdicts: Sequence[Verdict]) -> Iterator[str]:
    rows = []
    for verdict in verdicts:
        lines = [(finding.kind, finding.detail) for finding in verdict.findings]
        lines += [("unchecked", gap) for gap in _gaps(verdict)]
        rows += [("" if index else verdict.subject, *line) for index, line in enumerate(lines)]
    if rows:
        room = min(max(len(name) for name, _, _ in rows), _WIDEST_NAME)
        yield terminal.paint(f"{'CLASS':{room}}  {'KIND':9}  DETAIL", "bold")
        for name, kind, detail in rows:
            if len(name) > room:
                yield name
                name = ""
            yield f"{name:{room}}  {terminal.paint(f'{kind:9}', 'dim' if kind == 'unchecked' else 'red')}  {detail}"
        yield ""
    for hint in hints(finding for verdict in verdicts for finding in verdict.findings):
        yield textwrap.fill(f"Hint: {hint}", terminal.width(), subsequent_indent="      ")
    faulty, partial = sum(bool(each.findings) for each in verdicts), sum(bool(_gaps(each)) for each in verdicts)
    total = f"{len(verdicts)} class{'' if len(verdicts) == 1 else 'es'}"
    yield f"{total}: {faulty} with findings, {partial} not fully checked."
