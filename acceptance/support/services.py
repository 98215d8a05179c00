"""Starts real servers on the private loopback of `peers/with`. Needs `peers/install --servers` and openssl."""

import contextlib
import os
import subprocess
import tempfile
from collections.abc import Callable, Mapping
from pathlib import Path

from acceptance.support.command import run_command
from acceptance.support.network import HttpClient, allocate_port, create_certificate
from acceptance.support.polling import wait_until


class Services(contextlib.ExitStack):
    """Each method starts one server and returns once it is ready. Closing the object kills them all.

    The servers share a directory, and a certificate that is valid for loopback and for `host`.
    """

    def __init__(self, host: str = "localhost") -> None:
        super().__init__()
        self.root = Path(self.enter_context(tempfile.TemporaryDirectory(ignore_cleanup_errors=True)))
        self.authority = create_certificate(self.root, "authority", host)
        self.certificate = create_certificate(self.root, "server", host, self.authority)
        self.key = self.certificate.with_suffix(".key")

    def start_process(
        self, *command: object, is_ready: Callable[[], object], environment: Mapping[str, str] = {}
    ) -> None:
        argv, variables = list(map(str, command)), {**os.environ, **environment}
        with tempfile.NamedTemporaryFile(dir=self.root, suffix=".log", delete=False) as log:
            process = subprocess.Popen(argv, cwd=self.root, env=variables, stdout=log, stderr=log)
        self.callback(process.wait)
        self.callback(process.kill)
        wait_until(lambda: process.poll() is not None or is_ready(), argv[0])
        assert process.poll() is None, f"{' '.join(argv)} exited:\n{Path(log.name).read_text()[-2000:]}"

    def start_vault(self, port: int) -> HttpClient:
        client = HttpClient(port, "root")
        options = [f"-dev-listen-address=127.0.0.1:{port}", f"-dev-root-token-id={client.token}", "-dev-no-store-token"]
        self.start_process(
            "vault", "server", "-dev", *options, is_ready=lambda: client.try_request("GET", "/v1/secret/config")
        )
        return client

    def start_postgres(self, port: int) -> dict[str, str]:
        """Returns the environment variables with which a client authenticates."""
        bin_directory = Path(os.environ["PEERS"], "postgresql/bin")
        if not bin_directory.exists():
            bin_directory = Path(run_command("pg_config", "--bindir").strip())
        # PostgreSQL does not run as root. The IPC namespace and mmap keep SIGKILL from leaking shared memory.
        as_nobody = ["unshare", "--user", "--ipc", "--map-user=65534", "--map-group=65534"]
        data, password = self.root / "postgres", self.root / "password"
        password.write_text("password")
        login = ["-U", "postgres", "-A", "scram-sha-256", f"--pwfile={password}"]
        run_command(*as_nobody, bin_directory / "initdb", "-N", *login, "-E", "UTF8", "--no-locale", data)
        address = ["-h127.0.0.1", f"-p{port}"]
        self.start_process(
            *[
                *as_nobody,
                bin_directory / "postgres",
                "-D",
                data,
                "-F",
                *address,
                "-k",
                "",
                "--dynamic_shared_memory_type=mmap",
            ],
            *["--ssl=on", f"--ssl_cert_file={self.certificate}", f"--ssl_key_file={self.key}"],
            is_ready=lambda: subprocess.run([bin_directory / "pg_isready", "-q", *address]).returncode == 0,
        )
        return {"PGUSER": "postgres", "PGPASSWORD": "password", "PGSSLROOTCERT": str(self.authority)}

    def start_kubernetes(self, port: int) -> HttpClient:
        """No kubelet or controller runs, so pods never start and namespaces are never emptied."""
        client, etcd = HttpClient(port, "token", self.authority), HttpClient(allocate_port())
        self.start_process(
            *["etcd", "--data-dir=etcd", "--unsafe-no-fsync", f"--listen-peer-urls={HttpClient(allocate_port()).url}"],
            *[f"--listen-client-urls={etcd.url}", f"--advertise-client-urls={etcd.url}"],
            is_ready=lambda: etcd.try_request("GET", "/health"),
        )
        (self.root / "tokens").write_text(f"{client.token},admin,1,system:masters\n")
        options = {
            "etcd-servers": etcd.url,
            "secure-port": port,
            "tls-cert-file": self.certificate,
            "tls-private-key-file": self.key,
            "token-auth-file": "tokens",
            "bind-address": "127.0.0.1",
            "advertise-address": "127.0.0.1",
            "endpoint-reconciler-type": "none",
            "service-account-key-file": self.key,
            "service-account-signing-key-file": self.key,
            "service-account-issuer": "local",
            "service-cluster-ip-range": "10.0.0.0/24",
            "disable-admission-plugins": "ServiceAccount",
        }
        flags = (f"--{name}={value}" for name, value in options.items())
        self.start_process(
            "kube-apiserver", *flags, is_ready=lambda: client.try_request("GET", "/api/v1/namespaces/default")
        )
        return client
