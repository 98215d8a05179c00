"""No error shows a sensitive value, on stdout or stderr, with or without -json."""

import pytest

from acceptance.faults.common import APPLY, INIT, SECRET, create_expression_files, format_secret_variable
from acceptance.support.project import Files, Project


def create_resource_files(resource_type: str, body: str) -> Files:
    return {"main.tf": format_secret_variable() + f'resource "{resource_type}" "x" {{\n {body}\n}}\n'}


FAILING_CONFIGURATIONS: dict[str, Files] = {
    "tonumber": create_expression_files("tonumber(var.s)"),
    "file": create_expression_files("file(var.s)"),
    "cidrhost": create_expression_files("cidrhost(var.s, 1)"),
    "lookup": create_expression_files("lookup({ a = 1 }, var.s)"),
    "index": create_expression_files("{ a = 1 }[var.s]"),
    "duplicate-key": create_expression_files("{ for v in [var.s, var.s] : v => 1 }"),
    "for-element": create_expression_files('[for v in split(",", var.s) : v + 1]'),
    "for-each": create_resource_files("terraform_data", "for_each = toset([var.s])"),
    "validation": {
        "main.tf": format_secret_variable('validation {\n condition = var.s == ""\n error_message = "Not ${var.s}."\n}')
    },
    "tfvars-type": {"main.tf": format_secret_variable("type = number"), "terraform.tfvars": f's = "{SECRET}"\n'},
    "tfvars-syntax": {"main.tf": format_secret_variable(), "terraform.tfvars": f's = "{SECRET}\n'},
    "provider": create_resource_files("local_file", 'filename = "x"\n source = var.s'),
    "provisioner": create_resource_files(
        "terraform_data", 'provisioner "local-exec" {\n command = "echo ${var.s}; false"\n}'
    ),
}


@pytest.mark.parametrize("case", FAILING_CONFIGURATIONS)
def test_error_does_not_print_the_secret(project: Project, case: str) -> None:
    project.write_files(FAILING_CONFIGURATIONS[case])
    project.sandbox.environment["TF_VAR_s"] = SECRET
    project.run(*INIT, exit_code=None)
    text_result = project.run(*APPLY, exit_code=1)
    text_result.assert_clean_failure()
    assert SECRET not in text_result.output
    assert SECRET not in project.run(*APPLY, "-json", exit_code=1).output
