"""Exceptions that only look like the program's."""


def exception_like(type_name: str, message: str, module: str = "builtins") -> Exception:
    """What a tool is given to report in place of an exception that exists only in a copy, or whose text is code."""
    cls: type[Exception] = type(type_name, (Exception,), {"__module__": module})
    return cls(message)
