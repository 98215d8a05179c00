"""Temporary working directories in which the binary under test runs."""

import contextlib
import os
import shutil
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from acceptance.support.command import Command, CommandResult

Files = Mapping[str, str | bytes]

APPLY = ("apply", "-auto-approve")
DESTROY = ("destroy", "-auto-approve")
DETAILED_PLAN = ("plan", "-detailed-exitcode")  # exits 0 only if the plan is empty


class Sandbox(contextlib.ExitStack):
    """A temporary directory, with the environment and the default timeout of the commands that run in it.

    Closing it kills those commands, closes every context entered on it, and deletes the directory.
    """

    def __init__(self, binary: str) -> None:
        super().__init__()
        self.binary = binary
        # Not pytest's tmp_path, whose names are too long for a Unix socket address.
        self.root = Path(self.enter_context(tempfile.TemporaryDirectory(ignore_cleanup_errors=True)))
        self.timeout: float = 300
        self.environment = {
            name: value
            for name, value in os.environ.items()
            if not name.startswith("TF_") or name == "TF_CLI_CONFIG_FILE"
        }

    def create_project(self, files: Files | None = None, prefix: str = "project") -> "Project":
        project = Project(self, Path(tempfile.mkdtemp(prefix=prefix, dir=self.root)), self.binary)
        project.write_files(files or {})
        return project


@dataclass
class Project:
    """The working directory of a root module."""

    sandbox: Sandbox
    path: Path
    binary: str

    def write_file(self, name: str, content: str | bytes) -> None:
        path = self.path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)

    def write_files(self, files: Files) -> None:
        for name, content in files.items():
            self.write_file(name, content)

    def copy_directory(self, source: Path, destination: str = ".") -> None:
        shutil.copytree(source, self.path / destination, dirs_exist_ok=True)

    def read_text(self, name: str) -> str:
        return (self.path / name).read_text()

    def start(
        self,
        *args: str,
        binary: str | None = None,
        wrapper: Sequence[str] = (),
        timeout: float | None = None,
        stdin: int = subprocess.DEVNULL,
    ) -> Command:
        """Starts the command line `WRAPPER... BINARY ARGS...`."""
        argv = [*wrapper, binary or self.binary, *args]
        command = Command(argv, self.path, self.sandbox.environment, timeout or self.sandbox.timeout, stdin)
        self.sandbox.callback(command.kill)
        return command

    def run(self, *args: str, binary: str | None = None, exit_code: int | None = 0) -> CommandResult:
        """Runs the binary to completion. Asserts `exit_code` unless it is None."""
        return self.start(*args, binary=binary).wait(exit_code)
