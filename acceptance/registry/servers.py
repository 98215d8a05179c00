"""Loopback servers: an HTTPS site with scripted responses, and a proxy that tunnels to one site."""

import json
import ssl
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple
from urllib.parse import parse_qsl

from acceptance.support.network import QuietHandler, QuietHttpServer, run_tunnel

PROXIED_HOST = "my-registry.test"


class Request(NamedTuple):
    path: str
    parameters: dict[str, str]
    headers: dict[str, str]


@dataclass
class Response:
    body: bytes = b""
    status: int = 200
    headers: dict[str, str] = field(default_factory=dict)
    is_truncated: bool = False


Route = Response | Callable[[Request], Response]


def create_json_response(content: object) -> Response:
    return Response(json.dumps(content).encode(), headers={"Content-Type": "application/json"})


def create_redirect(location: str) -> Response:
    return Response(status=302, headers={"Location": location})


class Site(QuietHttpServer):
    def __init__(self, address: str, certificate: Path) -> None:
        super().__init__((address, 0), SiteHandler)
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(certificate, certificate.with_suffix(".key"))
        self.socket = context.wrap_socket(self.socket, server_side=True, do_handshake_on_connect=False)
        self.routes: dict[str, Route] = {}
        self.queued_responses: dict[str, list[Response]] = {}  # each is sent once, before the route applies
        self.token: str | None = None  # required for every path except service discovery
        self.requests: list[Request] = []
        self.host = f"{address}:{self.server_port}"
        self.url = f"https://{self.host}"

    def get_response(self, request: Request) -> Response:
        self.requests.append(request)
        is_public = not self.token or request.path.startswith("/.well-known/")
        if not is_public and request.headers.get("authorization") != f"Bearer {self.token}":
            return Response(status=401)
        if self.queued_responses.get(request.path):
            return self.queued_responses[request.path].pop(0)
        route = self.routes.get(request.path, Response(status=404))
        return route(request) if callable(route) else route

    def count_requests(self, suffix: str) -> int:
        return sum(request.path.endswith(suffix) for request in self.requests)

    def get_authorization_headers(self) -> set[str]:
        return {request.headers["authorization"] for request in self.requests if "authorization" in request.headers}


class SiteHandler(QuietHandler):
    server: Site

    def do_GET(self) -> None:
        path, _, query = self.path.partition("?")
        form = self.rfile.read(int(self.headers.get("Content-Length", 0))).decode()
        headers = {name.lower(): value for name, value in self.headers.items()}
        response = self.server.get_response(Request(path, dict(parse_qsl(query) + parse_qsl(form)), headers))
        self.send_response(response.status)
        for name, value in {"Content-Length": str(len(response.body)), **response.headers}.items():
            self.send_header(name, value)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(response.body[: len(response.body) // 2] if response.is_truncated else response.body)
        self.close_connection |= response.is_truncated

    do_HEAD = do_POST = do_GET


class Proxy(QuietHttpServer):
    def __init__(self, site: Site) -> None:
        super().__init__(("127.0.0.1", 0), ProxyHandler)
        self.site = site
        self.url = f"http://127.0.0.1:{self.server_port}"


class ProxyHandler(QuietHandler):
    server: Proxy

    def do_CONNECT(self) -> None:
        self.close_connection = True
        if self.path != f"{PROXIED_HOST}:443":
            return self.send_error(403)
        self.send_response(200)
        self.end_headers()
        run_tunnel(self.connection, self.server.site.socket.getsockname())
