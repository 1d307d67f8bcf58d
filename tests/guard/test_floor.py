"""After a look the program is untouched, or as the stock debugger would have left it."""

import pytest

from harness import walk


def test_no_getter_is_left_half_way(guarded):
    """Each has changed something by the time that it reads a file, fills a cache or runs out of time."""
    client = guarded(
        """
        import configparser, csv, functools, pathlib

        class Settings:
            _parser = _index = None

            @property
            def dry_run(self):
                if self._parser is None:
                    self._parser = configparser.ConfigParser()
                    self._parser.read("job.ini")
                return self._parser.getboolean("job", "dry_run", fallback=False)

            @property
            def entries(self):
                if self._index is None:
                    self._index = {}
                    for number in range(self.size):
                        self._index[str(number)] = number
                return len(self._index)

            size = functools.cached_property(lambda self: 300_000)

        def main():
            pathlib.Path("job.ini").write_text("[job]\\ndry_run = yes")
            pathlib.Path("rows.csv").write_text("name\\nada\\nbob")
            settings, reader = Settings(), csv.DictReader(line for line in open("rows.csv"))
            print(settings.dry_run, settings.entries, len(list(reader)))  # BREAK

        main()
        """,
        timeout=0.2,
    )
    rows = client.locals()
    walk(client, [rows["settings"], rows["reader"]], depth=1)
    assert client.finish() == 0
    assert client.stdout.split()[-3:] == ["True", "300000", "2"]


@pytest.mark.debuggers("debugpy")
def test_a_committed_look_gets_its_reply_from_a_paused_worker(debug):
    """The debugger lets the other threads go when a request is slow. If cut short, its reply would go astray."""
    client = debug(
        """
        import contextvars, queue, threading

        trace, requests, replies = contextvars.ContextVar("trace"), queue.Queue(), queue.Queue()

        def serve():
            while True:
                replies.put("answer to " + requests.get())

        def ask(question):
            trace.set(question)
            requests.put(question)
            return replies.get()

        class Client:
            status = property(lambda self: ask("status"))

        def main():
            threading.Thread(target=serve, daemon=True).start()
            subject = Client()
            print(ask("balance"))  # BREAK

        main()
        """,
        env={"SAFEINSPECT_MODE": "guard", "PYDEVD_UNBLOCK_THREADS_ON_VARIABLES_TIMEOUT": 0.5},
    )
    assert "answer to status" in client.find("subject", "status").text
    assert client.finish() == 0
    assert "answer to balance" in client.stdout


def test_the_clean_up_of_a_stopped_look_may_call_a_repr(guarded, write):
    """`reprlib` is between the two, as it is when a debugger asks again."""
    write("", "helper.py")
    client = guarded("""
        import reprlib
        state = []
        def forever():
            forever()
        class Node:
            @reprlib.recursive_repr()
            def __repr__(self):
                return "Node"
        class Job:
            @property
            def result(self):
                state.append("busy")
                import helper  # This commits the look.
                try:
                    forever()
                finally:
                    state[:] = [repr(Node())]
        job = Job()
        print("state", state)  # BREAK
    """)
    assert "<recursion: " in client.find("job", "result").text
    assert client.finish() == 0
    assert "state ['Node']" in client.stdout


def test_a_proof_sees_what_a_committed_look_has_added_to_a_class(guarded, write):
    write("", "helper.py")
    client = guarded("""
        import os
        class Model:
            @property
            def configure(self):
                Model.connection = property(lambda self: os.mkdir("made"))
                import helper  # This commits the look.
            status = property(lambda self: self.connection)
        model = Model()
        print("made", os.path.exists("made"))  # BREAK
    """)
    assert "<not evaluated: " in client.find("model", "status").text
    assert client.finish() == 0
    assert "made False" in client.stdout
