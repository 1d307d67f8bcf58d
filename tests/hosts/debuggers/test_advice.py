"""A placeholder in a pane says what to do next, and doing that works."""

import pytest

MANY = """
    import time

    def slow(index):
        return property(lambda self: time.sleep(0.05) or [index])

    Report = type("Report", (), {f"part{index:02}": slow(index) for index in range(40)})
    def main():
        report = Report()
        print("done")  # BREAK
    main()
"""


def test_one_click_evaluates_all_that_was_not_reached(debug, debugger, mode):
    client = debug(MANY, env={"SAFEINSPECT_TIMEOUT": "2", "SAFEINSPECT_REQUEST_TIMEOUT": "0.5"})
    report = client.find("report")
    first, *rest = [row for row in client.children(report) if "not reached in time" in row.text]
    gesture = "click" if debugger.kind == "debugpy" else "expand"
    assert first.text.endswith(f"; {gesture} to evaluate it and the rest>")
    assert rest
    if debugger.kind == "debugpy":
        client.click(first)
        assert client.wait_for_event("invalidated") == {"areas": ["variables"]}
    else:
        shown = client.children(client.children(first)[0])
        assert shown.names == ["value", *(row.name for row in rest)]
        assert client.children(shown["part39"])["0"].text.endswith("39")
    rows = client.children(report)
    for row in (first, *rest):
        assert rows[row.name].text.endswith(f"[{int(row.name[-2:])}]")
    if debugger.kind == "pycharm":
        assert client.view(shown["part39"]).endswith("[39]")
    assert client.finish() == 0


@pytest.mark.debuggers("debugpy")
def test_each_row_names_its_own_remedy(debug, mode):
    source = """
        import socket, threading
        lock = threading.Lock()
        class Reply:
            body = property(lambda self: socket.socket())
            locked = property(lambda self: lock.acquire())
            endless = property(lambda self: self.endless)
            @property
            def busy(self):
                while True:
                    pass
            def __repr__(self):
                return str(self.body)
        with lock:
            reply = Reply()
            print("done")  # BREAK
    """
    client = debug(source, env={"SAFEINSPECT_TIMEOUT": "0.2", "SAFEINSPECT_REQUEST_TIMEOUT": "20"})
    assert client.find("reply").text.endswith("; click its row repr() to run it>")
    advice = {row.name: row.text.partition("; ")[2] for row in client.expand("reply")}
    assert advice["body"] == advice["repr()"] == "click to run it>"
    assert (advice["locked"], advice["busy"]) == ("click to run it and risk a hang>", "click to wait longer>")
    assert advice["endless"] == ""
    assert client.finish() == 0
