"""Provider installation: version selection, checksums, signatures and retries."""

import shutil

import pytest

from acceptance.registry.fixture import (
    LOCK_FILE,
    RegistryFixture,
    assert_init_fails,
    format_required_provider,
    get_locked_hashes,
)
from acceptance.registry.publishing import HOST_PLATFORM, OTHER_PLATFORM, Package, build_package
from acceptance.registry.servers import Request, Response, create_json_response, create_redirect
from acceptance.registry.widget import CHECKSUMS_PATH, TAMPERED_PACKAGE, VERSIONS_PATH, ZIP_PATH, build_widget


def test_real_providers_install_and_run(fixture: RegistryFixture) -> None:
    fixture.registry.publish_provider("null", "3.2.0", "3.3.0", "4.0.0-beta1")
    fixture.registry.publish_provider("random", "3.9.0", "4.0.0")
    project = fixture.create_provider_project("null")
    project.write_file("use.tf", 'resource "null_resource" "a" {}\nmodule "pet" { source = "./pet" }\n')
    project.write_file(
        "pet/main.tf",
        format_required_provider(f"{fixture.api.host}/acme/random", "~> 3.0") + 'resource "random_pet" "b" {}',
    )
    project.run("init").assert_contains(f"key ID {fixture.keys.publisher.key['key_id']}")
    project.run("apply", "-auto-approve").assert_contains("2 added")
    releases = [("null", "3.3.0"), ("random", "3.9.0")]
    zh = {build_package(*release, platform).zh for release in releases for platform in (HOST_PLATFORM, OTHER_PLATFORM)}
    assert get_locked_hashes(project) == zh | {build_package(*release, HOST_PLATFORM).h1 for release in releases}
    project.run("plan", "-detailed-exitcode", binary="terraform")


def test_any_listed_key_may_sign(fixture: RegistryFixture) -> None:
    fixture.registry.signer = fixture.keys.other_publisher
    keys = [fixture.keys.publisher.key, fixture.keys.other_publisher.key]
    fixture.registry.publish_provider("widget", "1.0.0", signing_keys={"gpg_public_keys": keys})
    fixture.create_provider_project("widget").run("init").assert_contains(
        f"key ID {fixture.keys.other_publisher.key['key_id']}"
    )


def test_changed_archive_is_rejected(fixture: RegistryFixture) -> None:
    fixture.registry.publish_provider("widget", "1.0.0")
    fixture.files.routes[ZIP_PATH] = Response(TAMPERED_PACKAGE.archive)
    assert_init_fails(fixture.create_provider_project("widget"), "Failed to install provider", "checksum")


def test_checksum_outside_the_signed_list_is_rejected(fixture: RegistryFixture) -> None:
    fixture.registry.publish_provider("widget", "1.0.0", shasum=TAMPERED_PACKAGE.zh.removeprefix("zh:"))
    fixture.files.routes[ZIP_PATH] = Response(TAMPERED_PACKAGE.archive)
    assert_init_fails(fixture.create_provider_project("widget"), "Failed to install provider", "checksum")


def test_bad_signatures_are_rejected(fixture: RegistryFixture) -> None:
    fixture.registry.publish_provider("widget", "1.0.0")
    sums = fixture.files.get_response(Request(CHECKSUMS_PATH, {}, {})).body
    for signature in (
        fixture.keys.other_publisher.sign(sums),
        fixture.keys.publisher.sign(sums + b"\n"),
        b"",
        b"\x89noise",
    ):
        fixture.files.routes[f"{CHECKSUMS_PATH}.sig"] = Response(signature)
        assert_init_fails(fixture.create_provider_project("widget"), "Failed to install provider")
    fixture.registry.publish_provider("widget", "1.0.0", signing_keys={"gpg_public_keys": []})
    assert_init_fails(fixture.create_provider_project("widget"), "Failed to install provider")


def test_resigned_release_must_match_the_lock_file(fixture: RegistryFixture) -> None:
    fixture.registry.publish_provider("widget", "1.0.0")
    project = fixture.create_provider_project("widget")
    project.run("init")
    for directory in (project.path / ".terraform", fixture.cache):
        shutil.rmtree(directory, ignore_errors=True)
    fixture.registry.publish_provider("widget", "1.0.0", host_package=TAMPERED_PACKAGE)
    assert_init_fails(project, "Failed to install provider", "lock file")


def test_provider_archive_path_traversal_is_rejected(fixture: RegistryFixture) -> None:
    files = {"terraform-provider-widget_v1.0.0": b"", "../../../escaped": b""}
    fixture.registry.publish_provider("widget", "1.0.0", host_package=Package.from_files(files))
    fixture.create_provider_project("widget").run("init", exit_code=1)
    assert list(fixture.sandbox.root.rglob("escaped")) == []


def test_unknown_provider_and_empty_responses_are_errors(fixture: RegistryFixture) -> None:
    for response in (
        Response(status=404),
        Response(),
        create_json_response({}),
        create_json_response({"versions": None}),
        Response(b"<html>"),
    ):
        fixture.api.routes[VERSIONS_PATH] = response
        assert_init_fails(fixture.create_provider_project("widget"), "Failed to query available provider packages")


def test_missing_platform_is_explained(fixture: RegistryFixture) -> None:
    fixture.registry.publish_provider("widget", "1.0.0")
    del fixture.api.routes["/v1/providers/acme/widget/1.0.0/download/linux/amd64"]
    assert_init_fails(fixture.create_provider_project("widget"), "Incompatible provider version", HOST_PLATFORM)


def test_redirects_are_followed_and_loops_end(fixture: RegistryFixture) -> None:
    fixture.registry.publish_provider("widget", "1.0.0")
    fixture.files.routes["/moved.zip"] = fixture.files.routes[ZIP_PATH]
    fixture.files.routes[ZIP_PATH] = create_redirect(ZIP_PATH)
    assert_init_fails(fixture.create_provider_project("widget"), "redirects")
    fixture.files.routes[ZIP_PATH] = create_redirect("moved.zip?signature=a%2Fb")
    fixture.create_provider_project("widget").run("init")


@pytest.mark.terrane_only
def test_rate_limits_and_broken_transfers_are_retried(fixture: RegistryFixture) -> None:
    fixture.registry.publish_provider("widget", "1.0.0")
    fixture.api.queued_responses[VERSIONS_PATH] = [
        Response(status=429, headers={"Retry-After": "1"}),
        Response(status=503),
    ]
    fixture.files.queued_responses[ZIP_PATH] = [Response(build_widget().archive, is_truncated=True)]
    fixture.create_provider_project("widget").run("init")
    assert fixture.api.count_requests(VERSIONS_PATH) == 3
    assert fixture.files.count_requests(ZIP_PATH) == 2


@pytest.mark.terrane_only
def test_every_offered_hash_is_recorded(fixture: RegistryFixture) -> None:
    packages = {
        platform: {"hashes": [build_widget(platform).zh, build_widget(platform).h1]}
        for platform in (HOST_PLATFORM, OTHER_PLATFORM)
    }
    fixture.registry.publish_provider(
        "widget", "1.0.0", packages=packages | {"plan9_arm": {"hashes": [TAMPERED_PACKAGE.zh, TAMPERED_PACKAGE.h1]}}
    )
    project = fixture.create_provider_project("widget")
    project.run("init")
    assert get_locked_hashes(project) == {hash for entry in packages.values() for hash in entry["hashes"]}


@pytest.mark.terrane_only
def test_open_registry_is_the_default_and_may_lack_a_key(fixture: RegistryFixture) -> None:
    fixture.registry.publish_provider("widget", "1.0.0", signing_keys={"gpg_public_keys": []})
    services = f'services = {{ "providers.v1" = "{fixture.api.url}/v1/providers/" }}'
    fixture.write_cli_config(
        "".join(f'host "registry.{name}" {{ {services} }}\n' for name in ("opentofu.org", "terraform.io"))
    )
    project = fixture.create_project(format_required_provider("acme/widget"))
    project.run("init")
    assert "registry.opentofu.org/acme/widget" in project.read_text(LOCK_FILE)
    assert_init_fails(fixture.create_project(format_required_provider("registry.terraform.io/acme/widget")), "no key")
    fixture.sandbox.environment["TERRANE_REGISTRY"] = "registry.terraform.io"
    assert_init_fails(fixture.create_project(format_required_provider("acme/widget")), "no key")


@pytest.mark.terrane_only
def test_conflict_names_each_module(fixture: RegistryFixture) -> None:
    fixture.registry.publish_provider("widget", "1.0.0", "2.0.0")
    project = fixture.create_provider_project("widget", "~> 2.0")
    project.write_file("call.tf", 'module "old" { source = "./old" }\n')
    project.write_file("old/main.tf", format_required_provider(f"{fixture.api.host}/acme/widget", "< 2"))
    assert_init_fails(project, "the root module asks for ~> 2.0", "module.old asks for < 2.0.0")
