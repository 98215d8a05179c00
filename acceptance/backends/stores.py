"""Starts each store on loopback, and supplies the arguments of its backend block."""

import base64
import hmac
import json
import os
import sys
from email.utils import formatdate
from pathlib import Path
from typing import ClassVar

from acceptance.backends import emulators
from acceptance.backends.relay import Relay
from acceptance.support.network import HttpClient, QuietHttpServer, allocate_port, serve_in_background
from acceptance.support.services import Services

Arguments = dict[str, object]
AZURE_ACCOUNT = "suite"
AZURE_HOST = f"{AZURE_ACCOUNT}.blob.core.windows.net"


class Store:
    kind: ClassVar[str]
    has_workspaces = True
    is_proxied = False

    def __init__(self, services: Services) -> None:
        self.services, self.port = services, allocate_port()
        self.relay = Relay(self.port, self.is_proxied)
        services.enter_context(serve_in_background(self.relay))
        self.address = f"127.0.0.1:{self.relay.port}"
        self.environment: dict[str, str] = {}

    def start(self) -> None:
        raise NotImplementedError

    def start_emulator(self, handler: type[emulators.Handler]) -> None:
        self.services.enter_context(serve_in_background(QuietHttpServer(("127.0.0.1", self.port), handler)))

    def get_arguments(self, state_name: str) -> Arguments:
        """Returns the backend arguments for `state_name`. States with different names are independent."""
        raise NotImplementedError

    def get_unreadable_overrides(self) -> Arguments:
        """Returns the argument overrides with which the store rejects a read of the state."""
        raise NotImplementedError


class Http(Store):
    kind = "http"
    has_workspaces = False

    def start(self) -> None:
        self.start_emulator(emulators.HttpStates)

    def get_arguments(self, state_name: str) -> Arguments:
        addresses = dict.fromkeys(["address", "lock_address", "unlock_address"], f"http://{self.address}/{state_name}")
        return {**addresses, "username": "user", "password": "password"}

    def get_unreadable_overrides(self) -> Arguments:
        return {"password": "wrong"}


class S3(Store):
    kind = "s3"
    locking: ClassVar[Arguments] = {"use_lockfile": True}

    def start(self) -> None:
        moto = Path(__file__).with_name("serial_moto.py")
        self.services.start_process(
            sys.executable, moto, self.port, is_ready=lambda: HttpClient(self.port).try_request("PUT", "/state")
        )

    def get_arguments(self, state_name: str) -> Arguments:
        endpoints = dict.fromkeys(["s3", "dynamodb", "sts", "iam"], f"http://{self.address}")
        flags = dict.fromkeys(["use_path_style", "encrypt", "skip_credentials_validation"], True)
        location = {"bucket": "state", "key": f"{state_name}/a b+ü.tfstate", "skip_requesting_account_id": True}
        return {**location, "endpoints": endpoints, **flags, **self.locking}

    def get_unreadable_overrides(self) -> Arguments:
        return {"bucket": "missing"}


class S3WithDynamoDb(S3):
    locking: ClassVar[Arguments] = {"dynamodb_table": "locks"}

    def start(self) -> None:
        super().start()
        headers = {
            "Authorization": "AWS4-HMAC-SHA256 Credential=test/20200101/us-east-1/dynamodb/aws4_request",
            "Content-Type": "application/x-amz-json-1.0",
            "X-Amz-Target": "DynamoDB_20120810.CreateTable",
        }
        table = {
            "TableName": "locks",
            "KeySchema": [{"AttributeName": "LockID", "KeyType": "HASH"}],
            "AttributeDefinitions": [{"AttributeName": "LockID", "AttributeType": "S"}],
            "BillingMode": "PAY_PER_REQUEST",
        }
        assert HttpClient(self.port).try_request("POST", "/", headers, json.dumps(table)), "CreateTable failed"

    def get_unreadable_overrides(self) -> Arguments:
        return {"dynamodb_table": "missing"}


class Postgres(Store):
    kind = "pg"

    def start(self) -> None:
        self.environment = self.services.start_postgres(self.port)

    def get_arguments(self, state_name: str) -> Arguments:
        return {"conn_str": f"postgres://{self.address}/postgres?sslmode=verify-full", "schema_name": state_name}

    def get_unreadable_overrides(self) -> Arguments:
        return {"conn_str": f"postgres://postgres:wrong@{self.address}/postgres"}


class Kubernetes(Store):
    kind = "kubernetes"

    def start(self) -> None:
        client = self.services.start_kubernetes(self.port)
        (self.services.root / "kubeconfig").write_text(
            "current-context: c\ncontexts:\n- name: c\n  context: {cluster: c, user: u}\n"
            f"users:\n- name: u\n  user:\n    token: {client.token}\n"
            f"clusters:\n- name: c\n  cluster:\n    server: https://{self.address}\n"
            f"    certificate-authority: {self.services.authority.name}\n"
        )

    def get_arguments(self, state_name: str) -> Arguments:
        path = self.services.root / "kubeconfig"
        return {"secret_suffix": state_name, "config_path": str(path), "labels": {"team": "a"}}

    def get_unreadable_overrides(self) -> Arguments:
        return {"token": "wrong"}


class Consul(Store):
    kind = "consul"

    def start(self) -> None:
        ports = {
            "http": self.port,
            "server": allocate_port(),
            "serf_lan": allocate_port(),
            "dns": -1,
            "grpc": -1,
            "serf_wan": -1,
        }
        (self.services.root / "agent.json").write_text(json.dumps({"ports": ports, "disable_update_check": True}))
        command = ["consul", "agent", "-dev", "-bind=127.0.0.1", "-log-level=warn", "-config-file=agent.json"]
        self.services.start_process(
            *command, is_ready=lambda: HttpClient(self.port).try_request("PUT", "/v1/session/create")
        )

    def get_arguments(self, state_name: str) -> Arguments:
        return {"address": self.address, "path": f"states/{state_name}", "gzip": state_name == "shared"}

    def get_unreadable_overrides(self) -> Arguments:
        return {"datacenter": "missing"}


class Gcs(Store):
    kind = "gcs"

    def start(self) -> None:
        self.start_emulator(emulators.CloudStorage)
        self.environment = {"GOOGLE_OAUTH_ACCESS_TOKEN": emulators.TOKEN}

    def get_arguments(self, state_name: str) -> Arguments:
        return {
            "bucket": "state",
            "prefix": state_name,
            "storage_custom_endpoint": f"http://{self.address}/storage/v1/",
        }

    def get_unreadable_overrides(self) -> Arguments:
        return {"bucket": "missing"}


class Azure(Store):
    """No argument names the blob service's address, so the relay is the proxy through which Azurite is reached."""

    kind = "azurerm"
    is_proxied = True
    KEY = b"k" * 64

    def start(self) -> None:
        key = base64.b64encode(self.KEY).decode()
        program = Path(os.environ["PEERS"], "azurite/node_modules/.bin/azurite-blob")
        headers = {"x-ms-date": formatdate(usegmt=True), "x-ms-version": "2023-11-03"}
        path = f"/{AZURE_ACCOUNT}/state"
        lines = ["PUT", *[""] * 11, *map(":".join, headers.items()), f"/{AZURE_ACCOUNT}{path}", "restype:container"]
        signature = base64.b64encode(hmac.digest(self.KEY, "\n".join(lines).encode(), "sha256")).decode()
        headers["Authorization"] = f"SharedKey {AZURE_ACCOUNT}:{signature}"
        client = HttpClient(self.port, authority=self.services.authority)
        self.services.start_process(
            *[program, "--blobPort", self.port, "--cert", self.services.certificate, "--key", self.services.key],
            *["--skipApiVersionCheck", "--silent", "--inMemoryPersistence"],
            is_ready=lambda: client.try_request("PUT", f"{path}?restype=container", headers),
            environment={"AZURITE_ACCOUNTS": f"{AZURE_ACCOUNT}:{key}"},
        )
        proxy = f"http://{self.address}"
        self.environment = {"ARM_ACCESS_KEY": key, "HTTPS_PROXY": proxy, "SSL_CERT_FILE": str(client.authority)}

    def get_arguments(self, state_name: str) -> Arguments:
        location = {
            "storage_account_name": AZURE_ACCOUNT,
            "container_name": "state",
            "key": f"{state_name}/main.tfstate",
        }
        return {**location, "snapshot": state_name == "workspaces"}

    def get_unreadable_overrides(self) -> Arguments:
        return {"container_name": "missing"}


STORES: dict[str, type[Store]] = {
    "http": Http,
    "s3": S3,
    "s3-dynamodb": S3WithDynamoDb,
    "pg": Postgres,
    "kubernetes": Kubernetes,
    "consul": Consul,
    "gcs": Gcs,
    "azurerm": Azure,
}
