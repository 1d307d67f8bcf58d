"""Two outcomes side by side."""

from __future__ import annotations

import itertools
import textwrap

from safeinspect.cli import terminal
from safeinspect.cli.clients import Row
from safeinspect.cli.demo.cases import Outcome
from safeinspect.cli.terminal import Style

_NARROWEST_COLUMN, _WIDEST_COLUMN = 24, 64
_MARGIN, _DIVIDER = "  ", " | "

Line = tuple[str, Style]


def side_by_side(stock: Outcome, protected: Outcome) -> str:
    room = (terminal.width() - len(_MARGIN + _DIVIDER) - 1) // 2
    width = max(_NARROWEST_COLUMN, min(room, _WIDEST_COLUMN))
    sections: list[tuple[list[Line], list[Line]]] = [
        ([("without safeinspect", "dim")], [("with safeinspect", "dim")]),
        (_pane(stock, width), _pane(protected, width)),
        (_ending(stock, width), _ending(protected, width)),
    ]
    blank: Line = ("", "plain")
    return "\n".join(
        f"{_MARGIN}{terminal.paint(left[0].ljust(width), left[1])}{_DIVIDER}{terminal.paint(*right)}".rstrip()
        for section in sections
        for left, right in itertools.zip_longest(*section, fillvalue=blank)
    )


def _pane(outcome: Outcome, width: int) -> list[Line]:
    lines: list[Line] = []
    for position, row in enumerate(outcome.rows):
        indent = "  " if position else ""
        style: Style = "yellow" if row.type == "Placeholder" else "plain"
        wrapped = textwrap.wrap(
            _label(row), width, initial_indent=indent, subsequent_indent=indent + "    ", max_lines=4, placeholder="..."
        )
        lines += [(line, style) for line in wrapped]
    return lines


def _label(row: Row) -> str:
    return f"{row.name} = {row.text}"


def _ending(outcome: Outcome, width: int) -> list[Line]:
    style: Style = "green" if outcome.unharmed else "red"
    return [(line, style) for line in textwrap.wrap(outcome.ending, width)]
