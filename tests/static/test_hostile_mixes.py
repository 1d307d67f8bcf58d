"""Objects made from random mixes of hostile hooks. The property runs in a process of its own."""

import contextlib
import sys
import types

from hypothesis import HealthCheck, given, seed, settings
from hypothesis import strategies as st

import safeinspect
from safeinspect import static
from safeinspect.config import settings as our_settings
from safeinspect.static import layouts, text
from safeinspect.static.traits import TraitsCache

METHODS = ["__getattr__", "__getattribute__", "__repr__", "__str__", "__dir__", "__len__", "__iter__", "__bool__"]
METHODS += ["__eq__", "__hash__", "__getitem__", "__contains__", "__format__", "__get__", "__call__", "__lt__"]
METHODS += ["__instancecheck__", "__subclasscheck__", "keys", "items"]
PROPERTIES = ["__class__", "__dict__", "__name__", "__module__", "__doc__", "__mro__", "__bases__", "shape", "member"]
BASES = [object, list, dict, tuple, set, str, int, Exception, types.SimpleNamespace, types.ModuleType]
HOLDERS = [
    lambda value: value,
    type,
    lambda value: [1, (value,)],
    lambda value: {"key": value},
    lambda value: types.SimpleNamespace(member=value),
    lambda value: types.MethodType(lambda self: None, value),
    lambda value: type("Holder", (), {"member": value})(),
]
calls = []


def recurse(hook):
    return hook()


def retry(hook):
    try:
        return hook()
    except BaseException:
        return hook()


def raising(error):
    def act(hook):
        raise error

    return act


ACTS = [recurse, retry, lambda hook: 3.5, *map(raising, [AttributeError, ValueError, SystemExit, KeyboardInterrupt])]
mixes = st.dictionaries(st.sampled_from(METHODS + PROPERTIES), st.sampled_from(ACTS), max_size=5)


def arm(mix):
    for name, act in mix.items():

        def hook(*arguments, name=name, act=act):
            calls.append(name)
            return act(hook)

        yield name, property(hook) if name in PROPERTIES else hook


def read_statically(value):
    traits = TraitsCache()
    for name in [*static.stored_names(value), "absent"]:
        with contextlib.suppress(AttributeError):
            static.read_attribute(value, name)
    traits.has_inert_text(value), traits.has_inert_names(value), layouts.stored_items(value, 10)
    text.Survey(value, text.Reach(1000), traits), text.Outline(value, 1000, traits)
    safeinspect.describe(value, depth=2)


@seed(1)
@settings(max_examples=100, deadline=None, database=None, suppress_health_check=list(HealthCheck))
@given(st.sampled_from(BASES), mixes, mixes, st.sampled_from(HOLDERS))
def hold_for_any_mix(base, hooks, metaclass_hooks, holder):
    metaclass = type("Meta", (type,), dict(arm(metaclass_hooks)))
    cls = type.__new__(metaclass, "Hostile", (base,), dict(arm(hooks)))
    value = holder(base.__new__(cls))
    calls.clear()
    read_statically(value)
    assert calls == []
    assert type(safeinspect.safe_repr(value)) is str
    assert type(safeinspect.safe_repr(value, limit=20)) is str
    assert type(safeinspect.safe_dir(value)) is list
    for name in ("member", "absent", "__class__"):
        safeinspect.safe_getattr(value, name, None)


def test_any_mix_of_hooks():
    """The static reader runs none of them, and the wrappers always return."""
    from harness import run

    result = run(sys.executable, __file__, timeout=240)
    assert result.stdout == "end\n", result.stderr


if __name__ == "__main__":
    our_settings.configure({"mode": "static"})
    hold_for_any_mix()
    print("end")
