"""What the proofs of the transaction share. They run as programs, since a fault could end the interpreter."""

import collections
import contextlib
import io
import types
from typing import NamedTuple

from safeinspect import static
from safeinspect.base.causes import Reason, Refusal
from safeinspect.guard import recursion, runner
from safeinspect.guard.transaction.journal import Overlay
from safeinspect.guard.transaction.state import Transaction
from safeinspect.guard.transaction.terms import Terms

MOST_OBJECTS = 400
SHARED = (type, types.ModuleType, types.FunctionType)


class Outcome(NamedTuple):
    steps: int  # before it ended or was committed
    committed: bool
    stopped: bool
    value: object


def look(function, owner=None, member="", stop_at=None, before_undo=None):
    """One look, stopped before step `stop_at` if it may be stopped then.

    `before_undo` is called where a row would be made: the function has ended, and its writes may still be in place.
    """
    step, close = Transaction.step, Transaction.close
    seen = types.SimpleNamespace(steps=0, committed=False)

    def counted(transaction, frame, offset):
        seen.steps += not transaction.committed
        refusal = step(transaction, frame, offset)
        # A look that has logged or imported may be stopped only if it has done no more, and no twin shows that state.
        if seen.steps != stop_at or (transaction._has_lasting_effect and not transaction._has_written()):
            return refusal
        return refusal or (Refusal(Reason.NOT_REACHED) if transaction.take_back() else None)

    def noted(transaction, ended_well):
        close(transaction, ended_well)
        seen.committed = transaction.committed

    Transaction.step, Transaction.close = counted, noted
    stopped, overlay = False, Overlay()
    try:
        value = runner.look(Terms(100, owner=owner, member=member, overlay=overlay), function, member)
    except recursion.Stopped as error:
        stopped, value = True, error.placeholder
    except Exception as error:
        value = type(error)
    finally:
        Transaction.step, Transaction.close = step, close
        if before_undo is not None:
            before_undo()
        journal = overlay.last
        overlay.undo()
        seen.committed |= journal is not None and not journal.is_undone
    return Outcome(seen.steps, seen.committed, stopped, value)


def contents(value):
    """What a value holds, in order."""
    held = [part for item in list(static.instance_dict(value).items()) for part in item]
    for base in static.mro_of(type(value)):
        for field in static.namespace_of(base).values():
            if type(field) is types.MemberDescriptorType and static.is_on_heap(base) and "__slots__" in vars(base):
                with contextlib.suppress(AttributeError):
                    held += [field, field.__get__(value)]
    for base in (collections.OrderedDict, dict):
        if static.is_a(value, base):
            return held + [part for item in base.items(value) for part in item]
    for base in (list, tuple, collections.deque, bytearray, set, frozenset):
        if static.is_a(value, base):
            return held + sorted(base.__iter__(value), key=id if "set" in base.__name__ else lambda item: 0)
    return held


def state_of(value):
    held = [] if any(static.is_a(value, cls) for cls in SHARED) else contents(value)
    return held, (value.closed or value.tell()) if type(value) in (io.BytesIO, io.StringIO) else None


def image(root):
    """The nearest objects, with the very objects that each holds. Classes and modules are not entered."""
    found, pending = {}, collections.deque([root])
    while pending and len(found) < MOST_OBJECTS:
        value = pending.popleft()
        if id(value) not in found and id(type(value)) not in static.SCALARS:
            found[id(value)] = value, *state_of(value)
            pending += found[id(value)][1]
    return found.values()


def changed(before):
    """The classes of the objects that differ from their image."""
    return [
        type(value).__name__
        for value, held, position in before
        for held_now, position_now in [state_of(value)]
        if (list(map(id, held)), position) != (list(map(id, held_now)), position_now)
    ]
