"""Generate getters, stop the look at each at every step in turn, and compare the world with a twin of it.

A look that says it was committed must leave the world as a plain run of the getter does. Any other must leave it as if
the getter had never run. To compare two worlds the program observes them, runs the getter itself, and observes again.

The worlds and their statements are in `worlds/`. Each statement is proved alone, and all that fail are listed. If none
does, hypothesis mixes them. For each kind, a line of output counts the looks that were undone, stopped and committed.
"""

import argparse
import collections
import functools
import pathlib
import sys
import tempfile
import textwrap

import recovery
import worlds
from hypothesis import HealthCheck, given, seed, settings
from hypothesis import strategies as st

BLOCKS = (
    "{0}\n{1}",
    "with w.reentrant:\n{indented}\n{1}",
    "with w.tidy():\n{indented}\n{1}",
    "for _ in range(2):\n{indented}\n{1}",
    "try:\n{indented}\nfinally:\n{second}",
    "try:\n{indented}\nexcept BaseException:\n{second}",
)
GETTER = """
def getter(w):
    global LEVEL
{body}
    return repr((w.count, w.items, w.table))
"""
# A look of more steps than this is in a loop or deep in a library, and is stopped only at a few, evenly spread.
MOST_STEPS = 150
SPREAD_STOPS = 40


class Disproved(Exception):
    """A look has left the world in a third state, or has given a wrong value."""


def block(template, first, second):
    indented, indented_second = textwrap.indent(first, "    "), textwrap.indent(second, "    ")
    return template.format(first, second, indented=indented, second=indented_second)


def blocks_of(parts):
    return st.builds(block, st.sampled_from(BLOCKS), parts, parts)


def run_plainly(getter):
    try:
        return getter()
    except Exception as error:
        return type(error)


def observed(world, when):
    return {f"{name} {when}": repr(value) for name, value in world.observe().items()}


def stops_among(steps):
    if steps <= MOST_STEPS:
        return range(1, steps + 1)
    return [steps * index // SPREAD_STOPS for index in range(1, SPREAD_STOPS + 1)]


class Proof:
    """The proof for one kind of world."""

    def __init__(self, kind, folder):
        path = pathlib.Path(worlds.__file__).with_name(f"{kind}.py")
        self.world_code = compile(path.read_text("utf-8"), str(path), "exec")
        self.folder = folder
        self.tally = collections.Counter()
        module = self.new_module()
        self.statements = list(filter(None, module["STATEMENTS"].splitlines()))
        self.acts_before_undo = module["World"].before_undo is not None

    def new_module(self):
        module = {"__name__": "world", "__file__": self.world_code.co_filename}
        exec(self.world_code, module)
        return module

    def after(self, action, getter_code):
        """What `action` gives when it is handed the getter and a new world, and what the program finds afterwards."""
        module = self.new_module()
        exec(getter_code, module)
        world = module["World"](self.folder)
        getter = functools.partial(module["getter"], world)
        with world.cleanup:
            result = action(getter, world)
            found = observed(world, "afterwards")
            found["the program's own call"] = repr(run_plainly(getter))
            return result, found | observed(world, "after the program's own call")

    def prove(self, body):
        code = compile(GETTER.format(body=textwrap.indent(body, "    ")), "getter.py", "exec")
        _, never_run = self.after(lambda getter, world: None, code)
        value, run_to_its_end = self.after(lambda getter, world: run_plainly(getter), code)

        def check(how, look):
            outcome, found = self.after(look, code)
            expected = run_to_its_end if outcome.committed else never_run
            faults = [
                f"{name}: {found.get(name)}, where the twin has {expected.get(name)}"
                for name in {**expected, **found}
                if found.get(name) != expected.get(name)
            ]
            if outcome.stopped and outcome.committed:
                faults.append("it was stopped although it was committed")
            if not outcome.stopped and outcome.value != value:
                faults.append(f"a plain run gives {value}")
            if faults:
                raise Disproved(f"{how}: {outcome}\n{faults[0]}")
            self.tally["committed" if outcome.committed else "stopped" if outcome.stopped else "undone"] += 1
            return outcome

        whole = check("left to run", lambda getter, world: recovery.look(getter))
        if self.acts_before_undo:
            check("with a late undo", lambda getter, world: recovery.look(getter, before_undo=world.before_undo))
        for step in stops_among(whole.steps):
            check(f"stopped at step {step}", lambda getter, world, step=step: recovery.look(getter, stop_at=step))

    def prove_each_statement(self):
        """Gives a report for each that fails."""
        reports = []
        for statement in dict.fromkeys((*worlds.PLAIN_WRITES, *self.statements)):
            try:
                self.prove(statement)
            except Disproved as error:
                reports.append(f"{statement}\n{textwrap.indent(str(error), '    ')}")
        return reports

    def prove_mixes(self, examples, first_seed):
        """Hypothesis raises for the smallest getter that fails."""
        statements = st.sampled_from(self.statements) | st.sampled_from(worlds.PLAIN_WRITES)
        parts = statements | blocks_of(statements)

        @seed(first_seed)
        @settings(max_examples=examples, deadline=None, database=None, suppress_health_check=list(HealthCheck))
        @given(blocks_of(parts))
        def holds_for_any_getter(body):
            self.prove(body)

        holds_for_any_getter()


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--kind", action="append", choices=worlds.KINDS, help="only this kind; may be repeated")
    parser.add_argument("--mixes", type=int, default=30, help="how many mixed getters to try for each kind")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--getter", help="prove only this body, in the world of --kind")
    options = parser.parse_args()
    has_failed = False
    for kind in options.kind or worlds.KINDS:
        with tempfile.TemporaryDirectory() as folder:
            proof = Proof(kind, pathlib.Path(folder))
            if options.getter:
                proof.prove(options.getter)
            elif reports := proof.prove_each_statement():
                print(*(f"{kind}: {report}" for report in reports), sep="\n", file=sys.stderr)
                has_failed = True
            elif options.mixes:
                proof.prove_mixes(options.mixes, options.seed)
        print(*(proof.tally[name] for name in ("undone", "stopped", "committed")), kind, flush=True)
    return has_failed


if __name__ == "__main__":
    sys.exit(main())
