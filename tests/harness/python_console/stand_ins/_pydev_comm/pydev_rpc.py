"""Stands in for PyCharm's Thrift transport, with lines of JSON. As there, one thread of its own serves the IDE."""

import json
import socket
import threading

start_rpc_server_and_make_client = None  # The tests use only the mode in which the console connects to the IDE.


class _Link:
    """Any other method is a call to the IDE."""

    def __init__(self, host, port):
        self.connection = socket.create_connection((host, port))
        self.connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)

    def send(self, kind, content):
        self.connection.sendall(json.dumps([kind, content], default=vars).encode() + b"\n")

    def __getattr__(self, method):
        if method.startswith("_"):
            raise AttributeError(method)
        return lambda *arguments: self.send(method, arguments)


def make_rpc_client(service, host, port):
    link = _Link(host, port)
    return link, link


def start_rpc_server(link, service, handler):
    def serve():
        for line in link.connection.makefile("rb"):
            method, *arguments = json.loads(line)
            try:
                link.send("answer", {"result": getattr(handler, method)(*arguments)})
            except Exception as error:
                link.send("answer", {"error": str(error)})

    threading.Thread(target=serve, daemon=True).start()
