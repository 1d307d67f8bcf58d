"""What is particular to Windows."""

import sys

from safeinspect.guard.stack import stack_left


def test_this_is_windows_with_known_stack_bounds():
    """The session must not pass by running on another system, or on the cautious budget."""
    assert sys.platform == "win32"
    assert stack_left() is not None


def test_guard_mode_is_the_default(debug):
    """With no setting, recursion is survived at a limit of a million, and a wait is refused."""
    client = debug(
        """
        import sys, time

        class Cursor:
            ready = property(lambda self: time.sleep(600))

            def __getattr__(self, name):
                return getattr(self.owner, name)

        def main():
            cursor = Cursor()
            print("done")  # BREAK

        sys.setrecursionlimit(1_000_000)
        main()
        """,
        env={"SAFEINSPECT_TIMEOUT": 20},
    )
    assert client.evaluate("cursor.owner").text.startswith("<recursion: Cursor.__getattr__")
    assert client.find("cursor", "ready").text.startswith("<not evaluated: Cursor.ready sleeps")
    assert client.finish() == 0
    assert "done" in client.stdout
