"""A copy that has refused one value goes on to the next, and is believed only if it refuses that in the same way."""

import pytest

from harness.counting import COUNTING

pytestmark = pytest.mark.linux

PROGRAM = f"""
import socket, threading
{COUNTING}

near, far = socket.socketpair()
STATE, LOCK = ["idle"], threading.Lock()

class Remote:
    def __init__(self, cached=False):
        self.cached = cached
    def __repr__(self):
        if not self.cached:
            STATE[0] = "loading"
            near.send(b"?")
            STATE[0] = "idle"
        return "Remote(" + "".join(STATE) + ")"

class Locked(Remote):
    def __repr__(self):
        with LOCK:
            return super().__repr__()

class Client(Remote):
    def __init__(self, connection):
        self.cached, self.connection = False, connection
    def __repr__(self):
        return self.connection.ask(super().__repr__)

class Connection:
    def __init__(self):
        self.lock = threading.Lock()
    def ask(self, question):
        self.lock.acquire()
        try:
            return question()
        finally:
            self.lock.release()

def after():
    return Counts.forks
"""


@pytest.mark.parametrize("value", ["Remote()", "Locked()", "Client(shared[index % 2])", "Client(Connection())"])
def test_like_refusals_share_a_copy(members, value):
    found = members(PROGRAM + f"shared = Connection(), Connection()\nsubject = [{value} for index in range(20)]")
    assert all(".__repr__ uses a socket" in found[f"{index}"] for index in range(20))
    assert found["after"] == 2  # one for the list's text, and one for its rows


def test_a_lock_that_the_program_holds_stays_held(members):
    source = """
class Sensor(Remote):
    def __repr__(self):
        return "busy" if self.cached and LOCK.locked() else str(near.send(b"?"))
LOCK.acquire()
subject = [Sensor(), Sensor(cached=True)]
"""
    found = members(PROGRAM + source)
    assert "uses a socket" in found["0"]
    assert found["1"] == "busy"


def test_making_copies_uses_none_of_the_requests_time(members):
    """Each getter is refused through calls of its own, so that it needs a copy of its own. Those are made slow."""
    source = """
import time
from safeinspect.snapshot.copy import Copy
make = Copy.__init__
Copy.__init__ = lambda *arguments, **keywords: time.sleep(0.2) or make(*arguments, **keywords)
class Service:
    zebra = property(lambda self: "".join(sorted("cab")))
for index in range(15):
    setattr(Service, f"member{index}", property(eval("\\n" * index + "lambda self: near.send(bytes(1))")))
subject = Service()
"""
    found = members(PROGRAM + source, env={"SAFEINSPECT_TIMEOUT": "1", "SAFEINSPECT_REQUEST_TIMEOUT": "2"})
    assert all("uses a socket" in found[f"member{index}"] for index in range(15))
    assert found["zebra"] == "'abc'"
    assert found["after"] >= 15


@pytest.mark.parametrize("kind", ["Remote", "Locked"])
def test_no_value_sees_what_a_refused_one_has_half_done(members, kind):
    found = members(PROGRAM + f"subject = [{kind}(cached=index % 3 == 2) for index in range(9)]")
    for index in range(9):
        assert found[f"{index}"] == "Remote(idle)" if index % 3 == 2 else "uses a socket" in found[f"{index}"]
