"""Counting the copies that a program makes and the batches of work that it sends them, which needs no clock.

A test puts the line COUNTING into its program, before the first look. The program can then read `Counts.forks` and
`Counts.round_trips`. `Counts.used` leaves out the copies that were made in advance and then given no work.
"""

COUNTING = f"Counts = __import__('runpy').run_path({__file__!r})['start']()"


def start():
    from safeinspect.snapshot.child import Child
    from safeinspect.snapshot.copy import Copy
    from safeinspect.snapshot.supervisor import Supervisor

    class Counts:
        forks = round_trips = used = 0

    def count_calls(owner, method, name):
        original = getattr(owner, method)

        def counted(*arguments, **keywords):
            setattr(Counts, name, getattr(Counts, name) + 1)
            return original(*arguments, **keywords)

        setattr(owner, method, counted)

    send, given_work = Child.send, set()

    def send_counted(child, message):
        given_work.add(child.pid)
        Counts.used = len(given_work)
        send(child, message)

    count_calls(Copy, "__init__", "forks")
    count_calls(Supervisor, "_submit", "round_trips")
    Child.send = send_counted
    return Counts
