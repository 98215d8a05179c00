"""The `connection` block: authentication, host keys, bastions, proxies and retries."""

import socket

import pytest

from acceptance.ssh.fixture import Block, SshFixture, exec_inline
from acceptance.ssh.server import AUTHORIZED_KEYS, PASSWORD, UNAUTHORIZED_KEYS, Proxy, run_in_background
from acceptance.support.command import run_command
from acceptance.support.network import allocate_port, serve_in_background
from acceptance.support.polling import wait_until


def test_key_formats(ssh: SshFixture) -> None:
    for name in AUTHORIZED_KEYS:
        ssh.assert_connects(private_key=ssh.host.read_key(name))
    ssh.assert_connects(private_key=ssh.host.read_key("rsa-pem").replace("\n", "\r\n"))
    ssh.assert_rejected(private_key=ssh.host.read_key("signed"))


def test_password(ssh: SshFixture) -> None:
    ssh.assert_connects(private_key=None, password=PASSWORD)
    ssh.assert_rejected(private_key=None, password="wrong")


def test_certificate(ssh: SshFixture) -> None:
    ssh.assert_connects(private_key=ssh.host.read_key("signed"), certificate=ssh.host.read_key("signed-cert.pub"))


def test_agent_with_many_keys_is_used_and_forwarded(ssh: SshFixture) -> None:
    path = ssh.project.path / "agent"
    ssh.project.sandbox.environment["SSH_AUTH_SOCK"] = str(path)
    with run_in_background("ssh-agent", "-D", "-a", path):
        wait_until(path.exists, "ssh-agent")
        run_command(
            "env", f"SSH_AUTH_SOCK={path}", "ssh-add", *(ssh.host.root / name for name in [*UNAUTHORIZED_KEYS, "rsa"])
        )
        lines = ssh.assert_succeeds(
            exec_inline("ssh-add -l"), private_key=None, agent_identity=str(ssh.host.root / "rsa")
        )
        assert "  SSH Agent: true" in lines
        assert lines[-1].endswith("(RSA)")
        ssh.assert_rejected(private_key=None, agent=False)


def test_host_key(ssh: SshFixture) -> None:
    port = allocate_port()
    with ssh.host.run_sshd(port, f"HostCertificate {ssh.host.root}/host-cert.pub"):
        ssh.assert_connects(port=port, host_key=ssh.host.read_key("ca.pub"))
        ssh.assert_rejected(port=port, host_key=ssh.host.read_key("signed.pub"))
        ssh.assert_rejected(port=port, host="localhost", host_key=ssh.host.read_key("ca.pub"))
    ssh.assert_connects(host_key=ssh.host.read_key("host-rsa.pub"))
    ssh.assert_rejected(host_key=ssh.host.read_key("signed.pub"))


def test_bastion(ssh: SshFixture) -> None:
    connection: Block = {"bastion_host": "127.0.0.1", "bastion_private_key": ssh.host.read_key("rsa")}
    assert "Using configured bastion host..." in ssh.assert_connects(**connection)
    ssh.assert_rejected(**connection, host_key=ssh.host.read_key("signed.pub"))


def test_proxy(ssh: SshFixture) -> None:
    proxy = Proxy(ssh.port)
    with serve_in_background(proxy):
        connection: Block = {"proxy_host": "127.0.0.1", "proxy_port": proxy.server_address[1], "proxy_user_name": "u"}
        for scheme in ("http", "https", "socks5"):
            lines = ssh.assert_connects(**connection, proxy_scheme=scheme, proxy_user_password="p")
            assert "  ProxyUserPassword: true" in lines
        ssh.assert_rejected(**connection, proxy_scheme="http", proxy_user_password="wrong")


def test_retries_until_the_server_is_up(ssh: SshFixture) -> None:
    port = allocate_port()
    with socket.create_server(("127.0.0.1", port)) as listener:
        listener.settimeout(ssh.project.sandbox.timeout)
        command = ssh.start_apply(exec_inline("true"), port=port)
        listener.accept()[0].close()
    with ssh.host.run_sshd(port, "KexAlgorithms ecdh-sha2-nistp256", "Ciphers aes128-ctr"):
        output = command.wait(exit_code=0).output
    assert output.count("Connecting to remote host") > 1


@pytest.mark.terrane_only
def test_any_host_key_of_the_server_is_accepted(ssh: SshFixture) -> None:
    ssh.assert_connects(host_key=ssh.host.read_key("host.pub"))


@pytest.mark.terrane_only
def test_a_bastion_is_checked_against_its_own_key(ssh: SshFixture) -> None:
    ssh.assert_connects(bastion_host="127.0.0.1", bastion_host_key=ssh.host.read_key("host.pub"))
    ssh.assert_rejected(bastion_host="127.0.0.1", bastion_host_key=ssh.host.read_key("signed.pub"))
