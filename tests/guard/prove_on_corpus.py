"""Stop the look at each member of each object, at many points, and see what the program then does."""

import contextlib
import functools
import random
import re
import sys
import warnings

import corpus
import recovery

from safeinspect import static

MOST_STOPS = 4  # for one member, if it has more steps than that


def members_with_code(value):
    yield "__repr__"
    for name in static.stored_names(value):
        with contextlib.suppress(AttributeError):
            if not static.is_dunder(name) and static.read_attribute(value, name) is static.NEEDS_CODE:
                yield name


def ask(value, member):
    return repr(value) if member == "__repr__" else getattr(value, member)


def behaviour(go_on):
    try:
        return re.sub(r"0x\w+|id='\d+'", "", repr(go_on()))
    except Exception as error:
        return type(error).__name__


def prove(name, make, sample):
    never_run, stops = behaviour(make()[1]), 0
    for member in members_with_code(make()[0]):
        value, go_on = make()
        with contextlib.suppress(Exception):
            ask(value, member)
        run_to_its_end = behaviour(go_on)
        points = [None]
        for point in points:
            value, go_on = make()
            before = recovery.image(value)
            outcome = recovery.look(functools.partial(ask, value, member), value, member, point)
            case = name, member, point, outcome
            if outcome.committed:
                assert not outcome.stopped, case
                assert behaviour(go_on) == run_to_its_end, case
            else:
                assert recovery.changed(before) == [], case
                assert behaviour(go_on) == never_run, case
            stops += outcome.stopped
            if point is None:
                points += sample(range(1, outcome.steps + 1))
    return stops


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    seeded = random.Random(1)
    if sys.argv[1] == "standard":
        objects, sample = corpus.STANDARD, lambda steps: steps if len(steps) < 150 else seeded.sample(steps, 150)
    else:
        objects, sample = corpus.LIBRARIES, lambda steps: seeded.sample(steps, min(len(steps), MOST_STOPS))
    print(sum(prove(name, make, sample) for name, make in objects.items()))
