"""A property that drains a socket."""

import socket


class Reply:
    def __init__(self, connection: socket.socket) -> None:
        self.status = 200
        self._receive = connection.recv

    @property
    def body(self) -> bytes:
        return self._receive(100)


def fetch() -> Reply:
    server, client = socket.socketpair()
    with server:
        server.sendall(b"hello")
    return Reply(client)


def main() -> None:
    reply = fetch()
    print("body:", reply.body)  # BREAK


if __name__ == "__main__":
    main()
