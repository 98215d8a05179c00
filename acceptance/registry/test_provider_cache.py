"""The provider cache, mirrors, and the commands that fill them."""

import json
import shutil

import pytest

from acceptance.registry.fixture import (
    LOCK_FILE,
    RegistryFixture,
    assert_init_fails,
    format_required_provider,
    get_locked_hashes,
)
from acceptance.registry.publishing import HOST_PLATFORM, OTHER_PLATFORM
from acceptance.registry.servers import PROXIED_HOST, Response, create_json_response
from acceptance.registry.widget import TAMPERED_PACKAGE, ZIP_PATH, build_widget


@pytest.mark.terrane_only
def test_second_directory_downloads_and_copies_no_provider(fixture: RegistryFixture) -> None:
    fixture.registry.publish_provider("widget", "1.0.0")
    first, second, third = (fixture.create_provider_project("widget") for _ in range(3))
    first.run("init")
    second.run("init")
    assert fixture.files.count_requests(ZIP_PATH) == 1
    assert second.read_text(LOCK_FILE) == first.read_text(LOCK_FILE)
    fixture.api.requests.clear()
    third.write_file(LOCK_FILE, first.read_text(LOCK_FILE))
    third.run("init")
    assert fixture.api.requests == []
    programs = [next(p.path.glob(".terraform/providers/*/*/*/*/*/terraform-*")) for p in (first, second, third)]
    assert len({program.stat().st_ino for program in programs}) == 1


@pytest.mark.terrane_only
def test_concurrent_runs_download_once(fixture: RegistryFixture) -> None:
    fixture.registry.publish_provider("null", "3.3.0")
    projects = [fixture.create_provider_project("null") for _ in range(6)]
    for command in [project.start("init") for project in projects]:
        command.wait(exit_code=0)
    assert fixture.files.count_requests(".zip") == 1
    assert len({project.read_text(LOCK_FILE) for project in projects}) == 1
    projects[-1].run("validate")


@pytest.mark.terrane_only
def test_corrupt_or_unusable_cache_is_bypassed(fixture: RegistryFixture) -> None:
    fixture.registry.publish_provider("widget", "1.0.0")
    fixture.create_provider_project("widget").run("init")
    next(fixture.cache.rglob("terraform-provider-*")).write_text("damaged")
    repaired, uncached = fixture.create_provider_project("widget"), fixture.create_provider_project("widget")
    repaired.run("init")
    fixture.sandbox.environment["XDG_CACHE_HOME"] = str(repaired.path / "main.tf")
    uncached.run("init")
    for project in repaired, uncached:
        assert build_widget().h1 in get_locked_hashes(project)


def test_plugin_cache_is_shared_with_terraform(fixture: RegistryFixture) -> None:
    fixture.registry.publish_provider("widget", "1.0.0")
    (fixture.home / "plugins").mkdir()
    fixture.write_cli_config('plugin_cache_dir = "$HOME/plugins"')
    first, second = fixture.create_provider_project("widget"), fixture.create_provider_project("widget")
    first.run("init")
    second.write_file(LOCK_FILE, first.read_text(LOCK_FILE))
    second.run("init", binary="terraform")
    assert fixture.files.count_requests(ZIP_PATH) == 1


def test_lock_adds_other_platforms(fixture: RegistryFixture) -> None:
    fixture.registry.publish_provider("widget", "1.0.0")
    project = fixture.create_provider_project("widget")
    project.run("init")
    project.run("providers", "lock", f"-platform={OTHER_PLATFORM}")
    assert get_locked_hashes(project) == {
        build_widget().h1,
        build_widget().zh,
        build_widget(OTHER_PLATFORM).h1,
        build_widget(OTHER_PLATFORM).zh,
    }


def test_mirror_serves_from_disk_and_over_the_network(fixture: RegistryFixture) -> None:
    fixture.registry.publish_provider("widget", "1.0.0")
    # A mirror's URLs cannot contain a port in the provider's host.
    host = f'host "{PROXIED_HOST}" {{ services = {{ "providers.v1" = "{fixture.api.url}/v1/providers/" }} }}'
    text, directory = format_required_provider(f"{PROXIED_HOST}/acme/widget"), fixture.sandbox.root / "mirror"
    fixture.write_cli_config(host)
    fixture.create_project(text).run(
        "providers", "mirror", f"-platform={HOST_PLATFORM}", f"-platform={OTHER_PLATFORM}", str(directory)
    )
    fixture.create_project(text).run("init", f"-plugin-dir={directory}", binary="terraform")
    mirror = fixture.start_site("127.0.0.1")
    for path in directory.glob("*/*/*/*"):
        is_index = path.suffix == ".json"
        response = create_json_response(json.loads(path.read_text())) if is_index else Response(path.read_bytes())
        mirror.routes[f"/m/{path.relative_to(directory)}"] = response
    fixture.write_cli_config(f'provider_installation {{\n network_mirror {{ url = "{mirror.url}/m/" }}\n}}')
    fixture.create_project(text).run("init", binary="terraform")
    project = fixture.create_project(text)
    project.run("init")
    assert get_locked_hashes(project) == {build_widget().h1}
    shutil.rmtree(fixture.cache, ignore_errors=True)
    mirror.routes[f"/m/{PROXIED_HOST}/acme/widget{ZIP_PATH}"] = Response(TAMPERED_PACKAGE.archive)
    assert_init_fails(fixture.create_project(text), "checksum")


def test_implied_mirror_comes_before_the_registry(fixture: RegistryFixture) -> None:
    fixture.registry.publish_provider("widget", "2.0.0")
    project = fixture.create_provider_project("widget")
    directory = fixture.home / ".terraform.d/plugins" / fixture.api.host / "acme/widget"
    directory.mkdir(parents=True)
    (directory / ZIP_PATH[1:]).write_bytes(build_widget().archive)
    project.run("init")
    assert get_locked_hashes(project) == {build_widget().h1}
    assert fixture.api.requests == []
