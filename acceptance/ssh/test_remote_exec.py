"""The `remote-exec` provisioner."""

import os
import signal
from pathlib import Path

import pytest

from acceptance.ssh.fixture import SshFixture, exec_inline
from acceptance.support.polling import wait_until


def test_inline_output(ssh: SshFixture) -> None:
    lines = ssh.assert_succeeds(exec_inline("x=out", "false", "echo $x; echo err >&2; test -t 1 && printf terminal"))
    expected = ["Connecting to remote host via SSH...", "  Host: 127.0.0.1", "  User: root", "  Password: false"]
    expected += ["  Private key: true", "  Certificate: false", "  SSH Agent: false", "  Checking Host Key: false"]
    assert lines == [*expected, "  Target Platform: unix", "Connected!", "out", "err", "terminal"]


def test_scripts_run_in_order_until_one_fails(ssh: SshFixture) -> None:
    (ssh.project.path / "a").write_text("#!/bin/bash\n[[ a ]] && echo first\n")
    (ssh.project.path / "b").write_text("echo second; exit 3")
    (ssh.project.path / "c").write_text("echo third")
    assert ssh.assert_succeeds({"remote-exec": {"script": "a"}})[-1] == "first"
    output = ssh.assert_fails({"remote-exec": {"scripts": ["a", "b", "c"]}})
    assert "first" in output
    assert "second" in output
    assert "status 3" in output
    assert "third" not in output


def test_script_path_is_used_and_emptied(ssh: SshFixture) -> None:
    script = Path(ssh.assert_succeeds(exec_inline("echo $0"), script_path=f"{ssh.project.path}/run-%RAND%.sh")[-1])
    assert script.parent == ssh.project.path
    assert script.stem[4:].isdigit()
    assert script.read_text() == ""


def test_sigint_terminates_the_script(ssh: SshFixture) -> None:
    pid_file = ssh.project.path / "pid"
    command = ssh.start_apply(exec_inline(f"echo $$ > {pid_file}", "exec sleep 50"))
    wait_until(lambda: pid_file.exists() and pid_file.read_text(), "the script to start")
    os.kill(command.pid, signal.SIGINT)
    cmdline = Path("/proc", pid_file.read_text().strip(), "cmdline")
    wait_until(lambda: not cmdline.exists() or not cmdline.read_text(), "the script to exit", timeout=30)
    command.wait(exit_code=1)


@pytest.mark.terrane_only
def test_scripts_are_private_and_their_paths_are_quoted(ssh: SshFixture) -> None:
    lines = ssh.assert_succeeds(exec_inline('stat -c "%a %n" "$0"'), script_path="~/a b;$x.sh")
    assert lines[-1] == "700 ./a b;$x.sh"


@pytest.mark.terrane_only
def test_errors_name_their_cause(ssh: SshFixture) -> None:
    (ssh.project.path / "script").write_bytes(b"#!/bin/sh\r\ntrue\r\n")
    assert "CRLF" in ssh.assert_fails({"remote-exec": {"script": "script"}})
    assert "WinRM" in ssh.assert_fails(exec_inline("true"), type="winrm", timeout="1s")
