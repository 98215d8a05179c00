"""Real providers. The effect of each command is read from the server, never from the state."""

import json
import os
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import pytest

from acceptance.support.network import HttpClient, allocate_port
from acceptance.support.project import APPLY, DESTROY, DETAILED_PLAN, Project
from acceptance.support.services import Services

PROJECTS = Path(__file__).with_name("projects")


@pytest.fixture
def services() -> Iterator[Services]:
    with Services() as services:
        yield services


@pytest.fixture(scope="module")
def cluster() -> Iterator[HttpClient]:
    with Services() as services:
        yield services.start_kubernetes(allocate_port())


def get_json(client: HttpClient, path: str) -> Any:
    """Returns the document at `path`, or None for status 404."""
    status, body = client.send_request("GET", path)
    assert status in (200, 404), f"GET {path}: {status} {body!r}"
    return json.loads(body) if status == 200 else None


def set_variables(project: Project, **variables: object) -> None:
    project.sandbox.environment |= {f"TF_VAR_{name}": str(value) for name, value in variables.items()}


def init_cluster_project(project: Project, name: str, cluster: HttpClient) -> None:
    project.copy_directory(PROJECTS / name)
    set_variables(project, host=cluster.url, token=cluster.token, authority=cluster.authority)
    project.run("init")


def assert_destroys(project: Project, resource_count: int) -> None:
    project.run(*DESTROY).assert_contains(f"Resources: {resource_count} destroyed.")
    assert project.run("state", "list").output.split() == []


def assert_lifecycle(project: Project, import_ids: dict[str, str], get_sizes: Callable[[], list[object]]) -> None:
    """Creates, updates, imports and destroys the resources in `import_ids`.

    `get_sizes` returns the `var.size` that the server has for each resource, or None if the object does not exist.
    """
    resource_count = len(import_ids)
    set_variables(project, size=1)
    project.run(*APPLY).assert_contains(f"Resources: {resource_count} added, 0 changed, 0 destroyed.")
    assert get_sizes() == ["1"] * resource_count
    set_variables(project, size=2)
    project.run(*APPLY).assert_contains(f"Resources: 0 added, {resource_count} changed, 0 destroyed.")
    assert get_sizes() == ["2"] * resource_count

    project.run("state", "rm", *import_ids)
    command_import, *block_imports = import_ids.items()
    project.run("import", *command_import)
    blocks = [{"to": address, "id": import_id} for address, import_id in block_imports]
    project.write_file("imports.tf.json", json.dumps({"import": blocks}))
    output = project.run(*APPLY).unwrapped_output
    assert re.search(rf"Resources: {len(blocks)} imported, 0 added, \d+ changed, 0 destroyed", output)
    project.run(*DETAILED_PLAN)

    assert_destroys(project, resource_count)
    assert get_sizes() == [None] * resource_count


def test_dev_overrides(project: Project) -> None:
    project.copy_directory(PROJECTS / "overridden")
    build_directory = project.path / "my build"
    build_directory.mkdir()
    provider = next(Path(os.environ["PEERS"]).glob("plugins/*/hashicorp/random/*/*/terraform-provider-*"))
    (build_directory / "terraform-provider-dice").symlink_to(provider)
    overrides = f'  dev_overrides {{\n    "acme/dice" = "{build_directory}"\n  }}\n'
    project.write_file("cli.tfrc", f"provider_installation {{\n{overrides}}}\n")
    project.sandbox.environment["TF_CLI_CONFIG_FILE"] = str(project.path / "cli.tfrc")
    project.run(*APPLY).assert_contains("Provider development overrides are in effect", "roll = 6")
    assert not (project.path / ".terraform.lock.hcl").exists()
    assert_destroys(project, 1)


def test_vault(services: Services, project: Project) -> None:
    vault = services.start_vault(allocate_port())
    project.copy_directory(PROJECTS / "vault")
    project.sandbox.environment |= {"VAULT_ADDR": vault.url, "VAULT_TOKEN": vault.token}
    project.run("init")

    def get_sizes() -> list[object]:
        mount = get_json(vault, "/v1/sys/mounts")["data"].get("team/")
        policy = get_json(vault, "/v1/sys/policies/acl/reader")
        secret = get_json(vault, "/v1/team/data/app")
        return [
            mount and mount["description"],
            policy and policy["data"]["policy"].split('"')[1],
            secret and secret["data"]["data"]["size"],
        ]

    import_ids = {
        "vault_mount.team": "team",
        "vault_policy.reader": "reader",
        "vault_kv_secret_v2.app": "team/data/app",
    }
    assert_lifecycle(project, import_ids, get_sizes)


def test_postgresql(services: Services, project: Project) -> None:
    port = allocate_port()
    project.copy_directory(PROJECTS / "postgresql")
    project.sandbox.environment |= {"PGHOST": "127.0.0.1", "PGPORT": str(port), **services.start_postgres(port)}
    project.run("init")

    def get_sizes() -> list[object]:
        queries = [
            "select rolconnlimit from pg_roles where rolname = 'app'",
            "select datconnlimit from pg_database where datname = 'shop'",
        ]
        return [project.run("-XAtc", query, binary="psql").output.strip() or None for query in queries]

    assert_lifecycle(project, {"postgresql_role.app": "app", "postgresql_database.shop": "shop"}, get_sizes)


@pytest.mark.xdist_group("cluster")
def test_kubernetes(cluster: HttpClient, project: Project) -> None:
    init_cluster_project(project, "kubernetes", cluster)

    def get_sizes() -> list[object]:
        paths = ["configmaps/typed", "secrets/hidden", "configmaps/raw"]
        documents = [get_json(cluster, f"/api/v1/namespaces/default/{path}") for path in paths]
        return [document and document["metadata"]["labels"]["size"] for document in documents]

    import_ids = {
        "kubernetes_config_map_v1.typed": "default/typed",
        "kubernetes_secret_v1.hidden": "default/hidden",
        "kubernetes_manifest.raw": "apiVersion=v1,kind=ConfigMap,namespace=default,name=raw",
    }
    assert_lifecycle(project, import_ids, get_sizes)


@pytest.mark.terrane_only
@pytest.mark.xdist_group("cluster")
def test_one_apply_populates_a_new_cluster(cluster: HttpClient, project: Project) -> None:
    definition_path = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions/widgets.example.com"
    widget_path = "/apis/example.com/v1/namespaces/default/widgets/first"
    config_map_path = "/api/v1/namespaces/default/configmaps/greeter"
    init_cluster_project(project, "cluster", cluster)
    project.run(*APPLY)
    assert get_json(cluster, definition_path)
    assert get_json(cluster, widget_path)["spec"] == {"size": 3}
    assert get_json(cluster, config_map_path)["data"] == {"widget": "first"}
    project.run(*DETAILED_PLAN)
    # While the endpoint is unknown again, the objects in the cluster must stay in the state and not be recreated.
    output = project.run(*APPLY, "-no-color", "-replace=terraform_data.cluster").output
    assert set(re.findall(r"^(\S+): (?:Creating|Destroying)", output, re.MULTILINE)) == {"terraform_data.cluster"}
    assert_destroys(project, 4)
    assert [get_json(cluster, path) for path in (definition_path, widget_path, config_map_path)] == [None] * 3
