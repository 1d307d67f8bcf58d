"""Simple reprs and getters are proved pure, and nothing else is."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from safeinspect.static import purity

CALLS = []
SPIED = "repr str format bool len eq ne lt gt hash index int float abs add radd mul rmul mod rmod getitem iter call"


def spying(name):
    def hook(self, *arguments):
        CALLS.append(name)
        return {"repr": "", "str": "", "format": "", "bool": True, "float": 1.0}.get(name, 1)

    return hook


HOOKS = {f"__{name}__": spying(name) for name in SPIED.split()}
Spy = type("Spy", (), {**HOOKS, "__getattr__": spying("getattr")})
Text, Number, Items = (type("Sly", (base,), HOOKS) for base in (str, int, list))


class Point:
    x = 3

    def __repr__(self):
        return f"Point({self.x})"


class Sample:
    __slots__ = ("__dict__", "slot")
    twice = property(lambda self: self.size * 2)
    endless = property(lambda self: self.endless)
    counted = property(spying("property"))

    def __init__(self):
        self.size, self.name, self.slot, self.nothing, self.big = 4, "ann", 2.5, None, 10**9
        self.items, self.table, self.point = [1, "a"], {"key": 1}, Point()
        self.spy, self.text, self.number, self.sly = Spy(), Text("t"), Number(1), Items()
        self.spies, self.keyed, self.loop = [self.spy], {self.spy: 1}, []
        self.loop.append(self.loop)

    def scaled(self, factor):
        return self.size * factor

    def bump(self):
        self.size += 1


def sample_with(body):
    namespace = {}
    exec(f"def getter(self):\n    {body}", namespace)
    sample = type("Subject", (Sample,), {"member": property(namespace["getter"])})()
    CALLS.clear()
    return sample


@pytest.mark.parametrize(
    "expression",
    [
        *("self.name", "self.spy", "self.slot / 2 + self.twice - 1", "self.scaled(3), -1, '', None, True"),
        *("f'{type(self).__name__}({self.name!r}, {self.slot:.2f}, {self.point}, {self.items!s:>9})'",),
        *("'<%s %r>' % (self.__class__.__name__, self.name)", "'{} {!r}'.format(self.size, self.name)"),
        *("len(self.items) > 0 and self.items[0]", "self.nothing or self.table['key']", "not self.point"),
        *("self.name if self.nothing is None else self.counted", "self.nothing is not None", "repr(self.point) + 'x'"),
        *("hex(id(self))", "self.name.title().strip('A')", "', '.join((self.name, 'bo'))"),
    ],
)
def test_pure(expression):
    assert purity.has_pure_attribute(sample_with(f"return {expression}"), "member")
    assert CALLS == []


@pytest.mark.parametrize(
    "body",
    [
        *("self.size = 1", "self.bump()", "self.items.append(1)", "self.items += [1]", "del self.size", "print()"),
        *("global X; X = 1", "import os", "raise ValueError", "yield 1", "while True: pass", "return self.endless"),
        *("return self.missing", "return 1 // (self.size - 4)", "return self.counted", "return self.spy.anything"),
        *("return self.name * self.big", "return 2 ** self.big", "return 1 << self.big", "return f'{self.loop}'"),
        *("return f'{self.size:{self.big}}'", "return '%*d' % (self.big, 1)", "return '{:{}}'.format(1, self.big)"),
        *("return '%1000000000d' % self.size", "return repr(self.spies)", "return self.keyed[1]"),
        *("return self.name.center(self.big)", "return ''.join(self.sly)", "return self.name.strip(self.text)"),
        "text = self.name\n    while True: text = text + text",
    ],
)
def test_not_pure(body):
    sample = sample_with(body)
    assert not purity.has_pure_attribute(sample, "member")
    assert (CALLS, sample.size, sample.items) == ([], 4, [1, "a"])


def test_the_proof_is_for_the_path_that_this_value_takes():
    sample = sample_with("if self.nothing is None:\n        self.nothing = [1]\n    return self.nothing")
    assert not purity.has_pure_attribute(sample, "member")
    assert sample.member == [1]
    assert purity.has_pure_attribute(sample, "member")


ATOMS = st.sampled_from([*(f"self.{name}" for name in (*vars(Sample()), "twice", "counted")), "1", "'%s'", "'key'"])
FORMS = (
    *(f"({{}} {symbol} {{}})" for symbol in ("+", "*", "%", "-", "==", "<", "is", "or", "and", ",")),
    *("({})[{}]", "({} if {} else 0)", "(not {})", "({}).size", "({})()", "self.scaled({})", "max({}, {})"),
    *(f"{function}({{}})" for function in ("len", "str", "repr", "abs", "bool", "float", "hex", "type")),
    *("'{{}}'.format({})", "({}).join({})", "({}).startswith({})"),
)
EXPRESSIONS = st.recursive(
    ATOMS, lambda parts: st.builds(str.format, st.sampled_from(FORMS), parts, parts), max_leaves=4
)


@pytest.mark.filterwarnings("ignore::SyntaxWarning")
@settings(max_examples=600, derandomize=True, deadline=None, database=None)
@given(EXPRESSIONS, st.sampled_from(["{}", 'f"{{({})}}"', 'f"{{({})!r:>4}}"']))
def test_neither_a_proof_nor_what_it_has_proved_runs_other_code(expression, wrapping):
    sample = sample_with(f"return {wrapping.format(expression)}")
    if purity.has_pure_attribute(sample, "member"):
        sample.member  # noqa: B018
    assert CALLS == []
