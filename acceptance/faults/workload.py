"""An apply of many objects that cannot finish before a fault is injected, and the recovery after the fault."""

import contextlib
import os
import re
import time
from dataclasses import dataclass
from random import Random

from acceptance.faults.common import (
    APPLY,
    INIT,
    PLAN,
    SECRET,
    SHORT_TIMEOUT,
    STATE_FILE,
    configure_sandbox,
    format_data_resource,
    parse_addresses,
    read_if_exists,
)
from acceptance.faults.http_backend import HttpBackend
from acceptance.support.command import Command, CommandResult
from acceptance.support.network import serve_in_background
from acceptance.support.polling import wait_until
from acceptance.support.project import Sandbox

BACKENDS = ("local", "http")
OBJECT_COUNT = 100
CHAIN_COUNT = 4
BARRIER_INDEX = 80
MAX_FALSE_POSITIVES = 10  # the default parallelism: this many creations can have started without an object
SEED_ADDRESS = "terraform_data.seed"

ADDRESS_PATTERN = re.compile(r"local_file\.f\d{3}")
COMPLETION_PATTERN = re.compile(rf"({ADDRESS_PATTERN.pattern}): Creation complete")
POSSIBLY_CREATED_PATTERN = re.compile(r"possibly\s+created|may\s+have\s+been\s+created", re.IGNORECASE)


def format_object_chains() -> str:
    """Returns OBJECT_COUNT files in CHAIN_COUNT dependency chains.

    The file at BARRIER_INDEX copies a named pipe and all later files depend on it, so one request stays in flight.
    """
    blocks = []
    for index in range(OBJECT_COUNT):
        body = f'content = "{index}"'
        dependencies = [index - CHAIN_COUNT] if index >= CHAIN_COUNT else []
        if index == BARRIER_INDEX:
            body = 'source = "../barrier"'
            dependencies = []
        elif index > BARRIER_INDEX:
            dependencies.append(BARRIER_INDEX)
        depends_on = ", ".join(f"local_file.f{dependency:03}" for dependency in dependencies)
        body += f'\n filename = "../objects/f{index:03}"\n depends_on = [{depends_on}]'
        blocks.append(f'resource "local_file" "f{index:03}" {{\n {body}\n}}\n')
    return "".join(blocks)


def find_completed(apply: CommandResult) -> set[str]:
    return set(COMPLETION_PATTERN.findall(apply.output))


def find_possibly_created(plan: CommandResult) -> set[str]:
    """Returns the addresses on a line, or in a warning, that says "possibly created" or "may have been created"."""
    text = re.sub(r"(?m)^.*(will be created$|: Refreshing state.*)", "", plan.output)
    warnings = re.findall(r"(?s)Warning: .*?(?=Warning: |Error: |\Z)", text)
    sections = filter(POSSIBLY_CREATED_PATTERN.search, text.splitlines() + warnings)
    return {address for section in sections for address in ADDRESS_PATTERN.findall(section)}


def wait_for_creations(apply: Command, count: int) -> None:
    apply.read_stdout_until(lambda: apply.stdout.count(b": Creation complete") >= count, f"{count} creations")


@dataclass
class Recovery:
    """What a plan and an apply found after `failed_apply`. The sets hold resource addresses."""

    failed_apply: CommandResult
    was_state_readable: bool
    needed_force_unlock: bool
    lost: set[str]  # reported complete, but not in the state
    unreported: set[str]  # in flight and existing, but neither in the state nor reported as possibly created
    false_positives: set[str]  # reported as possibly created, but not existing
    next_apply: CommandResult
    final_object_count: int  # existing and in the state after `next_apply`

    def assert_in_flight_objects_reported(self) -> None:
        assert not self.unreported, f"not reported as possibly created: {sorted(self.unreported)}"
        assert len(self.false_positives) <= MAX_FALSE_POSITIVES, f"false positives: {sorted(self.false_positives)}"

    def assert_resumed(self) -> None:
        self.next_apply.assert_exit_code(0)
        assert self.final_object_count == OBJECT_COUNT, f"{self.final_object_count} of {OBJECT_COUNT} objects recorded"


class Workload:
    """A project with SEED_ADDRESS, which holds a secret, in its state, and OBJECT_COUNT files still to create."""

    def __init__(self, sandbox: Sandbox, backend: str) -> None:
        configure_sandbox(sandbox)
        self.root = sandbox.root
        self.barrier = self.root / "barrier"
        self.barrier_writer = sandbox.enter_context(contextlib.ExitStack())
        providers = 'terraform {\n required_providers {\n local = { source = "hashicorp/local" }\n}\n}\n'
        self.project = sandbox.create_project()
        self.project.write_file("seed.tf", providers + format_data_resource("seed", f'sensitive("{SECRET}")'))
        self.server: HttpBackend | None = None
        if backend == "http":
            self.server = HttpBackend()
            sandbox.enter_context(serve_in_background(self.server))
            self.project.write_file("backend.tf", self.server.format_backend_block())
        self.project.run(*INIT)
        self.project.run(*APPLY)
        self.project.write_file("chains.tf", format_object_chains())
        os.mkfifo(self.barrier)

    def start_partial_apply(self, rng: Random) -> Command:
        """Starts an apply, and returns at a point chosen by `rng` while it is creating objects."""
        apply = self.project.start(*APPLY)
        wait_for_creations(apply, rng.randint(1, BARRIER_INDEX - 20))
        description = "the apply to start independent objects in parallel"
        wait_until(self.try_hold_barrier, description, SHORT_TIMEOUT, interval=0.005)
        time.sleep(rng.uniform(0, 0.003))
        return apply

    def try_hold_barrier(self) -> bool:
        """Returns true if a provider is reading the named pipe. It then blocks there until `release_barrier`."""
        with contextlib.suppress(OSError):
            self.barrier_writer.callback(os.close, os.open(self.barrier, os.O_WRONLY | os.O_NONBLOCK))
            return True
        return False

    def release_barrier(self) -> None:
        """Replaces the named pipe with a regular file, and unblocks a provider that is reading it."""
        with open(self.barrier, "r+b", buffering=0):
            replacement = self.root / "replacement"
            replacement.touch()
            replacement.replace(self.barrier)
        self.barrier_writer.close()

    def read_stored_addresses(self) -> set[str]:
        """Reads the backend directly, without the binary."""
        return parse_addresses(self.server.state if self.server else read_if_exists(self.project.path / STATE_FILE))

    def list_existing(self) -> set[str]:
        return {f"local_file.{path.name}" for path in self.root.glob("objects/*")}

    def list_unrecorded(self) -> set[str]:
        return self.list_existing() - self.read_stored_addresses()

    def is_locked(self) -> bool:
        return bool(self.server and self.server.lock_info)

    def recover(self, failed_apply: CommandResult) -> Recovery:
        """Plans and applies again after `failed_apply`."""
        was_state_readable = SEED_ADDRESS in self.read_stored_addresses()
        self.release_barrier()
        # Complete the in-flight request, as a cloud API would.
        (self.root / f"objects/f{BARRIER_INDEX:03}").touch()
        plan = self.project.run(*PLAN, exit_code=None)
        needed_force_unlock = plan.exit_code != 0 and "state lock" in plan.output
        if needed_force_unlock:
            if self.server:
                self.server.lock_info = b""
            plan = self.project.run(*PLAN, exit_code=None)
        recorded = parse_addresses(self.project.run("state", "pull", exit_code=None).stdout)
        existing = self.list_existing()
        completed = find_completed(failed_apply)
        possibly_created = find_possibly_created(plan)
        next_apply = self.project.run(*APPLY, exit_code=None)
        return Recovery(
            failed_apply=failed_apply,
            was_state_readable=was_state_readable,
            needed_force_unlock=needed_force_unlock,
            lost=completed - recorded,
            unreported=existing - recorded - completed - possibly_created,
            false_positives=possibly_created - existing,
            next_apply=next_apply,
            final_object_count=len(self.list_existing() & self.read_stored_addresses()),
        )
