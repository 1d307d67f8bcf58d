"""With a limit, `safe_repr` gives the start of the real repr."""

import collections
import dataclasses
import types

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from safeinspect import safe_repr


class Short:
    def __repr__(self):
        return "s"


class Cache(collections.OrderedDict):
    def __init__(self, *arguments):
        super().__init__(*arguments)
        self.size = 1


class Blob(bytearray):
    pass


@dataclasses.dataclass
class Holder:
    held: object


def rotated(mapping):
    for key in list(mapping)[::2]:
        mapping.move_to_end(key)
    return mapping


def assert_prefix(value, limit):
    whole = repr(value)
    assert safe_repr(value, limit) == (whole if len(whole) <= limit else whole[:limit] + "...")


TEXT = st.text("a'\"\n", max_size=30)
KEYS = st.integers(0, 30) | TEXT | st.tuples(st.integers(0, 9)) | st.builds(Short)
COUNTS = [st.integers(0, 4), st.floats() | st.integers(0, 4), st.none() | TEXT]
LEAVES = KEYS | TEXT.map(str.encode) | TEXT.map(str.encode).map(Blob) | st.sets(KEYS)
LEAVES |= st.one_of(st.dictionaries(KEYS, counts).map(collections.Counter) for counts in COUNTS)


def containers(values):
    lists, dicts = st.lists(values), st.dictionaries(KEYS, values)
    return st.one_of(
        *(lists.map(cls) for cls in (list, tuple, collections.deque)),
        *(dicts.map(cls).map(rotated) for cls in (collections.OrderedDict, Cache)),
        dicts.map(lambda items: collections.defaultdict(list, items)),
        dicts.map(types.MappingProxyType),
        values.map(Holder),
    )


@settings(max_examples=300, deadline=None, derandomize=True, database=None)
@given(st.recursive(LEAVES, containers, max_leaves=15), st.integers(0, 80))
def test_any_mix_of_containers(value, limit):
    assert_prefix(value, limit)


@pytest.mark.parametrize("key", [int, str, lambda number: (number,)], ids=["int", "str", "tuple"])
def test_big_ones(key):
    counts = {key(number): number % 1000 for number in range(120_000)}
    assert_prefix(collections.Counter(counts), 200)
    assert_prefix(rotated(Cache(counts)), 200)


def test_values_that_hold_themselves():
    ordered, queue, holder = collections.OrderedDict(), collections.deque(), Holder(None)
    ordered["self"], holder.held = ordered, holder
    queue.append(queue)
    assert_prefix([ordered, queue, holder, "x" * 500], 150)
