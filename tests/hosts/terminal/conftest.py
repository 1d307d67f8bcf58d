"""Values for the pdb and pytest tests, as modules beside each test's program."""

import pytest


@pytest.fixture(autouse=True)
def sample_values(write):
    write(
        """
        import ctypes
        import pathlib

        class Crashing:
            def __repr__(self):
                return ctypes.string_at(0)

        class Hanging:
            def __repr__(self):
                while True:
                    pass

        class Recursing:
            def __repr__(self):
                return self.name
            def __getattr__(self, name):
                return getattr(self.target, name)

        class Writing:
            def __repr__(self):
                pathlib.Path("written").touch()
                return "Writing()"

        class Nameless:
            stored_name = 1
            def __dir__(self):
                return ctypes.string_at(0)

        class Proxy:
            def __getattribute__(self, name):
                return ctypes.string_at(0)
            def __repr__(self):
                return "Proxy()"

        class Sleeping:
            def __repr__(self):
                __import__("time").sleep(3600)
        """,
        "hostile.py",
    )
    write(
        """
        import collections
        import dataclasses
        import decimal

        @dataclasses.dataclass(order=True, frozen=True)
        class Point:
            x: int
            label: str = "a fairly long label, to make the lines wrap"

        class Broken:
            def __repr__(self):
                raise decimal.InvalidOperation("not\\nready")

        class Tall:
            def __repr__(self):
                return "100%\\ntall"

        def values():
            loop = [Point(0)]
            loop.append(loop)
            return {
                "points": [Point(x) for x in range(9)],
                "ordered": collections.OrderedDict(b=Point(2), a=Point(1)),
                "set": {3, 2, 1},
                "text": "é" * 2000,
                "numbers": list(range(500)),
                "loop": loop,
                "tall": Tall(),
                "decimal": decimal.Decimal("1.50"),
            }
        """,
        "healthy.py",
    )
