"""Counting the copies that a program makes and the batches of work that it sends them, which needs no clock.

A test puts the line COUNTING into its program, before the first look. The program can then read `Counts.forks` and
`Counts.round_trips`.
"""

COUNTING = f"Counts = __import__('runpy').run_path({__file__!r})['start']()"


def start():
    from safeinspect.snapshot.copy import Copy
    from safeinspect.snapshot.supervisor import Supervisor

    class Counts:
        forks = round_trips = 0

    def count_calls(owner, method, name):
        original = getattr(owner, method)

        def counted(*arguments, **keywords):
            setattr(Counts, name, getattr(Counts, name) + 1)
            return original(*arguments, **keywords)

        setattr(owner, method, counted)

    count_calls(Copy, "__init__", "forks")
    count_calls(Supervisor, "_submit", "round_trips")
    return Counts
