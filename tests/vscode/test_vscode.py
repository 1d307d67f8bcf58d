"""To renew the picture in the docs: VSCODE_PICTURE=docs/vscode.png nox -s vscode"""

import os
import re
import shutil

from harness import DEBUGGERS, ROOT
from harness.ways_in import Interpreter, project_beside_clone

PROGRAM = """
    import ctypes
    import socket


    class Order:
        def __init__(self, link):
            self.number = 1042
            self._link = link

        @property
        def customer(self):
            return self.customer  # never ends

        @property
        def handle(self):
            return ctypes.string_at(0)  # segfaults

        @property
        def reply(self):
            return self._link.recv(4)  # takes data


    def main():
        ours, theirs = socket.socketpair()
        theirs.send(b"paidsent")
        order = Order(ours)
        del ours, theirs
        assert order.reply == b"sent"  # BREAK


    main()
"""


def row(page, name):
    label = page.locator(".name", has_text=re.compile(rf"^{name}\b"))
    return page.locator(".debug-variables .monaco-list-row").filter(has=label)


def text_of(page, name):
    return row(page, name).locator(".value").inner_text()


def take_picture(page, path):
    """The Variables pane, wide enough for whole placeholders, beside the properties' source."""
    bar = page.locator(".part.sidebar").bounding_box()
    page.mouse.move(bar["x"] + bar["width"], 400)
    page.mouse.down()
    page.mouse.move(bar["x"] + 560, 400, steps=4)
    page.mouse.up()
    page.mouse.move(1100, 450)
    while not page.locator(".view-line", has_text="self._link = link").is_visible():
        page.mouse.wheel(0, -15)
        page.wait_for_timeout(300)
    page.screenshot(path=path, clip={"x": bar["x"], "y": 68, "width": 1090, "height": 290})


def test_a_session(open_vscode, write, tmp_path):
    """With the shipped launch.json, bad members read as placeholders, a click evaluates once, and the program ends."""
    project = project_beside_clone(tmp_path)
    write(PROGRAM, project / "app.py")
    (project / ".vscode").mkdir()
    shutil.copy(ROOT / "ide_configs" / "vscode" / "launch.json", project / ".vscode")
    adapter = DEBUGGERS["debugpy"].folder / "debugpy" / "adapter"
    page = open_vscode(
        project, {"TEST_PYTHON": Interpreter.create(tmp_path / "bare").python, "TEST_ADAPTER": str(adapter)}
    )

    page.get_by_text("Ready to debug").wait_for()
    page.locator(".codicon-debug-breakpoint").first.wait_for()
    page.keyboard.press("F5")
    row(page, "order").locator(".monaco-tl-twistie").click()
    assert text_of(page, "customer").startswith("<recursion: Order.customer")
    assert text_of(page, "handle").startswith("<crash: SIGSEGV in Order.handle")
    assert text_of(page, "number") == "1042"
    assert text_of(page, "reply").startswith("<not evaluated: Order.reply uses a socket")

    if "VSCODE_PICTURE" in os.environ:
        take_picture(page, os.environ["VSCODE_PICTURE"])

    # The program expects the second word, so it fails if the look took one or the click took two.
    row(page, "reply").locator(".lazy-button").click()
    row(page, "reply").get_by_text("b'paid'").wait_for()
    page.keyboard.press("F5")
    assert page.get_by_text(re.compile(r"^Exit code")).inner_text() == "Exit code 0"
