"""Publishes providers and modules on a site, as the registry and network mirror protocols describe."""

import base64
import functools
import hashlib
import io
import os
import subprocess
import tarfile
import zipfile
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from acceptance.registry.servers import Response, Site, create_json_response

HOST_PLATFORM, OTHER_PLATFORM = "linux_amd64", "darwin_arm64"


def create_zip(files: Mapping[str, bytes]) -> bytes:
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, content in files.items():
            entry = zipfile.ZipInfo(name)
            entry.external_attr = 0o100755 << 16
            archive.writestr(entry, content, zipfile.ZIP_DEFLATED, 1)
    return buffer.getvalue()


def create_tar(files: Mapping[str, bytes | Path], compression: Any = "gz") -> bytes:
    """A `Path` value in `files` creates a symbolic link to that path."""
    buffer = io.BytesIO()
    mode: Any = f"w:{compression}"
    with tarfile.open(fileobj=buffer, mode=mode) as archive:
        for name, content in files.items():
            entry = tarfile.TarInfo(name)
            if isinstance(content, Path):
                entry.type, entry.linkname, content = tarfile.SYMTYPE, str(content), b""
            entry.size = len(content)
            archive.addfile(entry, io.BytesIO(content))
    return buffer.getvalue()


def compute_sha256(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


@dataclass
class Package:
    archive: bytes
    h1: str

    @staticmethod
    def from_files(files: Mapping[str, bytes]) -> "Package":
        listing = "".join(f"{compute_sha256(content)}  {name}\n" for name, content in sorted(files.items()))
        return Package(create_zip(files), "h1:" + base64.b64encode(hashlib.sha256(listing.encode()).digest()).decode())

    @property
    def zh(self) -> str:
        return f"zh:{compute_sha256(self.archive)}"


@functools.cache
def build_package(name: str, version: str, platform: str) -> Package:
    """Packages the real provider if the local mirror has it, and otherwise a placeholder that cannot run."""
    program = f"terraform-provider-{name}_v{version}"
    real = Path(os.environ["PEERS"], "plugins/registry.terraform.io/hashicorp", name, version, platform, program)
    return Package.from_files(
        {program: real.read_bytes() if real.exists() else f"{version} {platform}".encode(), "LICENSE": b""}
    )


class Signer:
    def __init__(self, home: Path, algorithm: str, use_subkey: bool = False) -> None:
        self.home = home
        home.mkdir(mode=0o700)
        self.run_gpg("--quick-generate-key", "Test <test@example.com>", algorithm, "sign")
        listing = self.run_gpg("--list-keys", "--with-colons").decode().splitlines()
        self.fingerprint = next(line.split(":")[9] for line in listing if line.startswith("fpr"))
        if use_subkey:
            self.run_gpg("--quick-add-key", self.fingerprint, algorithm, "sign")
        self.key = {"key_id": self.fingerprint[-16:], "ascii_armor": self.run_gpg("--export", "--armor").decode()}

    def run_gpg(self, *args: str, stdin: bytes = b"") -> bytes:
        command = ["gpg", "--homedir", str(self.home), "--batch", "--passphrase", "", *args]
        return subprocess.run(command, input=stdin, capture_output=True, check=True).stdout

    def sign(self, content: bytes) -> bytes:
        return self.run_gpg("--detach-sign", stdin=content)

    def close(self) -> None:
        subprocess.run(["gpgconf", "--homedir", self.home, "--kill", "gpg-agent"], check=True)


class Registry:
    """Serves the API on one site and the files on another, as the public registries do."""

    def __init__(self, api: Site, files: Site, signer: Signer) -> None:
        self.api, self.files, self.signer, self.host = api, files, signer, api.host
        self.services: dict[str, object] = {"providers.v1": "/v1/providers/", "modules.v1": "../v1/modules/"}
        api.routes["/.well-known/terraform.json"] = lambda _: create_json_response(self.services)

    def publish_provider(
        self, name: str, *versions: str, host_package: Package | None = None, **overrides: object
    ) -> None:
        """`overrides` replace members of the download response."""
        base = f"/v1/providers/acme/{name}"
        platforms = [dict(zip(("os", "arch"), platform.split("_"))) for platform in (HOST_PLATFORM, OTHER_PLATFORM)]
        version_entries = [{"version": version, "protocols": ["5.0"], "platforms": platforms} for version in versions]
        self.api.routes[f"{base}/versions"] = create_json_response({"versions": version_entries, "warnings": None})
        for version in versions:
            packages = {
                HOST_PLATFORM: host_package or build_package(name, version, HOST_PLATFORM),
                OTHER_PLATFORM: build_package(name, version, OTHER_PLATFORM),
            }
            names = {platform: f"terraform-provider-{name}_{version}_{platform}.zip" for platform in packages}
            sums = "".join(
                f"{compute_sha256(packages[platform].archive)}  {names[platform]}\n" for platform in packages
            ).encode()
            self.files.routes[f"/{name}_{version}_SHA256SUMS"] = Response(sums)
            self.files.routes[f"/{name}_{version}_SHA256SUMS.sig"] = Response(self.signer.sign(sums))
            for platform, parts in zip(packages, platforms):
                self.files.routes[f"/{names[platform]}"] = Response(packages[platform].archive)
                download = {
                    "protocols": ["5.0"],
                    "filename": names[platform],
                    "download_url": f"{self.files.url}/{names[platform]}",
                    "shasums_url": f"{self.files.url}/{name}_{version}_SHA256SUMS",
                    "shasums_signature_url": f"//{self.files.host}/{name}_{version}_SHA256SUMS.sig",
                    "shasum": compute_sha256(packages[platform].archive),
                    "signing_keys": {"gpg_public_keys": [self.signer.key]},
                }
                path = f"{base}/{version}/download/{platform.replace('_', '/')}"
                self.api.routes[path] = create_json_response(download | parts | overrides)

    def publish_module(self, name: str, *versions: str, files: Mapping[str, bytes] | None = None) -> str:
        """Returns the module's source address. Its output `at` is its version."""
        base = f"/v1/modules/acme/{name}/any"
        version_entries = [{"version": version} for version in versions]
        self.api.routes[f"{base}/versions"] = create_json_response({"modules": [{"versions": version_entries}]})
        for version in versions:
            content = {"main.tf": f'output "at" {{ value = "{version}" }}\n'.encode(), **(files or {})}
            self.files.routes[f"/{name}-{version}.tar.gz"] = Response(
                create_tar({f"top/{n}": c for n, c in content.items()})
            )
            location = f"{self.files.url}/{name}-{version}.tar.gz//top"
            self.api.routes[f"{base}/{version}/download"] = Response(status=204, headers={"X-Terraform-Get": location})
        return f"{self.host}/acme/{name}/any"
