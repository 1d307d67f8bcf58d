"""A proof gives what a simple repr or getter would give, and leaves the value untouched. Nothing else has one."""

import collections
import copy
import functools
import re
import socket

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from safeinspect.base.causes import Reason
from safeinspect.static import ABSENT
from safeinspect.static.purity import EffectAhead, Prover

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
    checked = type("Checked", (), {"__set__": spying("set")})()
    remembered = functools.cached_property(lambda self: self.size * 3)

    def __init__(self):
        self.size, self.name, self.slot, self.nothing, self.big = 4, "ann", 2.5, None, 10**9
        self.items, self.table, self.point = [1, "a"], {"key": 1}, Point()
        self.spy, self.text, self.number, self.sly = Spy(), Text("t"), Number(1), Items()
        self.spies, self.keyed, self.loop = [self.spy], {self.spy: 1}, []
        self.loop.append(self.loop)
        self.members = {1}

    pattern = re.compile("")

    def scaled(self, factor=5):
        return self.size * factor

    def bump(self):
        self.size += 1


Sample.alias = Sample.slot


def sample_with(body):
    """The getter has the global variable `total`, and `key` from an enclosing function."""
    namespace = {"total": 10}
    exec(f"def enclosing(key):\n  def getter(self):\n    {body}\n  return getter", namespace)
    sample = type("Subject", (Sample,), {"member": property(namespace["enclosing"]("key")), "globals": namespace})()
    CALLS.clear()
    return sample


def state_of(sample):
    parts = vars(sample), vars(sample.point), sample.items, sample.table, sample.members, sample.globals
    return sample.slot, *map(copy.copy, parts)


@pytest.mark.parametrize(
    "expression",
    [
        *("self.name", "self.spy", "self.slot / 2 + self.twice - 1", "self.scaled(3), -1, '', None, True"),
        *("f'{type(self).__name__}({self.name!r}, {self.slot:.2f}, {self.point}, {self.items!s:>9})'",),
        *("'<%s %r>' % (self.__class__.__name__, self.name)", "'{} {!r}'.format(self.size, self.name)"),
        *("len(self.items) > 0 and self.items[0]", "self.nothing or self.table['key']", "not self.point"),
        *("self.name if self.nothing is None else self.counted", "self.nothing is not None", "repr(self.point) + 'x'"),
        *("hex(id(self))", "self.name.title().strip('A')", "', '.join((self.name, 'bo'))"),
        *("self.scaled()", "key in self.table, 2 not in self.items, 1 in self.members", "self.table.get(total, key)"),
        *("getattr(self, 'twi' + 'ce')", "self.name.encode()"),
    ],
)
def test_pure(expression):
    sample = sample_with(f"return {expression}")
    proved = Prover().attribute(sample, "member", may_store=False)
    assert CALLS == []
    assert proved is sample.spy or proved == sample.member


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("self.size += 1; return self.size", 5),
        ("self.bump(); self.bump(); return self.twice", 12),
        ("self.slot *= 2; return f'{self.slot} {self.items}'", "5.0 [1, 'a']"),
        ("self.slot = 9; return self.alias", 9),
        ("self.new = self.point; self.point.x -= 1; return self.new.x", 2),
        ("self.size, self.slot = self.slot, self.size; return self.size - self.slot", -1.5),
        ("first = self.remembered; self.size = 0; return first + self.remembered", 24),
        ("if self.nothing is None:\n        self.nothing = self.name.title()\n    return self.nothing", "Ann"),
        ("if 2 not in self.table:\n        self.table[2] = self.twice\n    return self.table[2.0]", 8),
        ("self.table[key] += 2; self.table[key] *= 5; return self.table.get(key)", 15),
        ("self.bump(); return self.__dict__['size']", 5),
        ("self.__dict__['size'] = 6; return self.twice", 12),
        ("setattr(self, key, 3); return self.key", 3),
        ("global total; total += 1; return total + self.globals['total']", 22),
        ("global len; len = 3; return len", 3),
        ("self.items.append(self.spy); self.members.add(key); return self.size", 4),
    ],
)
def test_stores_stay_in_the_proof(body, expected):
    sample = sample_with(body)
    before = state_of(sample)
    assert Prover().attribute(sample, "member") == expected
    assert Prover().attribute(sample, "member", may_store=False) is ABSENT
    assert (state_of(sample), CALLS) == (before, [])
    assert sample.member == expected


def test_instances_that_share_a_dictionary_share_a_store():
    sample = sample_with("self.size = 7; return self.point.size")
    sample.point.__dict__ = sample.__dict__
    assert (Prover().attribute(sample, "member"), sample.size) == (7, 4)


def test_a_cached_property_needs_the_true_dictionary():
    class Odd(Sample):
        __dict__ = property(lambda self: {"remembered": 9})

    assert Prover().attribute(Odd(), "remembered") is ABSENT


def test_text_that_stores():
    class Counted:
        looks = 0

        def __repr__(self):
            self.looks += 1
            return f"look {self.looks}"

        def __str__(self):
            return "counted"

    value = Counted()
    assert Prover().texts_despite_stores(value) == {"__repr__": "look 1", "__str__": "counted"}
    assert not Prover().has_pure_text([value])
    assert (vars(value), Prover().texts_despite_stores(Point()), Prover().texts_despite_stores(Spy())) == ({}, {}, None)


@pytest.mark.parametrize(
    "body",
    [
        *("self.checked = 1", "self.pattern.flags = 2", "self.point = None"),
        *("self.twice = 1", "self.__class__ = self.point.__class__", "self.name.new = 1", "self.number.new = 1"),
        *("self.bump(); return self", "self.bump(); return len(self.__dict__)", "self.bump(); return self.items"),
        *("self.point.x = 1; return repr(self.point)", "type(self).size = 1", "self.bump(); return f'{self.__dict__}'"),
        *("self.items.pop()", "self.items += [1]", "del self.size", "print()", "self.items[0] = 2"),
        *(f"self.items.append(2); return {read}" for read in ("len(self.items)", "self.items[-1]", "2 in self.items")),
        *("self.loop.append(2); return not self.loop", "self.members.add(2); return f'{self.members}'"),
        *("self.keyed[1] = 2", "self.members.add(self.spy)", "return 1 in self.spies", "return self.spy in self.items"),
        *("self.__dict__['checked'] = 1; return self.checked", "self.sly.append(1)", "return self.name.encode('idna')"),
        *("nonlocal key; key = 1", "return getattr(self, self.text)", "return self.table['missing']"),
        *("import os", "raise ValueError", "yield 1", "while True: pass", "return self.endless"),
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
    assert Prover().attribute(sample, "member") is ABSENT
    assert (CALLS, sample.size, sample.items) == ([], 4, [1, "a"])


def test_the_proof_is_for_the_path_that_this_value_takes():
    sample = sample_with("if self.nothing is None:\n        self.nothing = [1]\n    return self.nothing")
    assert Prover().attribute(sample, "member") is ABSENT
    assert sample.member == [1]
    assert Prover().attribute(sample, "member") is sample.nothing


class Base:
    aliases = {"shapes": "size"}  # noqa: RUF012

    def __init__(self):
        self.size, self.calls = 2, []

    def double(self):
        return self.size * 2


def with_hook(hook, body):
    namespace = {"Base": Base}
    exec(f"class Hooked(Base):\n  def {hook}(self, name):\n    {body}", namespace)
    return namespace["Hooked"]()


@pytest.mark.parametrize(
    ("hook", "body", "is_proved"),
    [
        ("__getattr__", "raise AttributeError(f'{type(self).__name__} has no {name}')", True),
        ("__getattr__", "if name in self.__dict__: return 1\n    raise AttributeError", True),
        ("__getattribute__", "return object.__getattribute__(self, name)", True),
        (
            "__getattribute__",
            "return super().__getattribute__(super().__getattribute__('aliases').get(name, name))",
            True,
        ),
        ("__getattribute__", "return super(Hooked, self).__getattribute__(name)", True),
        ("__getattribute__", "return super().__getattribute__('size')", True),
        ("__getattribute__", "return super().__getattribute__('calls')", False),
        ("__getattribute__", "super().__getattribute__('calls').append(1); raise AttributeError", False),
        ("__getattr__", "self.calls.append(name); raise AttributeError", False),
        ("__getattr__", "try: raise AttributeError\n    finally: self.calls.append(name)", False),
        ("__getattr__", "try: object.__getattribute__(self, name)\n    except: self.calls.append(name)", False),
        ("__getattr__", "raise KeyError(name)", False),
        ("__getattr__", "return self", False),
    ],
)
def test_a_hook_that_only_reads(hook, body, is_proved):
    value = with_hook(hook, body)
    assert Prover().has_plain_answer(value, "shape") is is_proved
    assert not Prover().has_plain_answer(value, "double")
    assert object.__getattribute__(value, "calls") == []
    if is_proved:
        assert getattr(value, "shape", None) in (None, 2)
        assert object.__getattribute__(value, "calls") == []


@pytest.mark.parametrize(
    ("length", "is_proved"),
    [
        (None, True),
        (lambda self: len(self.calls) + self.size, True),
        (lambda self: len(self.waiting), True),
        (lambda self: self.calls.append(1) or 0, False),
        (lambda self: len(self.sly), False),
        (lambda self: self.number, False),  # Python would call its `__index__`.
        (property(lambda self: self.calls.append(1)), False),
    ],
)
def test_a_length_that_only_reads(length, is_proved):
    value = type("Sized", (Base,), {"__len__": length} if length else {})()
    value.waiting, value.sly, value.number = collections.deque(), Items(), Spy()
    CALLS.clear()
    assert Prover().has_pure_length(value) is is_proved
    assert value.calls == CALLS == []


def test_a_hook_that_writes_is_on_the_way_to_a_pure_length():
    cls = type(with_hook("__getattribute__", "super().__getattribute__('calls').append(1); raise AttributeError"))
    assert not Prover().has_pure_length(type("Sized", (cls,), {"__len__": lambda self: 0})())


def test_a_property_that_says_no_leads_to_another_hook():
    class Inner(Spy):
        target = property(lambda self: object.__getattribute__(self, "missing"))

    value = with_hook("__getattr__", "return self.inner.target")
    value.inner = Inner()
    assert not Prover().has_plain_answer(value, "shape")


def test_a_stored_super_binds_no_descriptor():
    base = type("Base", (), {"__call__": type("Bound", (), {"__get__": spying("get")})()})
    derived = type("Derived", (base,), {})
    sample = sample_with("return self.inherited.__call__")
    sample.inherited = super(derived, derived)
    assert (Prover().attribute(sample, "member"), CALLS) == (ABSENT, [])


def test_a_librarys_own_cached_property_is_followed():
    class Memoised:
        def __init__(self, getter):
            self.getter, self.name = getter, "label"

        def __get__(self, instance, cls):
            if instance is None:
                return "of the class"
            instance.__dict__[self.name] = result = self.getter(instance)
            return result

    class Meta(type):
        label = Memoised(lambda cls: "of the metaclass")

    class Clause(metaclass=Meta):
        label = Memoised(lambda self: "new")
        __str__ = spying("str")

        def __repr__(self):
            return f"{self.label} {self.label} {object.__repr__(self)}"

    value = Clause()
    CALLS.clear()
    texts = Prover().texts_despite_stores(value, with_str=False)
    assert (Prover().texts_despite_stores(value), Prover().attribute(Clause, "label")) == (None, ABSENT)
    assert (vars(value), CALLS) == ({}, [])
    assert texts == {"__repr__": repr(value)}


def test_an_inherited_method_is_followed():
    class Derived(Base):
        plain = property(lambda self: super().double() + 1)
        hidden = property(lambda self: super().counted)

    class Spied(Derived, Sample):
        pass

    CALLS.clear()
    assert (Prover().attribute(Spied(), "plain"), Prover().attribute(Spied(), "hidden"), CALLS) == (5, ABSENT, [])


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
    if Prover().attribute(sample, "member") is not ABSENT:
        sample.member  # noqa: B018
    assert CALLS == []


IN_DICTIONARIES = [
    "self.table[key]",
    "self.table[self.size]",
    "self.__dict__['size']",
    "total",
    "self.globals['total']",
]
READS = ["len(self.table)", "f'{self.table}'", "self.table.get(4)", "(4 in self.table)", "len(self.items)"]
PLACES = st.sampled_from(["self.size", "self.slot", "self.name", "self.point.x", "self.remembered", *IN_DICTIONARIES])
TERMS = st.one_of(
    PLACES,
    st.sampled_from(["2", "'%s'", "self.twice", "self.bump()", "f'{self.point}'", "self.scaled(2)"]),
    st.sampled_from([*READS, "self.items.append(2)", "self.members.add(self.size)", "(4 in self.members)"]),
)
STATEMENTS = st.builds(
    str.format,
    st.sampled_from(
        ["{} = {}", "{} += {}", "{} %= {}", "{} = {} or {}", "if {1} != {2}: {0} = {2}", "{0} = self.slot = {1}"]
    ),
    PLACES,
    TERMS,
    TERMS,
)


@settings(max_examples=600, derandomize=True, deadline=None, database=None)
@given(st.lists(STATEMENTS, min_size=1, max_size=4), TERMS, TERMS)
def test_a_proof_gives_what_the_real_call_then_does(statements, first, second):
    sample = sample_with("\n    ".join(["global total", *statements, f"""return "%r %r" % ({first}, {second})"""]))
    before = state_of(sample)
    proved = Prover().attribute(sample, "member")
    assert state_of(sample) == before
    assert proved is ABSENT or proved == sample.member


@pytest.fixture
def link():
    near, far = socket.socketpair()
    with near, far:
        yield near


@pytest.mark.python(since=(3, 10))  # Before that, a proof cannot tell how a socket looks its methods up.
@pytest.mark.parametrize(
    ("body", "reason"),
    [
        ("self.bump(); self.link.sendall(str(self.size).encode())", Reason.SOCKET),
        ("return self.link.recv(1)", Reason.SOCKET),
        ("with open(self.name, 'ab') as log: log.write(b'')", Reason.FILE_SYSTEM),
    ],
)
def test_an_effect_is_seen_coming(link, body, reason):
    sample = sample_with(f"self.twice\n    {body}")
    sample.link = link
    with pytest.raises(EffectAhead) as ahead:
        Prover().attribute(sample, "member")
    assert (ahead.value.reason, [(site.function, site.line) for site in ahead.value.trace]) == (reason, [("getter", 4)])


@pytest.mark.parametrize(
    "body",
    [
        *("open(self.name)", "open(self.name, 'rb')", "open(1, 'w')", "self.link.fileno()", "self.closed.send(b'?')"),
        *("self.link.recv(0)", "self.link.recv(-1)", "self.link.send(self.name)", "self.link.send(b'?', None)"),
        *("self.nothing and self.link.send(b'?'); print()", "self.missing; self.link.send(b'?')"),
    ],
)
def test_what_may_not_be_an_effect(link, body):
    sample = sample_with(body)
    sample.link, sample.closed = link, socket.socket()
    sample.closed.close()
    assert Prover().attribute(sample, "member") is ABSENT


@pytest.mark.python(since=(3, 10))
def test_an_effect_in_one_of_two_texts_may_never_be_met(link):
    class Remote:
        def __repr__(self):
            return link.recv(1)

    class Named(Remote):
        def __str__(self):
            return "named"

    with pytest.raises(EffectAhead):
        Prover().texts_despite_stores(Remote())
    assert Prover().texts_despite_stores(Named()) is None
