"""The fork's text for a value. It is reprlib's, so only the exact built-in containers are cut before they are read."""

import contextlib
import reprlib
import sys

WIDTH = 1000
ITEMS = 256


def text_of(value, trim=True):
    try:
        try:
            text = _Abridger(trim).repr(value)
        except Exception:
            text = str(value)
    except BaseException:
        try:
            text = repr(value)
        except BaseException:
            return f"Unable to get repr for {value.__class__}"
    return text[:WIDTH] + "..." if trim and len(text) > WIDTH else text


class _Abridger(reprlib.Repr):
    def __init__(self, trim):
        super().__init__()
        self.trim = trim
        self.maxlong = self.maxstring = self.maxother = ITEMS

    def _joined(self, texts, count):
        most, room = (ITEMS, WIDTH) if self.trim else (count, sys.maxsize)
        taken = []
        while len(taken) < min(most, count) and room > 0:
            taken.append(next(texts))
            room -= len(taken[-1])
        return ", ".join([*taken, "..."] if count > most or room <= 0 else taken)

    def _repr_iterable(self, items, level, left, right, _most, trail=""):
        if level <= 0 and items:
            return f"{left}...{right}"
        inside = self._joined((self.repr1(item, level - 1) for item in items), len(items))
        return left + inside + trail * (len(items) == 1) + right

    def repr_dict(self, mapping, level):
        if level <= 0 and mapping:
            return "{...}"
        keys = list(mapping)
        with contextlib.suppress(Exception):
            keys = sorted(keys)
        pairs = (f"{self.repr1(key, level - 1)}: {self.repr1(mapping[key], level - 1)}" for key in keys)
        return "{" + self._joined(pairs, len(keys)) + "}"

    def repr_str(self, string, level):
        if level == self.maxlevel:  # By itself a string has no quotes.
            return string[:ITEMS] if self.trim else string
        return super().repr_str(string, level) if self.trim else f"'{string}'"

    def repr_instance(self, value, level):
        with contextlib.suppress(Exception):
            if (preview := _preview(value)) is not None:
                return preview
        cls = value.__class__
        if cls.__repr__ == object.__repr__ and cls.__str__ != object.__str__:
            return str(value)
        return super().repr_instance(value, level) if self.trim else repr(value)


def _preview(value):
    """The start of an array or a table, on one line."""
    cls = type(value)
    if cls.__name__ == "Series":
        return " ".join(map(str, value.iloc[:ITEMS].items()))
    if cls.__name__ == "DataFrame":
        lines = str(value.head(3)).splitlines()[1:]
        return " ".join([str(list(value.columns)), *(f"[{line}]" for line in lines)])
    if "numpy." in str(cls):
        return str(value[:ITEMS] if value.ndim else value).replace("\n", ",").strip()
    return None
