"""Small servers for the stores that have no emulator with the preconditions that locks rely on."""

import email
import itertools
import json
import threading
from typing import ClassVar, NamedTuple
from urllib.parse import parse_qsl, unquote, urlsplit

from acceptance.support.network import QuietHandler

TOKEN = "emulator-token"


class Response(NamedTuple):
    status: int
    body: bytes = b""
    generation: int = 0


class Handler(QuietHandler):
    """Handles one request at a time, as a store does for one object."""

    mutex = threading.Lock()

    def get_response(self, path: str, query: dict[str, str], body: bytes) -> Response:
        raise NotImplementedError

    def read_body(self) -> bytes:
        if self.headers["Transfer-Encoding"] != "chunked":
            return self.rfile.read(int(self.headers["Content-Length"] or 0))
        chunks: list[bytes] = []
        while not chunks or chunks[-1]:
            chunks.append(self.rfile.read(int(self.rfile.readline(), 16) + 2)[:-2])
        return b"".join(chunks)

    def do_GET(self) -> None:
        url, body = urlsplit(self.path), self.read_body()
        if len(body) < int(self.headers["Content-Length"] or 0):
            return
        with self.mutex:
            response = self.get_response(url.path, dict(parse_qsl(url.query)), body)
        self.send_response(response.status)
        self.send_header("Content-Length", str(len(response.body)))
        self.send_header("X-Goog-Generation", str(response.generation))
        self.end_headers()
        self.wfile.write(response.body)

    do_POST = do_DELETE = do_LOCK = do_UNLOCK = do_GET


class HttpStates(Handler):
    """The protocol of the `http` backend. It rejects a write that names a lock other than the current one."""

    states: ClassVar[dict[str, bytes]] = {}
    locks: ClassVar[dict[str, bytes]] = {}

    def get_response(self, path: str, query: dict[str, str], body: bytes) -> Response:
        if self.headers["Authorization"] != "Basic dXNlcjpwYXNzd29yZA==":
            return Response(403)
        if self.command == "GET":
            return Response(200, self.states[path]) if path in self.states else Response(404)
        if self.command == "LOCK":
            return Response(200) if self.locks.setdefault(path, body) == body else Response(423, self.locks[path])
        lock_id = query.get("ID") if self.command == "POST" else json.loads(body)["ID"]
        if lock_id != json.loads(self.locks.get(path, b"{}")).get("ID"):
            return Response(409)
        if self.command == "POST":
            self.states[path] = body
        else:
            del self.locks[path]
        return Response(200)


class CloudStorage(Handler):
    """One bucket, with generations, behind the parts of the JSON and XML APIs that the `gcs` backends use."""

    BUCKET = "state"
    PAGE_SIZE = 2
    objects: ClassVar[dict[str, Response]] = {}
    generations = itertools.count(1000)

    def get_response(self, path: str, query: dict[str, str], body: bytes) -> Response:
        if self.headers["Authorization"] != f"Bearer {TOKEN}":
            return create_error(401)
        _, is_json, rest = path.rpartition("/b/")
        bucket, _, name = rest.lstrip("/").partition("/")
        name = unquote(name[2:] if is_json else name)
        if bucket != self.BUCKET:
            return create_error(404)
        if self.command == "POST":
            is_media = query["uploadType"] == "media"
            name, body = (query["name"], body) if is_media else parse_multipart(self.headers["Content-Type"], body)
        elif not name:
            return self.list_objects(query)
        current = self.objects.get(name, create_error(404))
        if self.command != "POST" and name not in self.objects:
            return current
        if int(query.get("ifGenerationMatch", current.generation)) != current.generation:
            return create_error(412)
        if self.command == "DELETE":
            del self.objects[name]
            return Response(204)
        if self.command == "POST":
            self.objects[name] = Response(200, body, next(self.generations))
        elif not is_json or query.get("alt") == "media":
            return current
        return Response(200, json.dumps(self.get_metadata(name)).encode())

    def get_metadata(self, name: str) -> dict[str, str]:
        stored = self.objects[name]
        return {
            "bucket": self.BUCKET,
            "name": name,
            "generation": str(stored.generation),
            "size": str(len(stored.body)),
        }

    def list_objects(self, query: dict[str, str]) -> Response:
        prefix, after = query.get("prefix", ""), query.get("pageToken", "")
        names = sorted(name for name in self.objects if name.startswith(prefix) and name > after)[: self.PAGE_SIZE]
        token = names[-1] if len(names) == self.PAGE_SIZE else ""
        return Response(
            200, json.dumps({"items": list(map(self.get_metadata, names)), "nextPageToken": token}).encode()
        )


def create_error(status: int) -> Response:
    return Response(status, json.dumps({"error": {"code": status, "message": "refused"}}).encode())


def parse_multipart(content_type: str, body: bytes) -> tuple[str, bytes]:
    """Returns the name and content in a multipart upload."""
    boundary = email.message_from_string(f"Content-Type: {content_type}").get_boundary()
    parts = (b"\r\n" + body).split(f"\r\n--{boundary}".encode())[1:3]
    metadata, content = (part.partition(b"\r\n\r\n")[2] for part in parts)
    return json.loads(metadata)["name"], content
