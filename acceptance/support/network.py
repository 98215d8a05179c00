"""Ports, certificates, an HTTP client and in-process servers, on the private loopback of `peers/with`."""

import contextlib
import http.client
import os
import select
import socket
import socketserver
import ssl
import threading
from collections.abc import Iterator, Mapping
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import NamedTuple

from acceptance.support.command import run_command

RESPONSE_TIMEOUT = 60
PORTS_PER_WORKER = 500
# The pytest-xdist workers share a network namespace, so each has its own range, below the ephemeral ports.
FIRST_PORT = 10000 + PORTS_PER_WORKER * int(os.environ.get("PYTEST_XDIST_WORKER", "gw0").removeprefix("gw"))
UNUSED_PORTS = iter(range(FIRST_PORT, FIRST_PORT + PORTS_PER_WORKER, 2))  # Vault also binds its port + 1


def allocate_port() -> int:
    return next(UNUSED_PORTS)


def is_listening(port: int) -> bool:
    with socket.socket() as client:
        return client.connect_ex(("127.0.0.1", port)) == 0


def create_certificate(directory: Path, name: str, host: str, authority: Path | None = None) -> Path:
    """Writes NAME.pem and NAME.key, valid for loopback and `host`. Without `authority`, it is self-signed."""
    certificate = directory / f"{name}.pem"
    argv = ["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes"]
    argv += ["-subj", f"/CN={name}", "-out", str(certificate), "-keyout", str(certificate.with_suffix(".key"))]
    argv += ["-addext", f"subjectAltName=IP:127.0.0.1,IP:127.0.0.2,DNS:{host}"]
    if authority:
        argv += ["-CA", str(authority), "-CAkey", str(authority.with_suffix(".key"))]
        argv += ["-addext", "basicConstraints=CA:FALSE"]
    run_command(*argv)
    return certificate


class HttpClient(NamedTuple):
    """A client of the server on loopback at `port`. It uses TLS if `authority` is set."""

    port: int
    token: str = ""
    authority: Path | None = None

    @property
    def url(self) -> str:
        return f"{'https' if self.authority else 'http'}://127.0.0.1:{self.port}"

    def send_request(
        self, method: str, path: str, headers: Mapping[str, str] = {}, body: str = ""
    ) -> tuple[int, bytes]:
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=RESPONSE_TIMEOUT)
        if self.authority:
            context = ssl.create_default_context(cafile=self.authority)
            connection = http.client.HTTPSConnection("127.0.0.1", self.port, timeout=RESPONSE_TIMEOUT, context=context)
        authorization = {"Authorization": f"Bearer {self.token}"} if self.token else {}
        with contextlib.closing(connection):
            connection.request(method, path, body, {**authorization, **headers})
            response = connection.getresponse()
            return response.status, response.read()

    def try_request(self, method: str, path: str, headers: Mapping[str, str] = {}, body: str = "") -> bool:
        """Returns whether the server is reachable and responds with a status below 300."""
        try:
            return self.send_request(method, path, headers, body)[0] < 300
        except (OSError, http.client.HTTPException):
            return False


class QuietHttpServer(ThreadingHTTPServer):
    request_queue_size = 128

    def handle_error(self, request: object, client_address: object) -> None:
        """Ignores the error: tests kill clients and make them reject certificates and downloads."""


class QuietHandler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, format: str, *args: object) -> None:
        pass


@contextlib.contextmanager
def serve_in_background(server: socketserver.BaseServer) -> Iterator[None]:
    """Runs `server` on a thread, and closes it on exit."""
    with server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield
        finally:
            server.shutdown()


def run_tunnel(client: socket.socket, address: tuple[str, int]) -> None:
    """Copies bytes between `client` and the server at `address` until either disconnects."""
    with socket.create_connection(address) as server, contextlib.suppress(OSError):
        destinations = {client: server, server: client}
        while True:
            source = select.select(list(destinations), [], [])[0][0]
            data = source.recv(1 << 16)
            if not data:
                return
            destinations[source].sendall(data)
