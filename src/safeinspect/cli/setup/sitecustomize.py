"""Call safeinspect.install() from an interpreter's sitecustomize.py, which protects every debugger and pdb."""

from __future__ import annotations

import ast
import io
import re
import sys
import tokenize
import warnings

from safeinspect.cli.interpreter import examine, has_own_environment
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


def plan(python: str | None, *, remove: bool) -> Plan:
    if not python and has_own_environment():
        raise SetupError(
            "safeinspect has an environment of its own here. Name the project's interpreter with --python."
        )
    interpreter = examine(python or sys.executable)
    running = interpreter.sitecustomize
    as_package = interpreter.site_packages / "sitecustomize" / "__init__.py"
    target = as_package if as_package.exists() else interpreter.site_packages / "sitecustomize.py"
    result = Plan()
    if remove:
        result.edit(target, without_block)
        return result
    interpreter.require_support()
    if running is not None and running.resolve() != target.resolve():
        raise SetupError(
            f"{interpreter.path} runs {running} at start-up. Python runs only one sitecustomize, so either that or "
            f"{target} would never run. Install safeinspect in that interpreter, or start it with "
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
