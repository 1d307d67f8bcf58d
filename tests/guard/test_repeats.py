"""Values that would make one and the same refused call share its refusal, and no other value does."""

import pytest

pytestmark = pytest.mark.debuggers("debugpy", "pycharm")

# The first of the 40, the ten from the healthy one on, which are too few to share a refusal, and the debugger's own.
MOST_LOOKS = 13
# The program counts the looks that are made, in a copy or under the guard.
PROGRAM = """
import os, types
from safeinspect.inspection import request

tried = []
def counting(run):
    def counted(*arguments):
        for result in run(*arguments):
            tried.append(1)
            yield result
    return counted
for name in ("_in_copy", "_under_guard"):
    setattr(request.Request, name, counting(getattr(request.Request, name)))

def fetch(is_remote=True, *more):
    if is_remote:
        os.mkdir("made")
    return "fetched"

class Item:
    def __init__(self, index):
        self.index, self.is_remote = index, index != 30
    def __repr__(self):
        {body}

class Wide:
    is_remote = True
    def read(self):
        return fetch()
for index in range(40):
    setattr(Wide, f"a{{index:02}}", property(Wide.read if index != 30 else lambda self: "fetched".expandtabs()))

items, wide = types.SimpleNamespace(**{{f"a{{index:02}}": Item(index) for index in range(40)}}), Wide()
holder = [items]
del items
print("tried", len(tried), os.path.exists("made"))  # BREAK
"""


def listed(debug, body, *path):
    """The names of the rows that have a value, how many looks the listing took, and the rows."""
    client = debug(PROGRAM.format(body=body))
    parent = client.find(*path)
    before = int(client.evaluate("len(tried)").text.removeprefix("int: "))
    rows = [row for row in client.children(parent) if row.name.startswith("a")]
    looks = int(client.evaluate("len(tried)").text.removeprefix("int: ")) - before
    assert client.finish() == 0
    assert " False" in client.stdout
    assert len(rows) == 40
    return [row.name for row in rows if "not evaluated" not in row.text], looks, rows


def test_texts(debug, mode):
    shown, looks, _ = listed(debug, 'return os.mkdir("made") if self.is_remote else "here"', "holder", "0")
    assert shown == ["a30"]
    assert 0 < looks <= MOST_LOOKS


def test_getters_are_each_named(debug, mode):
    shown, looks, rows = listed(debug, 'return "item"', "wide")
    assert shown == ["a30"]
    assert 0 < looks <= MOST_LOOKS
    assert all(f"Wide.{row.name} " in row.text for row in rows if row.name != "a30")


@pytest.mark.parametrize(
    "body",
    [
        "return fetch(self.is_remote)",  # The same call has other arguments.
        "return fetch((self.index - 30) / 2)",  # Each is freed at once, and the next may get its address.
        'return "here".expandtabs() + (fetch() if self.is_remote else "")',  # The first unknown call is harmless.
        "for is_remote in (False, self.is_remote): fetch(is_remote)\n        return 'here'",
        "step = False\n        while step is not None:\n            fetch(step)\n"
        "            step = None if step or not self.is_remote else True\n        return 'here'",
    ],
    ids=["arguments", "computed", "later call", "for", "while"],
)
@pytest.mark.debuggers("debugpy")
def test_a_value_that_goes_another_way_is_shown(debug, mode, body):
    assert listed(debug, body, "holder", "0")[0] == ["a30"]
