"""States, locks and working directories shared with Terraform."""

import json

from acceptance.backends.fixture import (
    BARRIER_RESOURCE,
    FIRST_RESOURCE,
    LOCK_ERROR,
    BackendFixture,
    generate_random_text,
    list_resource_names,
    start_paused_apply,
    write_backend,
)
from acceptance.backends.stores import Arguments, Store
from acceptance.support.command import Command
from acceptance.support.project import DESTROY, DETAILED_PLAN, Project

MAX_PUSH_ATTEMPTS = 20


def wait_for_stored_state(apply: Command, project: Project) -> None:
    """Waits for `apply` to succeed, and retries a state write that Terraform fails on Consul.

    Terraform splits a state only after Consul has rejected it as too large, and fails if Consul closes the connection
    before Terraform has read that response.
    """
    result = apply.wait()
    for _ in range(MAX_PUSH_ATTEMPTS):
        if result.exit_code == 0 or project.binary != "terraform" or "/v1/txn" not in result.output:
            break
        result = project.run("state", "push", "errored.tfstate", exit_code=None)
    result.assert_exit_code(0)


def test_shared_with_terraform(backend: BackendFixture, store: Store, binary: str) -> None:
    """Each tool plans no changes on the other's 2 MB state, and is rejected while the other holds the lock."""
    configuration = FIRST_RESOURCE + BARRIER_RESOURCE + 'output "large" { value = file("large") }'
    tested = backend.init_project("shared", configuration)
    terraform = backend.init_project("shared", configuration, binary="terraform")
    for project in tested, terraform:
        project.write_file("large", generate_random_text(2_000_000))
    for writer, reader, workspace in (tested, terraform, "tested"), (terraform, tested, "terraform"):
        if store.has_workspaces:
            writer.run("workspace", "new", workspace)
            reader.run("workspace", "select", workspace)
        with start_paused_apply(writer) as apply:
            # Terraform's Consul backend has a different error message.
            reader.run("plan", exit_code=1).assert_contains(LOCK_ERROR if reader is tested else " lock")
        wait_for_stored_state(apply, writer)
        reader.run(*DETAILED_PLAN)
        reader.run(*DESTROY)

    recorded = json.loads(terraform.read_text(".terraform/terraform.tfstate"))["backend"]["config"]
    terraform.binary = binary
    assert list_resource_names(terraform) == set()
    null_arguments: Arguments = {name: None for name, value in recorded.items() if value is None and name != "exec"}
    write_backend(tested, store, "shared", null_arguments)
    tested.run("init", "-reconfigure")
