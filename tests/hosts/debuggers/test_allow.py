"""The setting `allow`, and what a refused row offers without it."""

import pytest

PROGRAM = """
import pathlib, socket, subprocess, sys

ours, peer = socket.socketpair()
peer.sendall(b"abcdefghij")

class Job:
    def __init__(self):
        self.label, self._token, self.source = "old", "secret", iter([1, 2])
    body = property(lambda self: (self.label, ours.recv(1, 0)))
    saved = property(lambda self: pathlib.Path("saved").write_text("yes"))
    status = property(lambda self: subprocess.run([sys.executable, "-c", "exit(7)"]).returncode)
    parent = property(lambda self: self.parent)

class Line(Job):
    def __repr__(self):
        return f"Line({ours.recv(1, 0)})"

class Lazy:
    _target = None
    def _get(self):
        self._target = self._target or type("User", (), {"name": ours.recv(3), "__repr__": lambda _: "User()"})()
        return self._target
    __class__ = property(lambda self: type(self._get()))
    def __dir__(self):
        return dir(self._get())
    def __getattr__(self, name):
        return getattr(self._get(), name)

def main():
    job = Job()
    subject = SUBJECT
    first = 1  # BREAK
    print("left", ours.recv(99))  # BREAK
main()
"""
KINDS = {"network": "body", "files": "saved", "processes": "status"}


def program(subject):
    return PROGRAM.replace("SUBJECT", subject)


def finish(client):
    client.resume_to_stop()
    assert client.finish() == 0
    return client.wait_for_output("left (.*)")[1]


@pytest.mark.parametrize("allowed", ["network, processes", "files", "all"])
def test_only_the_allowed_kinds_run(debug, mode, allowed):
    client = debug(program("1"), env={"SAFEINSPECT_ALLOW": allowed})
    rows = client.expand("job")
    for kind, member in KINDS.items():
        assert rows[member].lazy == (kind not in allowed and allowed != "all")
    assert rows["parent"].text.startswith("<recursion:")
    assert finish(client) == ("b'abcdefghij'" if allowed == "files" else "b'bcdefghij'")


def test_an_allowed_member_is_read_afresh_after_a_command(debug, mode):
    client = debug(program("[Line(), 1]"), env={"SAFEINSPECT_ALLOW": "network", "SAFEINSPECT_LAZY": "*.Job.saved"})
    assert client.find("subject").text.endswith("[Line(b'a'), 1]")
    assert "old" in client.evaluate("job.body").text
    client.evaluate("job.label = 'new'", "repl")
    assert "new" in client.evaluate("job.body").text
    assert client.find("job", "saved").lazy


def test_the_first_refusal_of_each_kind_says_how_to_lift_it(debug, mode):
    client = debug(program("1"))
    client.expand("job")
    client.resume_to_stop()
    client.expand("job")
    assert client.finish() == 0
    lines = [line for line in client.output.splitlines() if line.startswith("safeinspect:")]
    assert len(lines) == len(KINDS)
    for kind, member in KINDS.items():
        assert any(f'allow = ["{kind}"], or live = ["__main__.Job.{member}"]' in line for line in lines)


def test_refused_text_shows_what_is_stored_and_one_click_gets_all_of_a_list(debug, mode):
    client = debug(program("[Line(), 1, Line()]"))
    subject = client.find("subject")
    assert subject.text.count("uses a socket (app.py:15)> Line(label='old', source=<list_iterator>)") == 2
    assert "[Line(b'a'), 1, Line(b'b')]" in client.click(client.children(subject)["repr()"]).text
    assert client.find("subject").text.endswith("[Line(b'a'), 1, Line(b'b')]")
    assert client.find("subject", "2").text.endswith("Line(b'b')")
    client.evaluate("subject[2].label = 'new'", "repl")
    assert client.find("subject", "2").text.endswith("Line(label='new', source=<list_iterator>)")
    assert finish(client) == "b'cdefghij'"


def test_a_clicked_proxy_expands_to_its_targets_fields(debug, mode):
    client = debug(program("Lazy()"))
    subject = client.find("subject")
    assert subject.lazy
    assert client.children(client.click(subject))["name"].text.endswith("b'abc'")
    assert client.find("subject", "name").text.endswith("b'abc'")
    assert finish(client) == "b'defghij'"
