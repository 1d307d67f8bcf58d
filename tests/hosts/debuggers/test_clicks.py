"""Click to evaluate, static mode and rules."""

import pytest

REPLY = """
import socket, time

class Reply:
    status = 200
    def __init__(self):
        self.socket, self.peer = socket.socketpair()
        self.peer.sendall(b"abcdef")
    @property
    def body(self):
        return [self.socket.recv(2, 0)]
    @property
    def other(self):
        return self.socket.recv(1, 0)

class Query(Reply):
    def __repr__(self):
        return f"Query({self.body})"

def main():
    reply, query = Reply(), Query()
    first = 1  # BREAK
    print(reply.socket.recv(9), query.socket.recv(9))  # BREAK
main()
"""


def test_a_click_runs_that_member_once(debug, debugger):
    """Its result expands and is kept for the pause. Opening the same rows after a step evaluates nothing."""
    client = debug(REPLY)
    body = client.find("reply", "body")
    assert (body.type, body.lazy) == ("Placeholder", True)
    gesture = "click" if debugger.kind == "debugpy" else "expand"
    assert body.text == client.evaluate("reply.body", "watch").text
    assert body.text == f"<not evaluated: Reply.body uses a socket (app.py:8); {gesture} to run it>"
    confirmation = None if debugger.kind == "debugpy" else client.children(body)[0]
    result = client.click(body)
    assert result.text.endswith("[b'ab']")
    assert client.children(result)["0"].text.endswith("b'ab'")
    assert client.find("reply", "body").text == client.evaluate("reply.body").text == result.text
    assert client.find("reply", "other").lazy
    client.resume_to_stop()
    body = client.find("reply", "body")
    assert body.lazy
    if confirmation:
        assert client.children(body)[0].name != confirmation.name
        assert client.children(confirmation) == []
    assert client.finish() == 0
    assert "b'cdef' b'abcdef'" in client.stdout


def test_an_object_whose_text_is_blocked_offers_its_repr(debug):
    """It still has its type and its stored state."""
    client = debug(REPLY)
    query = client.find("query")
    assert (query.type, query.lazy) == ("Query", False)
    assert query.text.startswith("<not evaluated: Query.__repr__ uses a socket")
    members = client.children(query)
    assert members["status"].text.endswith("200")
    assert "Query([b'ab'])" in client.click(members["repr()"]).text
    assert "Query([b'ab'])" in client.find("query", "repr()").text
    client.resume_to_stop()
    assert client.finish() == 0
    assert "b'abcdef' b'cdef'" in client.stdout


@pytest.mark.linux
def test_a_click_on_a_timeout_waits_longer_in_a_copy(debug):
    """What the getter changes is still not changed in the program."""
    client = debug(
        """
        import time
        class Job:
            runs = 0
            @property
            def result(self):
                self.runs += 1
                time.sleep(0.4)
                return [self.runs]
        def main():
            job = Job()
            print("runs", job.runs)  # BREAK
        main()
        """,
        env={"SAFEINSPECT_TIMEOUT": "0.3"},
    )
    row = client.find("job", "result")
    assert row.text.startswith("<timeout: Job.result took over 0.3 s")
    result = client.click(row)
    assert result.text.endswith("[1]")
    assert client.children(result)["0"].text.endswith("1")
    assert client.finish() == 0
    assert "runs 0" in client.stdout


SPIED = """
CALLS = []

class Spy:
    def __init__(self):
        self.stored = [1, 2]
    def __repr__(self):
        CALLS.append("repr")
        return "Spy()"
    def __dir__(self):
        CALLS.append("dir")
        return ["stored", "first", "second", "third"]
    def __len__(self):
        CALLS.append("len")
        return 0
    first = property(lambda self: CALLS.append("first") or 1)
    second = property(lambda self: CALLS.append("second") or 2)
    third = property(lambda self: CALLS.append("third") or 1 / 0)

class Child(Spy):
    pass

def main():
    spy = Child()
    held = {"key": [spy], spy: 1}
    print("calls", CALLS)  # BREAK
main()
"""


def test_static_mode_runs_nothing_until_clicked(debug):
    """Stored state is all there."""
    client = debug(SPIED, env={"SAFEINSPECT_MODE": "Static"})
    assert client.find("spy").text.startswith("<not evaluated: Child.__repr__ is not run in static mode")
    assert "'key': [<not evaluated:" in client.find("held").text
    assert len(client.expand("held")) >= 3
    members = client.expand("spy")
    assert members["stored"].text.endswith("[1, 2]")
    assert client.evaluate("spy.second").lazy
    assert "first" in client.completions("spy.fi")
    assert client.click(members["first"]).text.endswith("1")
    assert "Traceback (most recent call last)" in client.click(members["third"]).text
    assert client.finish() == 0
    assert "calls ['first', 'third']" in client.stdout


@pytest.mark.linux
def test_rules_from_the_project_file(debug, write):
    """They apply to subclasses too."""
    write(
        """
        [tool.safeinspect]
        live = ["*.Spy.first"]
        lazy = ["__main__.Spy.sec*"]
        never = ["__main__.Spy.third"]
        """,
        "pyproject.toml",
    )
    client = debug(SPIED)
    members = client.expand("spy")
    assert members["first"].text.endswith("1")
    assert members["second"].lazy
    assert "has the rule 'never'" in members["third"].text
    assert not members["third"].expandable
    assert client.find("spy").text.endswith("Spy()")
    assert client.finish() == 0
    assert "calls ['first']" in client.stdout


@pytest.mark.linux
def test_settings_change_from_the_debug_console(debug):
    """install() changes them, uninstall() gives the stock debugger back, and install() protects again."""
    client = debug(SPIED)
    assert not client.find("spy", "second").lazy
    client.evaluate("import safeinspect; safeinspect.install(lazy=['*.Spy'])", "repl")
    assert client.find("spy", "second").lazy
    assert client.evaluate("CALLS").text.endswith("[]")
    client.evaluate("safeinspect.uninstall()", "repl")
    assert client.find("spy", "second").text.endswith("2")
    assert "'second'" in client.evaluate("CALLS").text
    client.evaluate("safeinspect.install()", "repl")
    assert client.find("spy", "second").lazy
    assert client.finish() == 0


def test_a_bad_setting_is_reported_once_and_protection_stays_on(debug):
    """The message names the variable and what is allowed."""
    client = debug(REPLY, env={"SAFEINSPECT_MODE": "fast"})
    assert client.find("reply", "body").lazy
    client.resume_to_stop()
    assert client.find("reply", "body").lazy
    assert client.finish() == 0
    (message,) = [line for line in client.output.splitlines() if "safeinspect:" in line and "ignored" in line]
    assert "SAFEINSPECT_MODE" in message
    assert "snapshot" in message


def test_a_rule_holds_anywhere_in_a_chain(debug, mode):
    """Under a slice or a tuple, and as part of a subscript."""
    client = debug(SPIED, env={"SAFEINSPECT_NEVER": "*.Spy.third", "SAFEINSPECT_LAZY": "*.Spy.second"})
    for source in ("spy.third[0:2]", "spy.third[0, 1].real", "spy.stored[spy.third]", "spy.stored[: -spy.third]"):
        assert "has the rule 'never'" in client.evaluate(source).text
    assert client.evaluate("spy.stored[:1]").text.endswith("[1]")
    assert client.click(client.evaluate("spy.stored[: spy.second]")).text.endswith("[1, 2]")
    assert client.finish() == 0
    assert "calls ['second']" in client.stdout
