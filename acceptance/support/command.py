"""Runs a process with a timeout, captures its output, and kills the children that outlive it (Linux only)."""

import contextlib
import os
import re
import select
import shlex
import shutil
import signal
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from acceptance.support.polling import wait_until

CHILD_EXIT_TIMEOUT = 1
POLL_INTERVAL = 0.1
MAX_REPORTED_CHARACTERS = 3000
CRASH_PATTERN = re.compile(r"panicked at|^panic:|fatal error:|goroutine \d+|overflowed its stack| CRASH ", re.MULTILINE)
DECORATION_PATTERN = re.compile(r"\x1b\[[0-9;]*m|│")


class CommandError(AssertionError):
    """A command's exit code or output is not the expected one."""


def find_executable(name: str) -> str:
    """Returns the absolute path of `name`, which is a path or a program on PATH."""
    path = shutil.which(name)
    if not path:
        raise FileNotFoundError(f"{name} is not an executable")
    return os.path.abspath(path)


def run_command(*argv: str | Path) -> str:
    """Runs a set-up tool such as openssl, which must succeed, and returns its stdout."""
    process = subprocess.run(argv, capture_output=True, text=True)
    if process.returncode != 0:
        raise CommandError(f"{shlex.join(map(str, argv))} exited {process.returncode}:\n{process.stderr}")
    return process.stdout


@dataclass(frozen=True)
class CommandResult:
    argv: Sequence[str]
    exit_code: int | None  # None after a timeout, and negative after a signal
    stdout: str = field(repr=False)
    stderr: str = field(repr=False)
    duration: float
    cpu_time: float
    peak_memory_mib: int
    leaked_child_count: int  # children still running CHILD_EXIT_TIMEOUT seconds after the exit

    @property
    def output(self) -> str:
        return self.stdout + self.stderr

    @property
    def unwrapped_output(self) -> str:
        """`output` on one line, without colors or the borders of diagnostics."""
        return " ".join(DECORATION_PATTERN.sub("", self.output).split())

    @property
    def has_crash_report(self) -> bool:
        return bool(CRASH_PATTERN.search(self.output))

    def __str__(self) -> str:
        status = "timed out" if self.exit_code is None else f"exited {self.exit_code}"
        usage = f"{self.duration:.1f} s, {self.cpu_time:.1f} s of CPU, {self.peak_memory_mib} MiB"
        tails = [stream[-MAX_REPORTED_CHARACTERS:] for stream in (self.stdout, self.stderr)]
        return f"{shlex.join(self.argv)} {status} ({usage}):\n{''.join(tails)}"

    def assert_exit_code(self, expected: int) -> None:
        if self.exit_code != expected:
            raise CommandError(f"expected exit code {expected}, but {self}")

    def assert_contains(self, *substrings: str) -> None:
        """Searches `unwrapped_output`."""
        text = self.unwrapped_output
        if missing := [substring for substring in substrings if substring not in text]:
            raise CommandError(f"expected {missing} in the output, but {self}")

    def assert_clean_failure(self) -> None:
        """Asserts exit code 1 with an error diagnostic and no crash report."""
        if self.exit_code != 1 or "Error: " not in self.output or self.has_crash_report:
            raise CommandError(f"expected exit code 1 with an error diagnostic and no crash report, but {self}")


def list_live_processes() -> Iterator[tuple[int, int, int]]:
    """Yields the pid, parent pid and session id of each process that is not a zombie."""
    for name in filter(str.isdigit, os.listdir("/proc")):
        with contextlib.suppress(OSError), open(f"/proc/{name}/stat", "rb", buffering=0) as stat:
            state, parent_pid, _, session_id = stat.read().rpartition(b")")[2].split()[:4]
            if state != b"Z":
                yield int(name), int(parent_pid), int(session_id)


class Command:
    """A process in a session of its own. `timeout` counts from its start.

    Its stdout is a pipe, which is read only during `read_stdout_until` and `wait`.
    """

    def __init__(
        self, argv: Sequence[str], directory: Path, environment: Mapping[str, str], timeout: float, stdin: int
    ) -> None:
        self.stdout = bytearray()
        self._argv = argv
        self._start_time = time.monotonic()
        self._deadline = self._start_time + timeout
        self._stderr_file = tempfile.TemporaryFile()
        self._child_pids: set[int] = set()
        self._result: CommandResult | None = None
        self._process = subprocess.Popen(
            argv,
            bufsize=0,
            cwd=directory,
            env=environment,
            stdin=stdin,
            stdout=subprocess.PIPE,
            stderr=self._stderr_file,
            start_new_session=True,
            umask=0o022,
        )
        assert self._process.stdout
        self._stdout_pipe = self._process.stdout
        self.pid = self._process.pid
        self._pidfd = os.pidfd_open(self.pid)

    def write_stdin(self, text: str) -> None:
        assert self._process.stdin, "the command was not started with stdin=subprocess.PIPE"
        self._process.stdin.write(text.encode())

    def close_stdout(self) -> None:
        self._stdout_pipe.close()

    def read_stdout_until(self, condition: Callable[[], object], description: str) -> None:
        """Reads into `stdout` until `condition` is true. Fails if the process exits or times out first."""
        while not condition():
            if not self._read_stdout():
                raise CommandError(f"expected {description}, but {self.wait()}")

    def _read_stdout(self) -> bool:
        """Waits up to POLL_INTERVAL for output. Returns false after a timeout, or an exit with no unread output."""
        if time.monotonic() >= self._deadline:
            return False
        pipes = [] if self._stdout_pipe.closed else [self._stdout_pipe.fileno()]
        ready = select.select([self._pidfd, *pipes], [], [], POLL_INTERVAL)[0]
        if ready == [self._pidfd]:
            return False
        if ready:
            chunk = self._stdout_pipe.read(1 << 16)
            self.stdout += chunk
            if not chunk:
                self.close_stdout()
        return True

    def find_children(self) -> set[int]:
        """Returns the pids of the live children, including those that have outlived the process."""
        self._child_pids = {
            pid
            for pid, parent_pid, session_id in list_live_processes()
            if pid != self.pid and (self.pid in (parent_pid, session_id) or pid in self._child_pids)
        }
        return self._child_pids

    def kill_children(self) -> int:
        """Returns the number of children killed."""
        child_pids = self.find_children()
        for pid in child_pids:
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        return len(child_pids)

    def kill(self) -> None:
        """Kills the process group and waits for it, unless `wait` has already returned."""
        if not self._result:
            os.killpg(self.pid, signal.SIGKILL)
            self.wait()

    def wait(self, exit_code: int | None = None) -> CommandResult:
        """Waits for the exit, or kills the process at its timeout. Asserts `exit_code` unless it is None."""
        if not self._result:
            self._result = self._collect_result()
        if exit_code is not None:
            self._result.assert_exit_code(exit_code)
        return self._result

    def _collect_result(self) -> CommandResult:
        if self._process.stdin:
            self._process.stdin.close()
        while self._read_stdout():
            pass
        has_exited = bool(select.select([self._pidfd], [], [], 0)[0])
        if not has_exited:
            os.kill(self.pid, signal.SIGKILL)
        _, status, usage = os.wait4(self.pid, 0)
        duration = time.monotonic() - self._start_time
        self._process.returncode = os.waitstatus_to_exitcode(status)
        try:
            wait_until(lambda: not self.find_children(), "the children to exit", CHILD_EXIT_TIMEOUT, interval=0.005)
            leaked_child_count = 0
        except TimeoutError:
            leaked_child_count = self.kill_children()
        os.close(self._pidfd)
        self.close_stdout()
        with self._stderr_file:
            self._stderr_file.seek(0)
            stderr = self._stderr_file.read()
        return CommandResult(
            argv=self._argv,
            exit_code=self._process.returncode if has_exited else None,
            stdout=self.stdout.decode(errors="replace"),
            stderr=stderr.decode(errors="replace"),
            duration=duration,
            cpu_time=usage.ru_utime + usage.ru_stime,
            peak_memory_mib=usage.ru_maxrss >> 10,
            leaked_child_count=leaked_child_count,
        )
