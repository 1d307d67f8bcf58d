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

def after():
    return Counts.forks
"""


def test_like_refusals_share_a_copy(members):
    found = members(PROGRAM + "subject = [Remote() for _ in range(20)]")
    assert all("Remote.__repr__ uses a socket" in found[f"{index}"] for index in range(20))
    assert found["after"] == 2  # one for the list's text, and one for its rows


@pytest.mark.parametrize("kind", ["Remote", "Locked"])
def test_no_value_sees_what_a_refused_one_has_half_done(members, kind):
    found = members(PROGRAM + f"subject = [{kind}(cached=index % 3 == 2) for index in range(9)]")
    for index in range(9):
        assert found[f"{index}"] == "Remote(idle)" if index % 3 == 2 else "uses a socket" in found[f"{index}"]
