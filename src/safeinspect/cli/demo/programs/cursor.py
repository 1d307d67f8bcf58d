"""A forwarding object, looked at before its __init__ has run."""

import sys


class Cursor:
    def __init__(self, connection: object) -> None:
        self.connection = connection  # BREAK

    def __getattr__(self, name: str) -> object:
        return getattr(self.connection, name)

    @property
    def closed(self) -> bool:
        return self.connection is None


if __name__ == "__main__":
    sys.setrecursionlimit(1_000_000)
    print("closed:", Cursor("a database").closed)
