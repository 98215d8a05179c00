"""State locks under concurrent runs, kills and outages."""

import contextlib
import re
import time

from acceptance.backends.fixture import (
    BARRIER_RESOURCE,
    FIRST_RESOURCE,
    LOCK_ERROR,
    BackendFixture,
    list_resource_names,
    release_barrier,
    start_paused_apply,
)
from acceptance.backends.stores import Store
from acceptance.support.command import CommandError
from acceptance.support.polling import wait_until
from acceptance.support.project import APPLY, DETAILED_PLAN

OUTAGE_SECONDS = 5
THREE_RESOURCES = (
    FIRST_RESOURCE + BARRIER_RESOURCE + 'resource "terraform_data" "last" { depends_on = [terraform_data.barrier] }\n'
)


def test_concurrent_applies(backend: BackendFixture, is_quick: bool) -> None:
    """20 concurrent applies (3 with --quick), each of which adds one object, lose no update."""
    names = [f"r{index}" for index in range(3 if is_quick else 20)]
    configuration = "".join(f'resource "terraform_data" "{name}" {{}}\n' for name in names)
    projects = [backend.init_project("concurrent", configuration) for _ in names]
    commands = [
        project.start(*APPLY, "-lock-timeout=10m", f"-target=terraform_data.{name}")
        for project, name in zip(projects, names)
    ]
    for command in commands:
        command.wait(exit_code=0)
    assert list_resource_names(projects[0]) == set(names)


def test_kill(backend: BackendFixture, store: Store) -> None:
    """After SIGKILL, only the directory with the journal acquires the lock, and it creates no object twice."""
    project = backend.init_project("kill", THREE_RESOURCES)
    with start_paused_apply(project) as apply:
        apply.kill()
    # PostgreSQL releases the lock with the holder's connection, and Consul when the holder's session expires.
    if store.kind not in ("pg", "consul"):
        backend.init_project("kill", FIRST_RESOURCE).run("plan", exit_code=1).assert_contains(LOCK_ERROR)
    project.run(*APPLY, "-lock-timeout=5s")
    assert project.read_text("first") == "created\n"
    assert list_resource_names(backend.init_project("kill", "")) == {"first", "barrier", "last"}


def test_outage(backend: BackendFixture, store: Store) -> None:
    """An apply that ends during a 5-second outage stores every object and releases the lock."""
    project = backend.init_project("outage", THREE_RESOURCES)
    with start_paused_apply(project) as apply, store.relay.simulate_outage():
        release_barrier(project)
        time.sleep(OUTAGE_SECONDS)
    apply.wait(exit_code=0)
    backend.init_project("outage", THREE_RESOURCES).run(*DETAILED_PLAN)


def test_lost_lock(backend: BackendFixture, store: Store) -> None:
    """A run that has lost its lock does not overwrite the next holder's state, and writes errored.tfstate."""
    project = backend.init_project("lost", FIRST_RESOURCE + BARRIER_RESOURCE)
    other = backend.init_project("lost", 'resource "terraform_data" "newer" {}')

    def is_snapshot_stored() -> bool:
        with contextlib.suppress(CommandError):
            return "barrier" in list_resource_names(other)
        return False

    with start_paused_apply(project) as apply:
        # After its first snapshot, the apply writes no more until the barrier is released.
        wait_until(is_snapshot_stored, "a snapshot in the store", timeout=60, interval=1)
        plan = other.run("plan", exit_code=1)
        plan.assert_contains(LOCK_ERROR)
        if lock_id := re.search(r"ID: +(\S+)", plan.output):
            other.run("force-unlock", "-force", "another", exit_code=1)
            other.run("force-unlock", "-force", lock_id[1])
        else:
            store.relay.disconnect_clients()
        other.run(*APPLY, "-lock-timeout=5s")
    apply.wait(exit_code=1).assert_contains("Failed to save state")
    assert list_resource_names(other) == {"newer"}
    assert (project.path / "errored.tfstate").exists()
