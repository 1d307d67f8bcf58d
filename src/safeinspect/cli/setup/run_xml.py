"""Reading PyCharm's run configurations, keeping where each part lies in the text."""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from xml.parsers import expat

from safeinspect.cli.setup.plan import UnreadableError, from_bytes, to_bytes

_START_TAG = re.compile(r"""<[^>"']*(?:(?:"[^"]*"|'[^']*')[^>"']*)*>""")
_ATTRIBUTE = re.compile(r"""\s([^\s=]+)\s*=\s*(?:"([^"]*)"|'([^']*)')""")
_PYTHON_TYPES = re.compile(r"Python.*|tests|DjangoTestsConfigurationType|Tox")


@dataclass
class Element:
    """An element, and the offsets of its start tag."""

    name: str
    attributes: dict[str, str]
    start: int
    end: int
    children: list[Element] = field(default_factory=list)

    def child(self, name: str) -> Element | None:
        return next((child for child in self.children if child.name == name), None)

    def span(self, text: str, attribute: str) -> tuple[int, int]:
        """Where an attribute's value is spelled, without its quotes."""
        for found in _ATTRIBUTE.finditer(text, self.start, self.end):
            if found[1] == attribute:
                return found.span(found.lastindex or 0)
        raise UnreadableError.at(text, self.start, f"<{self.name}> has no {attribute}")


def python_configurations(text: str) -> list[Element]:
    return [each for each in _configurations(text) if _PYTHON_TYPES.fullmatch(each.attributes.get("type", ""))]


def debug_servers(text: str) -> list[Element]:
    """The configurations that wait for a program to call `pydevd_pycharm.settrace`."""
    return [each for each in _configurations(text) if each.attributes.get("type") == "PyRemoteDebugConfigurationType"]


def _configurations(text: str) -> list[Element]:
    return [element for element in _elements(text) if element.name == "configuration"]


def _elements(text: str) -> list[Element]:
    data = to_bytes(text)
    parser = expat.ParserCreate()
    elements: list[Element] = []
    open_elements = [Element("", {}, 0, 0)]
    start = start_byte = 0  # Of the latest element.

    def enter(name: str, attributes: dict[str, str]) -> None:
        nonlocal start, start_byte
        start += len(from_bytes(data[start_byte : parser.CurrentByteIndex]))
        start_byte = parser.CurrentByteIndex
        tag = _START_TAG.match(text, start)
        if tag is None:
            raise UnreadableError.at(text, start, f"<{name}> comes from an entity")
        elements.append(Element(name, attributes, start, tag.end()))
        open_elements[-1].children.append(elements[-1])
        open_elements.append(elements[-1])

    parser.StartElementHandler = enter
    parser.EndElementHandler = lambda name: open_elements.pop()
    try:
        parser.Parse(data, True)
    except expat.ExpatError as error:
        raise UnreadableError(error.lineno, expat.ErrorString(error.code)) from None
    except (LookupError, ValueError) as error:
        raise UnreadableError(1, f"{error}; save it as UTF-8") from None
    return elements
