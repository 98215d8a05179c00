"""Projects that keep their state in a store, and an apply that can be paused."""

import base64
import contextlib
import json
import random
from collections.abc import Iterator, Sequence

from acceptance.backends.stores import Arguments, Store
from acceptance.support.command import Command
from acceptance.support.project import APPLY, Project, Sandbox

LOCK_ERROR = "Error acquiring the state lock"
FIRST_RESOURCE = """
resource "terraform_data" "first" {
  input = terraform.workspace
  provisioner "local-exec" { command = "echo created >> first" }
}
output "name" { value = terraform_data.first.output }
"""
BARRIER_RESOURCE = """
resource "terraform_data" "barrier" {
  depends_on = [terraform_data.first]
  provisioner "local-exec" { command = "touch reached; while [ ! -e released ]; do sleep 0.1; done" }
}
"""


class BackendFixture:
    def __init__(self, sandbox: Sandbox, store: Store) -> None:
        self.sandbox, self.store = sandbox, store
        configure_sandbox(sandbox, store)

    def init_project(self, state_name: str, configuration: str, binary: str | None = None) -> Project:
        """Creates and initializes a project. Projects with the same `state_name` share a state."""
        project = self.sandbox.create_project({"main.tf": configuration})
        project.binary = binary or project.binary
        write_backend(project, self.store, state_name)
        project.run("init")
        return project


def configure_sandbox(sandbox: Sandbox, store: Store) -> None:
    sandbox.timeout = 900
    sandbox.environment |= {**store.environment, "TF_INPUT": "0", "TF_CLI_ARGS": "-no-color"}


def format_arguments(arguments: Arguments) -> str:
    return "".join(f"{name} = {json.dumps(value)}\n" for name, value in arguments.items())


def format_backend_block(kind: str, arguments: Arguments) -> str:
    return f'terraform {{\nbackend "{kind}" {{\n{format_arguments(arguments)}}}\n}}\n'


def write_backend(project: Project, store: Store, state_name: str, overrides: Arguments | None = None) -> None:
    arguments = store.get_arguments(state_name) | (overrides or {})
    project.write_file("backend.tf", format_backend_block(store.kind, arguments))


def list_resource_names(project: Project) -> set[str]:
    return {address.removeprefix("terraform_data.") for address in project.run("state", "list").output.split()}


def list_workspaces(project: Project) -> list[str]:
    return project.run("workspace", "list").output.replace("*", "").split()


def read_name_output(project: Project) -> str:
    return project.run("output", "-raw", "name").output


def apply_workspaces(project: Project, names: Sequence[str]) -> None:
    for name in names:
        project.run("workspace", "select", "-or-create", name)
        project.run(*APPLY)


def assert_workspaces_applied(project: Project, names: Sequence[str]) -> None:
    """Asserts that `names` are the only workspaces, and that each has its own state of FIRST_RESOURCE."""
    assert list_workspaces(project) == list(names)
    for name in names:
        project.run("workspace", "select", name)
        assert read_name_output(project) == name


def release_barrier(project: Project) -> None:
    project.write_file("released", "")


@contextlib.contextmanager
def start_paused_apply(project: Project) -> Iterator[Command]:
    """Starts an apply that blocks in BARRIER_RESOURCE until the `with` block ends."""
    command = project.start(*APPLY)
    command.read_stdout_until((project.path / "reached").exists, "the apply to reach the barrier")
    try:
        yield command
    finally:
        release_barrier(project)


def generate_random_text(length: int) -> str:
    return base64.b64encode(random.Random(length).randbytes(length * 3 // 4)).decode()
