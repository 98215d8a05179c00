import tempfile
from collections.abc import Iterator
from pathlib import Path

import pytest

from acceptance.ssh.fixture import SshFixture
from acceptance.ssh.server import SshHost
from acceptance.support.network import allocate_port
from acceptance.support.project import Project


@pytest.fixture(scope="session")
def host() -> Iterator[SshHost]:
    with tempfile.TemporaryDirectory() as root:
        yield SshHost(Path(root))


@pytest.fixture(scope="package")
def sshd_port(host: SshHost) -> Iterator[int]:
    port = allocate_port()
    with host.run_sshd(port):
        yield port


@pytest.fixture
def ssh(project: Project, host: SshHost, sshd_port: int) -> SshFixture:
    project.sandbox.timeout = 60
    project.sandbox.environment.pop("SSH_AUTH_SOCK", None)
    return SshFixture(project, host, sshd_port)
