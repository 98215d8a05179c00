"""Configuration files that are invalid, excessive or unusually encoded."""

import resource

import pytest

from acceptance.faults.common import APPLY, INIT, PLAN, SHORT_TIMEOUT, create_expression_files
from acceptance.support.command import CommandResult
from acceptance.support.project import Files, Project

MEMORY_LIMIT = 2 << 30
MAX_ERROR_LENGTH = 64 << 10
NESTING_DEPTH = 100_000
INVALID_CONFIGURATIONS: dict[str, Files] = {
    "deep-parens": create_expression_files("(" * NESTING_DEPTH + "1" + ")" * NESTING_DEPTH),
    "deep-lists": create_expression_files("[" * NESTING_DEPTH + "]" * NESTING_DEPTH),
    "deep-blocks": {"main.tf": "a {\n" * NESTING_DEPTH + "}\n" * NESTING_DEPTH},
    "deep-json": {"main.tf.json": '{"output": {"x": {"value": ' + "[" * NESTING_DEPTH + "]" * NESTING_DEPTH + "}}}"},
    "count": {"main.tf": 'resource "terraform_data" "x" {\n count = 1e9\n}\n'},
    "range": create_expression_files("length(range(1e9))"),
    "nested-range": create_expression_files(
        "[for a in range(1000) : [for b in range(1000) : [for c in range(1000) : a + b + c]]]"
    ),
    "setproduct": create_expression_files("setproduct(range(1000), range(1000), range(1000))"),
    "templatefile": {**create_expression_files('templatefile("self", {})'), "self": '${templatefile("self", {})}'},
    "module": {"main.tf": 'module "self" {\n source = "./"\n}\n'},
    "utf8": {"main.tf": b'output "x" {\n value = "\xff\xfe"\n}\n'},
}
VALID_FILES = {
    "main.tf": 'variable "v" {\n  type = string\n}\n',
    "terraform.tfvars": '# a comment\nv = "é"\n',
    "main.tf.json": '{\n  "output": {"o": {"value": "${var.v}"}}\n}\n',
}


def run_with_limits(project: Project, *args: str) -> CommandResult:
    command = project.start(*args, timeout=SHORT_TIMEOUT)
    resource.prlimit(command.pid, resource.RLIMIT_DATA, (MEMORY_LIMIT, MEMORY_LIMIT))
    return command.wait()


@pytest.mark.parametrize("case", INVALID_CONFIGURATIONS)
def test_invalid_input_fails_cleanly(project: Project, case: str) -> None:
    """Within 10 s and 2 GiB, the binary prints an error that names the file and is at most 64 KiB long."""
    project.write_files(INVALID_CONFIGURATIONS[case])
    result = run_with_limits(project, *INIT)
    if result.exit_code == 0:
        result = run_with_limits(project, *PLAN)
    result.assert_clean_failure()
    result.assert_contains("main.tf")
    output_length = len(result.output)
    assert output_length <= MAX_ERROR_LENGTH


@pytest.mark.parametrize("variant", ["crlf", "bom", "no-final-newline"])
@pytest.mark.parametrize("name", VALID_FILES)
def test_encoding_variant_is_accepted(project: Project, name: str, variant: str) -> None:
    text = VALID_FILES[name]
    variants = {"crlf": text.replace("\n", "\r\n"), "bom": "\ufeff" + text, "no-final-newline": text.rstrip()}
    project.write_files(VALID_FILES | {name: variants[variant]})
    project.run(*INIT)
    project.run(*APPLY)
    assert project.run("output", "-raw", "o").stdout == "é"
