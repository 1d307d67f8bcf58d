"""Finding pyproject.toml and reading its [tool.safeinspect] table."""

from __future__ import annotations

from collections.abc import Callable
from io import FileIO
from os.path import dirname, isfile, join

from safeinspect.config.program import project_folders

_PARSERS = ("tomllib", "tomli", "pip._vendor.tomli")
_MISNAMED_TABLES = ("[safeinspect]", "[tools.safeinspect]")


def find() -> str:
    """The path of the pyproject.toml nearest to the debugged program, or ""."""
    for folder in project_folders():
        while True:
            path = join(folder, "pyproject.toml")
            if isfile(path):
                return path
            if dirname(folder) == folder:
                break
            folder = dirname(folder)
    return ""


def read_table(path: str) -> dict[str, object]:
    """The file's [tool.safeinspect] table, empty if there is none. ValueError says why it cannot be read."""
    try:
        with FileIO(path) as file:
            # A stray byte in an author's name should not cost the settings. In one of our values it is rejected later.
            text = file.read().decode("utf-8", "surrogateescape")
    except OSError as error:
        raise ValueError(f"cannot be read ({error.strerror})") from None
    text = text.lstrip("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
    if not _mentions_table(text.replace("\0", "")):
        return {}
    if "\0" in text:
        raise ValueError("is UTF-16 or UTF-32 text and must be saved as UTF-8")
    loads = _toml_parser()
    try:
        tool = loads(text).get("tool")
    except ValueError as error:
        raise ValueError(f"is not valid TOML ({error})") from None
    tables = [table for name, table in tool.items() if name.lower() == "safeinspect"] if type(tool) is dict else []
    if len(tables) > 1 or any(type(table) is not dict for table in tables):
        raise ValueError("must have [tool.safeinspect] as a single table")
    misnamed = [line for line in _bare_lines(text) if line in _MISNAMED_TABLES]
    if misnamed and not tables:
        raise ValueError(f"has {misnamed[0]} where [tool.safeinspect] is expected")
    table: dict[str, object] = tables[0] if tables else {}
    return table


def _bare_lines(text: str) -> list[str]:
    """The lines that name safeinspect, in lower case and without comments, spaces or quotes."""
    lines = (line.partition("#")[0] for line in text.lower().split("\n") if "safeinspect" in line)
    return ["".join(line.split()).replace('"', "").replace("'", "") for line in lines]


def _mentions_table(text: str) -> bool:
    """Whether the file is worth parsing. Listing safeinspect as a dependency does not count."""
    has_bare_tool_table = "[tool]" in "".join(text.split())
    return any(
        "tool.safeinspect" in line
        or line.startswith((*_MISNAMED_TABLES, "tool={"))
        or (has_bare_tool_table and line.startswith(("safeinspect.", "safeinspect=")))
        for line in _bare_lines(text)
    )


def _toml_parser() -> Callable[[str], dict[str, object]]:
    for name in _PARSERS:
        try:
            loads: Callable[[str], dict[str, object]] = __import__(name, fromlist=["loads"]).loads
        except (ImportError, AttributeError):
            continue
        return loads
    raise ValueError("cannot be read without a TOML parser (pip install tomli)")
