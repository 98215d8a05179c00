"""A TCP relay in front of each store, with which a test drops connections or simulates an outage."""

import contextlib
import socket
import socketserver
import threading
from collections.abc import Iterator

from acceptance.support.network import allocate_port


class Relay(socketserver.ThreadingTCPServer):
    """With `is_proxy`, it accepts a CONNECT request for any host and tunnels it to `target_port`."""

    daemon_threads = True
    request_queue_size = 128

    def __init__(self, target_port: int, is_proxy: bool) -> None:
        self.target_port, self.is_proxy, self.port = target_port, is_proxy, allocate_port()
        self.is_down = False
        self.clients: set[socket.socket] = set()
        super().__init__(("127.0.0.1", self.port), RelayHandler)

    def disconnect_clients(self) -> None:
        for client in list(self.clients):
            shut_down(client)

    @contextlib.contextmanager
    def simulate_outage(self) -> Iterator[None]:
        self.is_down = True
        self.disconnect_clients()
        try:
            yield
        finally:
            self.is_down = False


class RelayHandler(socketserver.BaseRequestHandler):
    server: Relay

    def handle(self) -> None:
        relay, client = self.server, self.request
        with contextlib.suppress(OSError), socket.create_connection(("127.0.0.1", relay.target_port)) as upstream:
            relay.clients.add(client)
            try:
                if not relay.is_down:
                    self.forward_traffic(client, upstream)
            finally:
                relay.clients.discard(client)

    def forward_traffic(self, client: socket.socket, upstream: socket.socket) -> None:
        if self.server.is_proxy:
            with client.makefile("rb", buffering=0) as request_head:
                while request_head.readline().strip():
                    pass
            client.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
        response_thread = threading.Thread(target=copy_stream, args=[upstream, client], daemon=True)
        response_thread.start()
        copy_stream(client, upstream)
        response_thread.join()


def copy_stream(source: socket.socket, destination: socket.socket) -> None:
    with contextlib.suppress(OSError):
        destination.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        while data := source.recv(1 << 20):
            destination.sendall(data)
    shut_down(destination)


def shut_down(connection: socket.socket) -> None:
    with contextlib.suppress(OSError):
        connection.shutdown(socket.SHUT_RDWR)
