"""A server for the `http` backend on loopback: one state, one lock, and write outages on demand."""

import threading
import time

from acceptance.support.network import QuietHandler, QuietHttpServer


class HttpBackend(QuietHttpServer):
    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), HttpBackendHandler)
        self.state = b""
        self.lock_info = b""
        self.outage_seconds = 0.0  # how long writes fail, counted from the first failed write
        self.outage_start_time = 0.0
        self.mutex = threading.Lock()

    def format_backend_block(self) -> str:
        url = f"http://127.0.0.1:{self.server_port}/"
        arguments = "".join(f'{name} = "{url}"\n' for name in ("address", "lock_address", "unlock_address"))
        return f'terraform {{\n backend "http" {{\n{arguments}}}\n}}\n'

    def get_response(self, method: str, body: bytes) -> tuple[int, bytes]:
        match method:
            case "GET":
                return (200 if self.state else 404), self.state
            case "LOCK" if self.lock_info:
                return 423, self.lock_info
            case "LOCK":
                self.lock_info = body
            case "UNLOCK":
                self.lock_info = b""
            case _:
                if self.outage_seconds:
                    self.outage_start_time = self.outage_start_time or time.monotonic()
                    if time.monotonic() < self.outage_start_time + self.outage_seconds:
                        return 500, b""
                self.state = body
        return 200, b""


class HttpBackendHandler(QuietHandler):
    server: HttpBackend
    protocol_version = "HTTP/1.0"

    def do_GET(self) -> None:
        length = int(self.headers.get("Content-Length", 0))
        body = self.rfile.read(length)
        if len(body) < length:  # the client was killed during the request
            return
        with self.server.mutex:
            status, response = self.server.get_response(self.command, body)
        self.send_response(status)
        self.send_header("Content-Length", str(len(response)))
        self.end_headers()
        self.wfile.write(response)

    do_POST = do_LOCK = do_UNLOCK = do_GET
