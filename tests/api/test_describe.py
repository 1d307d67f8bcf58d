"""`describe`, and the rules that it shares with the debuggers."""

import dataclasses

import pytest

import safeinspect
from safeinspect import Placeholder, describe
from safeinspect.config import settings

pytestmark = pytest.mark.usefixtures("generous_limits", "forget_settings")


@dataclasses.dataclass
class Order:
    items: list

    def method(self):
        pass

    @property
    def total(self):
        return {"net": sum(self.items)}

    @property
    def tax(self):
        raise ValueError("no rate")


def texts(value):
    return {child.name: child.text for child in describe(value).children}


def test_rows_to_a_depth():
    """Methods and dunder names are left out."""
    order = describe(Order([1, 2]), depth=2)
    assert (order.type, order.text, order.placeholder) == ("Order", "Order(items=[1, 2])", None)
    items, tax, total = order.children
    assert [(row.name, row.text) for row in items.children] == [("0", "1"), ("1", "2"), ("len()", "2")]
    assert total.children[0] == ("'net'", "int", "3", None, ())
    assert "ValueError: no rate" in tax.text
    assert describe(Order([]), depth=0).children == ()


@pytest.mark.parametrize("depth", [-1, 1.5, None])
def test_a_bad_depth(depth):
    """The error names the argument."""
    with pytest.raises(ValueError, match="depth must be"):
        describe(1, depth)


def test_a_placeholder_is_given_as_an_object():
    """For a member with no value, and for an object whose text failed."""

    class Quitter:
        def __repr__(self):
            raise SystemExit("no")

        member = property(__repr__)

    quitter = describe(Quitter())
    assert quitter.placeholder == quitter.children[0].placeholder == Placeholder("raised", "SystemExit: no")
    assert (quitter.type, quitter.children[0].type) == ("Quitter", "Placeholder")


def test_a_class_can_declare_rules():
    """One word for the whole class, or a table by member; a subclass inherits them and the settings beat them."""

    class Client:
        __safeinspect__ = {"cheap": "live", "token": "never", "*": "lazy"}  # noqa: RUF012
        stored = 1
        calls = 0
        token = remote = property(lambda self: 2)

        @property
        def cheap(self):
            Client.calls += 1
            return 3

    class Special(Client):
        pass

    class Remote:
        __safeinspect__ = "lazy"

        def __repr__(self):
            return "Remote()"

    found = texts(Special())
    assert (found["stored"], found["cheap"], Client.calls) == ("1", "3", 1)
    assert "has the rule 'never'" in found["token"]
    assert "has the rule 'lazy'" in found["remote"]
    assert describe(Order([1, Remote()])).text.startswith(
        "Order(items=[1, <not evaluated: Remote.__repr__ has the rule"
    )
    settings.configure({"live": ["*.Client.remote"]})
    assert texts(Special())["remote"] == "2"


def test_a_members_rule_beats_its_types():
    """And a class can be named by the package that exports it."""
    settings.configure({"never": ["*.Order"], "live": ["*.Order.total"], "lazy": ["json.JSONDecodeError"]})
    found = texts(Order([1]))
    assert found["total"] == "{'net': 1}"
    assert "has the rule 'never'" in found["tax"]
    from json import JSONDecodeError

    class Failure(JSONDecodeError):
        member = property(lambda self: 1)

    assert "has the rule 'lazy'" in texts(Failure("message", "", 0))["member"]


def test_a_class_that_is_changed_is_judged_again():
    """No verdict outlives a look, and none keeps the class alive."""
    import gc
    import weakref

    cls = type("Changing", (), {})
    value, reference = cls(), weakref.ref(cls)
    settings.configure({"mode": "static"})
    assert "Changing object" in describe(value).text
    cls.__repr__ = lambda self: "changed"
    assert describe(value).text.startswith("<not evaluated:")
    del cls, value
    gc.collect()
    assert reference() is None


def test_the_public_names():
    """Each loads, and nothing else does."""
    assert all(callable(getattr(safeinspect, name)) for name in safeinspect.__all__)
    with pytest.raises(AttributeError, match="no attribute 'missing'"):
        safeinspect.missing  # noqa: B018


def test_hooks_of_classes_and_modules_count_as_code():
    """These are reached through values that look harmless themselves."""
    import datetime
    import types

    from safeinspect.static import text
    from safeinspect.static.traits import TraitsCache

    class Hook:
        def __get__(self, instance, owner):
            raise AssertionError

    class Meta(type):
        __module__ = property(Hook.__get__)

    class Day(datetime.date):
        def isoformat(self):
            raise AssertionError

    module = types.ModuleType("loaded")
    module.__file__, module.__loader__ = "loaded.py", Hook()
    for value in (type("Iterable", (), {"__iter__": Hook()}), Meta("Named", (), {})(), Day(2020, 1, 1), module):
        assert text.Survey([value], text.Reach(1000), TraitsCache()).active
