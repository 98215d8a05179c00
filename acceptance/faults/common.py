"""Commands, configurations and file helpers that the fault tests share."""

import json
from pathlib import Path

from acceptance.support.project import Project, Sandbox

SECRET = "hunter2secret"
STATE_FILE = "terraform.tfstate"
BACKUP_FILE = "terraform.tfstate.backup"
SHORT_TIMEOUT = 10

INIT = ("init", "-no-color")
PLAN = ("plan", "-no-color")
APPLY = ("apply", "-no-color", "-auto-approve")


def configure_sandbox(sandbox: Sandbox) -> None:
    """A sandbox holds one project, whose data directory is outside its working directory."""
    sandbox.timeout = 60
    sandbox.environment |= {"TF_INPUT": "0", "TF_DATA_DIR": str(sandbox.root / "data"), "TMPDIR": str(sandbox.root)}


def format_data_resource(name: str, expression: str) -> str:
    return f'resource "terraform_data" "{name}" {{\n triggers_replace = {expression}\n}}\n'


def format_secret_variable(body: str = "") -> str:
    return f'variable "s" {{\n sensitive = true\n {body}\n}}\n'


def create_expression_files(expression: str) -> dict[str, str]:
    """Returns a configuration that evaluates `expression`, which may use the sensitive `var.s`."""
    return {"main.tf": format_secret_variable('default = ""') + format_data_resource("x", expression)}


def apply_twice(project: Project) -> None:
    """Leaves resources in both the state file and its backup."""
    project.run(*INIT)
    for name in "ab":
        project.write_file(f"{name}.tf", format_data_resource(name, "1"))
        project.run(*APPLY)


def read_if_exists(path: Path) -> bytes:
    return path.read_bytes() if path.exists() else b""


def get_file_mode(path: Path) -> str:
    return f"{path.stat().st_mode & 0o777:04o}" if path.exists() else "missing"


def parse_addresses(state: str | bytes) -> set[str]:
    """Returns the addresses of the resources in `state`, or none if it does not parse."""
    try:
        resources = json.loads(state)["resources"]
        return {f"{resource['type']}.{resource['name']}" for resource in resources if resource["instances"]}
    except (ValueError, KeyError, TypeError):
        return set()
