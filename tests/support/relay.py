"""A relay in front of a test's own broker, to lose a commit or its answer on cue."""

import contextlib
import select
import socket
import threading
from typing import NamedTuple

_END_TXN = (26).to_bytes(2, "big")  # The API key that starts a commit request.


class _Trap(NamedTuple):
    transactional_id: bytes
    delivered: bool
    strike: object
    sprung: threading.Event


class Relay:
    """Passes Kafka's frames between its own port and `broker_port`, both on loopback."""

    def __init__(self, broker_port, port=0):
        self._broker = ("127.0.0.1", broker_port)
        self._listener = socket.create_server(("127.0.0.1", port))
        self.address = f"127.0.0.1:{self._listener.getsockname()[1]}"
        self._trap = None

    def __enter__(self):
        _in_background(self._accept)
        return self

    def __exit__(self, *_):
        with contextlib.suppress(OSError), self._listener:
            self._listener.shutdown(socket.SHUT_RDWR)

    def cut_next_commit(self, transactional_id, *, delivered, strike=lambda: None):
        """Hang up on the next commit whose id holds this text, with no answer. Give an Event.

        If `delivered`, the broker has taken and answered the commit. `strike` is called first.
        """
        self._trap = _Trap(transactional_id.encode(), delivered, strike, threading.Event())
        return self._trap.sprung

    def _accept(self):
        with contextlib.suppress(OSError):
            while True:
                _in_background(self._serve, self._listener.accept()[0])

    def _serve(self, client):
        """A broker answers one request of a connection at a time, so one thread is enough."""
        with contextlib.suppress(OSError), client, socket.create_connection(self._broker) as broker:
            client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            # The broker speaks out of turn only by hanging up.
            while broker not in select.select([client, broker], [], [])[0]:
                request, trap = _frame(client), self._trap
                if trap and request[4:6] == _END_TXN and trap.transactional_id in request:
                    self._trap = None
                    if trap.delivered:
                        broker.sendall(request)
                        _frame(broker)
                    trap.strike()
                    trap.sprung.set()
                    return
                broker.sendall(request)
                client.sendall(_frame(broker))


def _frame(connection):
    head = _exactly(connection, 4)
    return head + _exactly(connection, int.from_bytes(head, "big"))


def _exactly(connection, size):
    data = connection.recv(size, socket.MSG_WAITALL)
    if len(data) < size:
        raise ConnectionResetError
    return data


def _in_background(function, *arguments):
    threading.Thread(target=function, args=arguments, daemon=True).start()
