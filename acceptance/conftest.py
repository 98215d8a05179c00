"""Command-line options, and the fixtures that every suite uses."""

import os
import resource
import signal
from collections.abc import Iterator
from pathlib import Path

import pytest

from acceptance.support.command import find_executable
from acceptance.support.project import Project, Sandbox

pytest.register_assert_rewrite("acceptance.backends.fixture")


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("acceptance")
    group.addoption("--binary", metavar="PATH", help="the binary under test: a path, `terraform` or `tofu`")
    group.addoption("--rounds", type=int, default=3, metavar="N", help="faults: kills for each backend (default: 3)")
    group.addoption("--quick", action="store_true", help="backends: a 2 MB large state, and 3 concurrent applies")
    group.addoption("--screenshots", type=Path, metavar="DIR", help="browser: save a screenshot after each test")
    group.addoption(
        "--expressions",
        type=Path,
        action="append",
        default=[],
        metavar="PATH",
        help="conformance: a .jsonl file or directory to use instead of conformance/expressions (repeatable)",
    )


def pytest_sessionstart(session: pytest.Session) -> None:
    options = session.config.option
    if options.collectonly:
        return
    if "INSIDE_PEERS" not in os.environ:
        raise pytest.UsageError(
            "these tests need the network namespace and the providers that acceptance/peers/with sets up; run:\n"
            "  acceptance/peers/with pytest acceptance --binary PATH"
        )
    if not options.binary:
        raise pytest.UsageError("--binary PATH is required")
    try:
        options.binary = find_executable(options.binary)
    except FileNotFoundError as error:
        raise pytest.UsageError(f"--binary: {error}") from error
    if options.rounds < 1:
        raise pytest.UsageError(f"--rounds must be at least 1, got {options.rounds}")
    # Raise KeyboardInterrupt on SIGTERM, so that fixtures are still torn down.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))


@pytest.fixture(scope="session")
def binary(pytestconfig: pytest.Config) -> str:
    return str(pytestconfig.option.binary)


@pytest.fixture
def sandbox(binary: str) -> Iterator[Sandbox]:
    with Sandbox(binary) as sandbox:
        yield sandbox


@pytest.fixture
def project(sandbox: Sandbox) -> Project:
    """An empty working directory in `sandbox`."""
    return sandbox.create_project()
