"""OpenSSH servers on loopback, with their own keys, password file and home directory, and a proxy to them."""

import base64
import contextlib
import shutil
import socketserver
import subprocess
from collections.abc import Iterator
from pathlib import Path

from acceptance.support.command import run_command
from acceptance.support.network import is_listening, run_tunnel
from acceptance.support.polling import wait_until

PASSWORD = "pass word"
AUTHORIZED_KEYS = {
    "ed25519": ["-t", "ed25519"],
    "rsa-pem": ["-t", "rsa", "-b", "2048", "-m", "PEM"],
    "rsa": ["-t", "rsa", "-b", "2048"],
    "ecdsa-pem": ["-t", "ecdsa", "-m", "PEM"],
    "ecdsa-pkcs8": ["-t", "ecdsa", "-b", "384", "-m", "PKCS8"],
}
UNAUTHORIZED_KEYS = [f"unauthorized{index}" for index in range(7)]


@contextlib.contextmanager
def run_in_background(*argv: str | Path) -> Iterator[None]:
    with subprocess.Popen(argv, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        try:
            yield
        finally:
            process.terminate()


class SshHost:
    """The keys and the account that the servers share, generated in `root`."""

    def __init__(self, root: Path) -> None:
        self.root, self.home = root, root / "home"
        other_keys = dict.fromkeys(["host", "ca", "signed", *UNAUTHORIZED_KEYS], AUTHORIZED_KEYS["ed25519"])
        for name, options in (AUTHORIZED_KEYS | other_keys | {"host-rsa": AUTHORIZED_KEYS["rsa"]}).items():
            run_command("ssh-keygen", "-q", "-N", "", "-C", name, "-f", root / name, *options)
        sign = ["ssh-keygen", "-q", "-s", str(root / "ca"), "-I", "test"]
        run_command(*sign, "-n", "root", root / "signed.pub")
        run_command(*sign, "-h", "-n", "127.0.0.1", root / "host.pub")
        (root / "authorized").write_text("".join(self.read_key(f"{name}.pub") for name in AUTHORIZED_KEYS))
        self.home.mkdir()
        password_hash = run_command("openssl", "passwd", "-6", PASSWORD).strip()
        (root / "passwd").write_text(f"root:x:0:0::{self.home}:/bin/sh\nsshd:*:100:100::/run/sshd:/bin/false\n")
        (root / "shadow").write_text(f"root:{password_hash}:::::::\n")

    def read_key(self, name: str) -> str:
        return (self.root / name).read_text()

    @contextlib.contextmanager
    def run_sshd(self, port: int, *options: str) -> Iterator[None]:
        """Runs sshd, without an sftp subsystem, in a mount namespace with this host's password files."""
        settings = [f"ListenAddress 127.0.0.1:{port}", "PidFile none", "StrictModes no", "PermitRootLogin yes"]
        settings += [f"HostKey {self.root}/host", f"HostKey {self.root}/host-rsa", *options]
        settings += [f"AuthorizedKeysFile {self.root}/authorized", f"TrustedUserCAKeys {self.root}/ca.pub"]
        config = self.root / f"sshd-{port}"
        config.write_text("\n".join(settings))
        script = (
            'mount --bind "$1/passwd" /etc/passwd && mount --bind "$1/shadow" /etc/shadow && '
            'mount -t tmpfs none /run && mkdir /run/sshd && exec "$0" -De -f "$2"'
        )
        sshd = shutil.which("sshd") or "/usr/sbin/sshd"
        with run_in_background("unshare", "--mount", "sh", "-c", script, sshd, self.root, config):
            wait_until(lambda: is_listening(port), f"sshd on port {port}")
            yield


class Proxy(socketserver.ThreadingTCPServer):
    """An HTTP CONNECT and SOCKS 5 proxy. It accepts the user `u` with the password `p`, for `target_port` only."""

    def __init__(self, target_port: int) -> None:
        super().__init__(("127.0.0.1", 0), ProxyHandler)
        self.target_port = target_port


class ProxyHandler(socketserver.StreamRequestHandler):
    server: Proxy
    rbufsize = 0

    def negotiate_http(self) -> bool:
        head = b"".join(iter(lambda: self.rfile.readline().removesuffix(b"\r\n"), b""))
        is_allowed = f"127.0.0.1:{self.server.target_port} ".encode() in head and base64.b64encode(b"u:p") in head
        self.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n" if is_allowed else b"HTTP/1.1 407 No\r\nContent-Length: 0\r\n\r\n")
        return is_allowed

    def negotiate_socks(self) -> bool:
        self.rfile.read(self.rfile.read(1)[0])
        self.wfile.write(b"\5\2")
        is_allowed = self.rfile.read(5) == b"\1\1u\1p"
        self.wfile.write(b"\1\0")
        is_allowed &= self.rfile.read(10) == b"\5\1\0\1\x7f\0\0\1" + self.server.target_port.to_bytes(2, "big")
        self.wfile.write(b"\5\0\0\1" + bytes(6))
        return is_allowed

    def handle(self) -> None:
        is_allowed = self.negotiate_socks() if self.rfile.read(1) == b"\5" else self.negotiate_http()
        if is_allowed:
            run_tunnel(self.connection, ("127.0.0.1", self.server.target_port))
