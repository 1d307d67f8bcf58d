"""What PyCharm does with a result: View, Copy Value, Set Value, View as Array, and deleting its temporary names."""

import pytest

pytestmark = pytest.mark.debuggers("pycharm")

PROGRAM = """
import socket
ours, peer = socket.socketpair()
peer.sendall(b"abcdef")

class Address:
    def __init__(self):
        self.street = "long " * 400

class Order:
    reads = 0
    def __init__(self):
        self._address = Address()
    @property
    def address(self):
        self.reads += 1
        return self._address
    body = property(lambda self: [ours.recv(2, 0) * 400])

class Query:
    def __repr__(self):
        return f"Query({ours.recv(1)})"

def main():
    order, query, queries = Order(), Query(), [Query()]
    print(order.reads, order._address.street[:9], sorted(locals()))  # BREAK
main()
"""


def test_view_under_a_watched_property_runs_nothing_and_every_name_is_deleted(debug, mode):
    client = debug(PROGRAM)
    street = client.children(client.evaluate("order.address", "watch"))["street"]
    assert "long " * 400 in client.view(street)
    assert client.evaluate("order.missing", "watch").failed
    assert client.evaluate("1 / 0", "watch").failed
    assert client.evaluate("order.body", "watch").lazy
    assert client.evaluate("query", "watch").type == "Query"
    assert client.finish() == 0
    assert "0 long long ['order', 'queries', 'query']" in client.stdout


def test_set_value_under_a_watched_property(debug, mode):
    client = debug(PROGRAM)
    watch = client.evaluate("order.address", "watch")
    client.set_variable(client.children(watch)["street"], "'new'")
    assert "new" in client.children(watch)["street"].text
    assert client.finish() == 0
    assert "1 new [" in client.stdout
    assert "temp" not in client.stdout


def test_view_on_a_clicked_row(debug, mode):
    client = debug(PROGRAM)
    body = client.click(client.find("order", "body"))
    assert "ab" * 400 in client.view(body)
    assert "ab" * 400 in client.view(client.children(body)["0"])
    assert "Query(b'" in client.view(client.click(client.find("query", "repr()")))
    assert "[Query(b'" in client.view(client.click(client.find("queries", "repr()")))
    assert client.finish() == 0


@pytest.mark.libraries
def test_view_as_array_on_a_result_that_only_a_copy_had(debug, mode):
    client = debug("import numpy\narr = numpy.arange(4).reshape(2, 2)\nprint('done')  # BREAK")
    assert client.view_as_array(client.evaluate("arr.T", "watch")) == ["0", "2", "1", "3"]
    assert client.view_as_array(client.evaluate("arr[0]", "watch")) == ["0", "1"]
    assert client.finish() == 0
