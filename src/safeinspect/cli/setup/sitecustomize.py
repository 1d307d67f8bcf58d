"""Call safeinspect.install() from an interpreter's sitecustomize.py, which protects every debugger and pdb."""

from __future__ import annotations

import ast
import io
import json
import os
import re
import subprocess
import sys
import tokenize
import warnings
from dataclasses import dataclass
from pathlib import Path

from safeinspect.cli.setup import python_path
from safeinspect.cli.setup.plan import Plan, SetupError, UnreadableError, line_end, to_bytes

_BEGIN, _END = "# begin safeinspect", "# end safeinspect"
_BLOCK = f"""\
{_BEGIN}: `safeinspect setup sitecustomize` rewrites these lines, and --remove deletes them.
def _install_safeinspect():
    import sys

    # For an interpreter in which it is not installed.
    sys.path.append({{home}})
    try:
        import safeinspect

        safeinspect.install()
    except Exception as error:
        if sys.stderr:
            sys.stderr.write("safeinspect: protection is off: " + repr(error) + "\\n")
    finally:
        sys.path.pop()


_install_safeinspect()
{_END}
"""
_ANY_BLOCK = re.compile(rf"(\r\n|\n|\r|\A){_BEGIN}\b.*?[\r\n]{_END}(?:\r\n|\n|\r|\Z)", re.DOTALL)
_PROBE = """\
import json, sys, sysconfig
from importlib.machinery import PathFinder
path = [entry for entry in sys.path if entry]
spec = PathFinder.find_spec("sitecustomize", path)
found = spec.origin if spec and spec.has_location else None
print("\\nsafeinspect-probe " + json.dumps([sys.version_info[:2], sysconfig.get_path("purelib"), found]))
"""


@dataclass(frozen=True)
class _Interpreter:
    version: tuple[int, ...]
    site_packages: Path
    sitecustomize: Path | None  # The one that it runs today.


def plan(python: str | None, *, remove: bool) -> Plan:
    python = python or _own_interpreter()
    interpreter = _probe(python)
    running = interpreter.sitecustomize
    as_package = interpreter.site_packages / "sitecustomize" / "__init__.py"
    target = as_package if as_package.exists() else interpreter.site_packages / "sitecustomize.py"
    result = Plan()
    if remove:
        result.edit(target, without_block)
        return result
    if interpreter.version < (3, 9):
        raise SetupError(f"{python} is Python {'.'.join(map(str, interpreter.version))}; 3.9 or later is needed")
    if running is not None and running.resolve() != target.resolve():
        raise SetupError(
            f"{python} runs {running} at start-up. Python runs only one sitecustomize, so either that or {target} "
            "would never run. Install safeinspect in that interpreter, or start it with "
            f"{python_path.PACKAGE / 'bootstrap'} first on PYTHONPATH, which runs both."
        )
    result.edit(target, lambda text: with_block(text, str(python_path.PACKAGE.parent)))
    return result


def with_block(text: str | None, home: str) -> str:
    if text is None:
        return _block(home, "utf-8")
    newline = line_end(text)
    block = _block(home, _check(text)).replace("\n", newline)
    found = _ANY_BLOCK.search(text)
    return text[: found.end(1)] + block + text[found.end() :] if found else text + newline + block


def without_block(text: str | None) -> str | None:
    if text is None:
        return None
    _check(text)
    found = _ANY_BLOCK.search(text)
    if found is None:
        return text
    before, after = text[: found.start()], text[found.end() :]
    if not found[1]:
        return after or None
    return before + (found[1] if after and not before.endswith(("\n", "\r")) else "") + after


def _block(home: str, encoding: str) -> str:
    literal = repr(home) if encoding.startswith("utf-8") else ascii(home)
    # Formatters prefer double quotes.
    return _BLOCK.format(home=literal if '"' in home else f'"{literal[1:-1]}"')


def _check(text: str) -> str:
    """Refuse a file that Python would not run, or that holds half a block. Return its encoding."""
    source = to_bytes(text)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            ast.parse(source)
        encoding, _ = tokenize.detect_encoding(io.BytesIO(source).readline)
    except SyntaxError as error:
        raise UnreadableError(error.lineno or 1, error.msg) from None
    except ValueError as error:
        raise UnreadableError(1, str(error)) from None
    if _BEGIN in text and not _ANY_BLOCK.search(text):
        raise UnreadableError.at(text, text.index(_BEGIN), f"'{_BEGIN}' has no '{_END}'")
    return encoding


def has_own_environment() -> bool:
    """Whether pipx or uv installed us, so that this interpreter is no project's."""
    return any(Path(sys.prefix, receipt).exists() for receipt in ("pipx_metadata.json", "uv-receipt.toml"))


def _own_interpreter() -> str:
    if has_own_environment():
        raise SetupError(
            "safeinspect has an environment of its own here. Name the project's interpreter with --python."
        )
    return sys.executable


def _probe(python: str) -> _Interpreter:
    try:
        result = subprocess.run(
            [python, "-c", _PROBE],
            env={**os.environ, "PYTHONDONTWRITEBYTECODE": "1"},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=60,
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise SetupError(f"cannot run {python}: {getattr(error, 'strerror', 'no answer in 60 s')}") from None
    answer = re.search(r"^safeinspect-probe (.*)", result.stdout, re.MULTILINE)
    if answer is None:
        last_line = result.stderr.strip().rpartition("\n")[2]
        raise SetupError(f"{python} is not a working Python 3 interpreter. {last_line}".strip())
    version, site_packages, running = json.loads(answer[1])
    return _Interpreter(tuple(version), Path(site_packages), Path(running) if running else None)
