"""Reading, writing and migrating states and workspaces."""

import json
from collections.abc import Callable

from acceptance.backends.fixture import (
    FIRST_RESOURCE,
    BackendFixture,
    apply_workspaces,
    assert_workspaces_applied,
    configure_sandbox,
    format_arguments,
    format_backend_block,
    generate_random_text,
    list_workspaces,
    read_name_output,
    write_backend,
)
from acceptance.backends.stores import STORES, Store
from acceptance.support.project import APPLY, DETAILED_PLAN, Project


def test_workspaces(backend: BackendFixture, store: Store) -> None:
    """Each workspace keeps its own state, which another directory and terraform_remote_state read."""
    names = ["default", "blue", "green"] if store.has_workspaces else ["default"]
    apply_workspaces(backend.init_project("workspaces", FIRST_RESOURCE), names)
    other = backend.init_project("workspaces", FIRST_RESOURCE)
    assert_workspaces_applied(other, names)
    source = {"backend": store.kind, "config": store.get_arguments("workspaces"), "workspace": names[-1]}
    reader = backend.sandbox.create_project()
    reader.write_file("main.tf", 'output "name" { value = data.terraform_remote_state.s.outputs.name }')
    reader.write_file("source.tf.json", json.dumps({"data": {"terraform_remote_state": {"s": source}}}))
    reader.run(*APPLY)
    assert read_name_output(reader) == names[-1]
    if store.has_workspaces:
        other.run("workspace", "delete", "blue", exit_code=1).assert_contains("Workspace is not empty")
        other.run("workspace", "delete", "-force", "blue")
        assert list_workspaces(other) == ["default", "green"]


def test_migration(backend: BackendFixture, store: Store, project: Project) -> None:
    """All workspaces migrate from local files and back, and -reconfigure migrates nothing."""
    names = ["default", "blue"] if store.has_workspaces else ["default"]
    project.write_file("main.tf", FIRST_RESOURCE)
    apply_workspaces(project, names)
    project.write_file("backend.tf", format_backend_block(store.kind, {}))
    project.write_file("backend.hcl", format_arguments(store.get_arguments("migration")))
    project.run("init", "-force-copy", "-backend-config=backend.hcl")
    migrated = backend.init_project("migration", FIRST_RESOURCE)
    assert_workspaces_applied(migrated, names)
    project.run("workspace", "select", "default")
    write_backend(project, store, "elsewhere")
    project.run("init", "-reconfigure")
    project.run(*DETAILED_PLAN, exit_code=2)
    (migrated.path / "backend.tf").unlink()
    migrated.run("init", "-migrate-state", "-force-copy")
    assert_workspaces_applied(migrated, names)


def test_large_state(backend: BackendFixture, is_quick: bool) -> None:
    """A 100 MB state (2 MB with --quick) is read back intact, and so is a small one after it."""
    project = backend.init_project("large", FIRST_RESOURCE)
    project.run(*APPLY)
    # The 100 MB value compresses to 4 MB, about the ratio of real states.
    large_value = (
        generate_random_text(2_000_000) if is_quick else generate_random_text(4_000_000) + "state " * 16_000_000
    )
    for expected in large_value, "small":
        state = json.loads(project.run("state", "pull").output)
        state["outputs"]["name"]["value"] = expected
        project.write_file("pushed", json.dumps(state | {"serial": state["serial"] + 1}))
        project.run("state", "push", "pushed")
        actual = read_name_output(project)
        # Compared outside the assertion, because pytest would diff megabytes of text.
        is_intact = actual == expected
        assert is_intact, f"expected {len(expected)} characters, got {len(actual)}: {actual[:200]!r}"


def test_rejected_read_and_unknown_argument(backend: BackendFixture, store: Store) -> None:
    """A read that the store rejects is an error, never an empty state. An unknown argument is reported by name."""
    project = backend.init_project("rejected", FIRST_RESOURCE)
    project.run(*APPLY)
    write_backend(project, store, "rejected", store.get_unreadable_overrides())
    # `init` may or may not read the state.
    project.run("init", "-reconfigure", exit_code=None)
    project.run("plan", "-lock=false", exit_code=1).assert_contains("Error")
    write_backend(project, store, "rejected", {"no_such_argument": True})
    project.run("init", "-reconfigure", exit_code=1).assert_contains("no_such_argument")


def test_migration_across_stores(get_store: Callable[[str], Store], project: Project) -> None:
    """All workspaces migrate from each kind of store to the next."""
    stores = [get_store(name) for name in STORES]
    for store in stores:
        configure_sandbox(project.sandbox, store)
    names = ["default", "blue"]
    project.write_file("main.tf", FIRST_RESOURCE)
    apply_workspaces(project, names)
    for store in stores:
        if store.has_workspaces:
            write_backend(project, store, "across")
            project.run("init", "-migrate-state", "-force-copy")
            assert_workspaces_applied(project, names)
