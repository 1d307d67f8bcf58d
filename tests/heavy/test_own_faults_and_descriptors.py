"""Libraries that fault on purpose, or that use descriptors of their own, read in snapshot mode as in stock."""

import pytest

pytestmark = [pytest.mark.linux, pytest.mark.debuggers("debugpy"), pytest.mark.usefixtures("generous_limits")]


def test_a_null_reference_in_java(debug):
    client = debug("""
        import jpype
        jpype.startJVM("-Xmx128m")
        items = jpype.JClass("java.util.ArrayList")()
        first = 1  # BREAK
    """)
    for context in ("watch", "repl"):
        assert "NullPointerException" in client.evaluate("items.addAll(None)", context).text
    assert client.finish() == 0
    assert "survived" not in client.output


def test_a_watch_on_a_zeromq_socket(debug):
    client = debug("""
        import zmq
        context = zmq.Context()
        near, far = context.socket(zmq.PAIR), context.socket(zmq.PAIR)
        near.bind("inproc://pair"), far.connect("inproc://pair"), far.send(b"news")
        print("got", near.recv())  # BREAK
    """)
    assert client.evaluate("near.poll(0)", "watch").text == "1"
    assert client.finish() == 0
    assert "got b'news'" in client.stdout
