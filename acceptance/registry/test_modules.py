"""Module installation from registries, archives and git."""

import base64
import json
import subprocess
from pathlib import Path

import pytest

from acceptance.registry.fixture import RegistryFixture, apply_and_get_outputs, assert_init_fails, format_module_call
from acceptance.registry.publishing import compute_sha256, create_tar, create_zip
from acceptance.registry.servers import Request, Response, create_json_response
from acceptance.support.project import Project

MODULE_API_PATH = "/v1/modules/acme/net/any"


def create_module_files(label: str) -> dict[str, bytes]:
    return {"main.tf": f'output "at" {{ value = "{label}" }}\n'.encode()}


def init_and_apply(project: Project) -> dict[str, object]:
    project.run("init")
    return apply_and_get_outputs(project)


def commit_files(fixture: RegistryFixture, name: str, files: dict[str, bytes]) -> Path:
    """Commits to a repository's main branch, and moves its annotated tag `latest` there."""
    repository = fixture.sandbox.root / name
    for path, content in files.items():
        (repository / path).parent.mkdir(parents=True, exist_ok=True)
        (repository / path).write_bytes(content)
    for args in (["init", "-b", "main"], ["add", "."], ["commit", "-m", "change"], ["tag", "-fam", "tag", "latest"]):
        run_git(fixture, repository, *args)
    return repository


def run_git(fixture: RegistryFixture, repository: Path, *args: str) -> None:
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.com"]
    subprocess.run(
        ["git", *identity, *args], cwd=repository, env=fixture.sandbox.environment, check=True, capture_output=True
    )


def test_registry_modules_resolve_as_in_terraform(fixture: RegistryFixture) -> None:
    leaf = fixture.registry.publish_module("leaf", "0.1.0")
    outer = format_module_call("up", "../..") + format_module_call("at", leaf)
    source = fixture.registry.publish_module(
        "net", "1.0.0", "1.10.0", "2.0.0", "3.0.0-rc1", files={"m/a/main.tf": outer.encode()}
    )
    calls = (
        format_module_call("any", source)
        + format_module_call("one", source, "~> 1.0")
        + format_module_call("rc", source, "3.0.0-rc1")
    )
    project = fixture.create_project(calls + format_module_call("sub", f"{source}//m/a", "1.0.0"))
    assert init_and_apply(project) == {"any": "2.0.0", "one": "1.10.0", "rc": "3.0.0-rc1", "sub": "0.1.0"}
    project.run("plan", "-detailed-exitcode", binary="terraform")
    terraform_project = fixture.create_project((project.path / "main.tf").read_text())
    terraform_project.run("init", binary="terraform")
    manifests = [
        json.loads((p.path / ".terraform/modules/modules.json").read_text()) for p in (project, terraform_project)
    ]
    actual, expected = ({module["Key"]: module for module in manifest["Modules"]} for manifest in manifests)
    assert actual == expected
    terraform_project.run("validate")


def test_installed_version_is_retained_until_upgraded(fixture: RegistryFixture) -> None:
    source = fixture.registry.publish_module("net", "1.0.0")
    project = fixture.create_project(format_module_call("m", source, ">= 1"))
    project.run("validate", exit_code=1).assert_contains("Module not installed")
    project.run("init")
    fixture.registry.publish_module("net", "1.0.0", "1.1.0", "2.0.0")
    assert init_and_apply(project) == {"m": "1.0.0"}
    project.write_file("main.tf", format_module_call("m", source, "1.1.0"))
    project.run("validate", exit_code=1).assert_contains("Module version requirements have changed")
    assert init_and_apply(project) == {"m": "1.1.0"}
    project.write_file("main.tf", format_module_call("m", source, ">= 1"))
    project.run("get", "-update")
    assert apply_and_get_outputs(project) == {"m": "2.0.0"}


def test_registry_failures_have_distinct_errors(fixture: RegistryFixture) -> None:
    source = fixture.registry.publish_module("net", "1.0.0")
    assert_init_fails(
        fixture.create_project(format_module_call("m", source, "> 1")),
        "Unresolvable module version constraint",
        "main.tf",
    )
    assert_init_fails(
        fixture.create_project(format_module_call("m", source.replace("net", "absent"))), "Module not found"
    )
    fixture.api.routes[f"{MODULE_API_PATH}/1.0.0/download"] = Response(status=204)
    assert_init_fails(fixture.create_project(format_module_call("m", source)))
    fixture.registry.publish_module("net")
    assert_init_fails(fixture.create_project(format_module_call("m", source)), "Module has no versions")


@pytest.mark.terrane_only
def test_paginated_versions_and_relative_location(fixture: RegistryFixture) -> None:
    source = fixture.registry.publish_module("net", "v2.0.0")
    fixture.api.routes[f"{MODULE_API_PATH}/more"] = fixture.api.routes[f"{MODULE_API_PATH}/versions"]
    first = {"meta": {"next_url": "more?offset=1"}, "modules": [{"versions": [{"version": "1.0.0"}]}]}
    fixture.api.routes[f"{MODULE_API_PATH}/versions"] = create_json_response(first)
    fixture.api.routes[f"{MODULE_API_PATH}/v2.0.0/download"] = create_json_response({"location": "../package.zip"})
    fixture.api.routes[f"{MODULE_API_PATH}/package.zip"] = Response(create_zip(create_module_files("relative")))
    assert init_and_apply(fixture.create_project(format_module_call("m", source))) == {"m": "relative"}


def test_archive_formats_and_source_redirects(fixture: RegistryFixture) -> None:
    url, plain = fixture.files.url, create_zip(create_module_files("zip"))
    fixture.files.routes |= {
        f"/a.tar.{kind}": Response(create_tar(create_module_files(kind), kind)) for kind in ("gz", "bz2", "xz")
    }
    fixture.files.routes["/a.zip"] = Response(plain)
    fixture.files.routes["/header"] = Response(headers={"X-Terraform-Get": f"{url}/a.zip"})
    fixture.files.routes["/meta"] = Response(
        f'<html><head><meta name="terraform-get" content="{url}/a.tar.gz">'.encode()
    )
    calls = [format_module_call(kind, f"{url}/a.tar.{kind}") for kind in ("bz2", "xz")]
    calls += [format_module_call(name, f"{url}/{name}") for name in ("header", "meta")]
    calls += [format_module_call("sum", f"{url}/a.zip?checksum=sha256:{compute_sha256(plain)}")]
    assert init_and_apply(fixture.create_project("".join(calls))) == {
        "bz2": "bz2",
        "xz": "xz",
        "header": "zip",
        "meta": "gz",
        "sum": "zip",
    }
    assert_init_fails(
        fixture.create_project(format_module_call("m", f"{url}/a.zip?checksum=sha256:{compute_sha256(b'')}")),
        "Failed to download module",
    )


def test_module_archive_path_traversal_is_rejected(fixture: RegistryFixture) -> None:
    archives = {
        "/climb.zip": create_zip({"../../../escaped": b""}),
        "/climb.tar.gz": create_tar({"a/../../../../escaped": b""}),
        "/link.tar.gz": create_tar({"out": fixture.sandbox.root, "out/escaped": b""}),
    }
    for path, archive in archives.items():
        fixture.files.routes[path] = Response(archive)
        assert_init_fails(
            fixture.create_project(format_module_call("m", fixture.files.url + path)), "Failed to download module"
        )
    assert list(fixture.sandbox.root.rglob("escaped")) == []


@pytest.mark.terrane_only
def test_module_name_path_traversal_is_rejected(fixture: RegistryFixture) -> None:
    fixture.files.routes["/a.zip"] = Response(create_zip(create_module_files("a")))
    call = f'module "/../../../escaped" {{ source = "{fixture.files.url}/a.zip" }}'
    fixture.files.routes["/b.zip"] = Response(create_zip({"main.tf": call.encode()}))
    assert_init_fails(
        fixture.create_project(format_module_call("m", f"{fixture.files.url}/b.zip")), "Invalid module instance name"
    )
    assert list(fixture.sandbox.root.rglob("escaped")) == []


def test_netrc_is_used_for_its_host(fixture: RegistryFixture) -> None:
    for site in (fixture.api, fixture.files):
        site.routes["/a.zip"] = Response(create_zip(create_module_files("a")))
    (fixture.home / ".netrc").write_text(f"machine {fixture.files.host} login me password secret\n")
    fixture.create_project(
        format_module_call("a", f"{fixture.api.url}/a.zip") + format_module_call("b", f"{fixture.files.url}/a.zip")
    ).run("init")
    expected = {"Basic " + base64.b64encode(b"me:secret").decode()}
    assert fixture.api.get_authorization_headers() == set()
    assert fixture.files.get_authorization_headers() == expected


@pytest.mark.terrane_only
def test_password_in_a_source_is_not_printed(fixture: RegistryFixture) -> None:
    fixture.files.routes["/a.zip"] = Response(create_zip(create_module_files("a")))
    source = f"https://me:hunter2@{fixture.files.host}/a.zip?token=hunter2"
    assert "hunter2" not in fixture.create_project(format_module_call("m", source)).run("init").output
    assert len(fixture.files.get_authorization_headers()) == 1


def test_git_shorthands_and_submodules(fixture: RegistryFixture) -> None:
    # Git itself rewrites each URL prefix to a local directory, so no request leaves the machine.
    prefixes = ["https://github.com/acme/", "https://bitbucket.org/acme/", "ssh://git@example.com/acme/"]
    rewrites = "".join(f"  insteadOf = {prefix}\n" for prefix in prefixes)
    allowed = '[protocol]\n  allow = never\n[protocol "file"]\n  allow = always\n'
    (fixture.home / ".gitconfig").write_text(f'{allowed}[url "file://{fixture.sandbox.root}/"]\n{rewrites}')
    inner = commit_files(fixture, "inner.git", create_module_files("inner"))
    outer = commit_files(fixture, "net.git", create_module_files("first"))
    run_git(fixture, outer, "submodule", "add", f"file://{inner}", "inner")
    commit_files(fixture, "net.git", create_module_files("outer"))
    sources = {
        "hub": "github.com/acme/net?ref=latest&depth=1",
        "bucket": "git::https://bitbucket.org/acme/net.git",
        "scp": "git@example.com:acme/net.git//inner?ref=main",
    }
    project = fixture.create_project("".join(format_module_call(*call) for call in sources.items()))
    assert init_and_apply(project) == {"hub": "outer", "bucket": "outer", "scp": "inner"}
    project.run("validate", binary="terraform")


def test_new_directory_never_gets_a_stale_module(fixture: RegistryFixture) -> None:
    def serve_archive(request: Request) -> Response:
        if request.headers.get("if-none-match") == f'"{label}"':
            return Response(status=304)
        return Response(create_zip(create_module_files(label)), headers={"ETag": f'"{label}"'})

    fixture.files.routes["/a.zip"] = serve_archive
    for label in ("one", "one", "two"):
        request_count = str(len(fixture.files.requests)).encode()  # differs each time, so there is always a commit
        repository = commit_files(fixture, "net", create_module_files(label) | {"n": request_count})
        source = f"git::file://{repository}"
        calls = format_module_call("head", source) + format_module_call("tag", f"{source}?ref=latest")
        project = fixture.create_project(calls + format_module_call("zip", f"{fixture.files.url}/a.zip"))
        assert init_and_apply(project) == {"head": label, "tag": label, "zip": label}


@pytest.mark.terrane_only
def test_cached_modules_are_downloaded_once_and_copied(fixture: RegistryFixture) -> None:
    source = fixture.registry.publish_module("net", "1.0.0")
    repository = commit_files(fixture, "net", create_module_files("git"))
    text = (
        format_module_call("a", source)
        + format_module_call("b", source, "1.0.0")
        + format_module_call("c", f"git::file://{repository}?ref=latest")
    )
    fixture.sandbox.environment["GIT_TRACE"] = str(fixture.sandbox.root / "trace")
    projects = [fixture.create_project(text) for _ in range(4)]
    for command in [project.start("init") for project in projects]:
        command.wait(exit_code=0)
    for path in projects[0].path.glob(".terraform/modules/**/main.tf"):
        path.write_text("edited")
    for project in (projects[1], fixture.create_project(text)):
        assert init_and_apply(project) == {"a": "1.0.0", "b": "1.0.0", "c": "git"}
    assert fixture.files.count_requests(".tar.gz") == 1
    assert (fixture.sandbox.root / "trace").read_text().count("git clone") == 1


def test_from_module_copies_a_package(fixture: RegistryFixture) -> None:
    project = fixture.create_project()
    (project.path / "main.tf").unlink()
    project.run("init", f"-from-module=git::file://{commit_files(fixture, 'net', create_module_files('copied'))}")
    assert apply_and_get_outputs(project) == {"at": "copied"}
    assert not (project.path / ".git").exists()
    project.run("init", "-from-module=../net", exit_code=1).assert_contains("empty directory")
