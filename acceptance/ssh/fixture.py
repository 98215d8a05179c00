"""Applies one resource whose provisioners connect over SSH."""

import json
from dataclasses import dataclass
from pathlib import Path

from acceptance.ssh.server import SshHost
from acceptance.support.command import Command
from acceptance.support.project import APPLY, Project

Block = dict[str, object]
Provisioner = dict[str, Block]


def exec_inline(*lines: str) -> Provisioner:
    return {"remote-exec": {"inline": lines}}


def upload_file(destination: str | Path, **arguments: str) -> Provisioner:
    return {"file": {"destination": str(destination), **arguments}}


@dataclass
class SshFixture:
    """In each method, `connection` overrides arguments of the `connection` block."""

    project: Project
    host: SshHost
    port: int

    def start_apply(self, *provisioners: Provisioner, **connection: object) -> Command:
        private_key = self.host.read_key("ed25519")
        defaults = {"host": "127.0.0.1", "port": self.port, "private_key": private_key, "timeout": "10s"}
        resource = {"connection": defaults | connection, "provisioner": provisioners}
        self.project.write_file("main.tf.json", json.dumps({"resource": {"terraform_data": {"a": resource}}}))
        (self.project.path / "terraform.tfstate").unlink(missing_ok=True)
        return self.project.start(*APPLY, "-no-color")

    def assert_succeeds(self, *provisioners: Provisioner, **connection: object) -> list[str]:
        """Returns the lines that remote-exec printed."""
        output = self.start_apply(*provisioners, **connection).wait(exit_code=0).output
        return [line.split(" (remote-exec): ", 1)[1] for line in output.splitlines() if " (remote-exec): " in line]

    def assert_fails(self, *provisioners: Provisioner, **connection: object) -> str:
        """Returns the output on one line."""
        return self.start_apply(*provisioners, **connection).wait(exit_code=1).unwrapped_output

    def assert_connects(self, **connection: object) -> list[str]:
        lines = self.assert_succeeds(exec_inline("echo in"), **connection)
        assert lines[-1:] == ["in"], lines
        return lines

    def assert_rejected(self, **connection: object) -> None:
        marker = self.project.path / "ran"
        output = self.assert_fails(exec_inline(f"touch {marker}"), timeout="2s", **connection)
        assert "remote-exec provisioner error" in output, output
        assert not marker.exists(), f"the script ran: {output}"
