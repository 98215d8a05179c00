"""The home directory, cache and registry of one test, and helpers for its projects."""

import json
import os
import re
from dataclasses import dataclass
from pathlib import Path

from acceptance.registry.publishing import Registry, Signer
from acceptance.registry.servers import Site
from acceptance.support.command import CommandResult
from acceptance.support.network import serve_in_background
from acceptance.support.project import APPLY, Project, Sandbox

LOCK_FILE = ".terraform.lock.hcl"


@dataclass
class Keys:
    authority: Path
    certificate: Path
    self_signed: Path
    publisher: Signer
    other_publisher: Signer


class RegistryFixture:
    def __init__(self, sandbox: Sandbox, keys: Keys) -> None:
        self.sandbox, self.keys = sandbox, keys
        self.home, self.cache = sandbox.root / "home", sandbox.root / "cache"
        self.home.mkdir()
        sandbox.timeout = 120
        sandbox.environment = {name: os.environ[name] for name in ("PATH", "HTTPS_PROXY", "CHECKPOINT_DISABLE")}
        sandbox.environment |= {
            "HOME": str(self.home),
            "XDG_CACHE_HOME": str(self.cache),
            "SSL_CERT_FILE": str(keys.authority),
        }
        self.api, self.files = self.start_site("127.0.0.1"), self.start_site("127.0.0.2")
        self.registry = Registry(self.api, self.files, keys.publisher)

    def start_site(self, address: str, certificate: Path | None = None) -> Site:
        site = Site(address, certificate or self.keys.certificate)
        self.sandbox.enter_context(serve_in_background(site))
        return site

    def write_cli_config(self, text: str) -> None:
        (self.home / ".terraformrc").write_text(text)

    def create_project(self, configuration: str = "") -> Project:
        # The spaces check that the installer quotes paths.
        return self.sandbox.create_project({"main.tf": configuration}, prefix="work dir ")

    def create_provider_project(self, name: str, version: str = ">= 0.0.0") -> Project:
        """Creates a project that requires the provider `acme/NAME` from this registry."""
        return self.create_project(format_required_provider(f"{self.api.host}/acme/{name}", version))


def format_required_provider(source: str, version: str = ">= 0.0.0") -> str:
    entry = f'{source.rpartition("/")[2]} = {{ source = "{source}", version = "{version}" }}'
    return f"terraform {{\n  required_providers {{\n    {entry}\n  }}\n}}\n"


def format_module_call(name: str, source: str, version: str | None = None) -> str:
    """Returns a `module` block, and an output `name` with the value of that module's output `at`."""
    constraint = f'  version = "{version}"\n' if version else ""
    module = f'module "{name}" {{\n  source = "{source}"\n{constraint}}}\n'
    return module + f'output "{name}" {{ value = module.{name}.at }}\n'


def assert_init_fails(project: Project, *substrings: str) -> CommandResult:
    """Asserts that `init` exits 1, prints `substrings` and installs no provider."""
    result = project.run("init", exit_code=1)
    result.assert_contains(*substrings)
    providers = list(project.path.glob(".terraform/providers/*/*/*/*/*/terraform-provider-*"))
    assert not providers, f"init failed but installed {providers}"
    return result


def apply_and_get_outputs(project: Project) -> dict[str, object]:
    project.run(*APPLY)
    return {name: output["value"] for name, output in json.loads(project.run("output", "-json").output).items()}


def get_locked_hashes(project: Project) -> set[str]:
    return set(re.findall(r'"((?:h1|zh):[^"]+)"', project.read_text(LOCK_FILE)))
