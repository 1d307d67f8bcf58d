"""Exceptions and values that only look like the program's."""

from collections.abc import Iterable


def exception_like(type_name: str, message: str, module: str = "builtins") -> Exception:
    """What a tool is given to report in place of an exception that exists only in a copy, or whose text is code."""
    cls: type[Exception] = type(type_name, (Exception,), {"__module__": module})
    return cls(message)


class KnownText:
    """What a tool is given to format in place of an object whose text is known, by the name of each method."""

    def __init__(self, texts: dict[str, str]) -> None:
        self.texts = texts


def class_like(name: str, qualified_name: str, module: str, text_methods: Iterable[str]) -> type[KnownText]:
    """It has only those methods, since a tool may choose between `repr` and `str` by which of them a class defines."""
    methods = {method: lambda self, method=method: self.texts[method] for method in text_methods}
    return type(name, (KnownText,), {"__qualname__": qualified_name, "__module__": module, **methods})
