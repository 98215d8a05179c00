"""Evaluates expression cases with a Terraform-compatible binary, many in each plan."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from acceptance.conformance.expression_cases import (
    CORPUS,
    Batch,
    Case,
    Outcome,
    Outcomes,
    format_json,
    get_expected_outcomes,
    is_expected,
    parse_json,
)
from acceptance.support.project import Sandbox

UNKNOWN_SOURCES = ("local.unknown", "timestamp(", "uuid(", "bcrypt(")
BATCH_SIZE = 200

# Shared declarations, each written only if a case in the batch mentions its key.
PRELUDES = {
    "local.unknown": """
resource "terraform_data" "unknown" {
  input = {
    string = "", number = 0, bool = true, any = null, tuple = ["", 0], object = { a = "", b = 0 }
    list = tolist([""]), set = toset([""]), map = tomap({ a = "" }), objects = tolist([{ id = "" }])
  }
}
locals {
  unknown = terraform_data.unknown.output
}
""",
    "provider::": """
terraform {
  required_providers {
    terraform = { source = "terraform.io/builtin/terraform" }
  }
}
""",
}


class EvaluationError(Exception):
    """The binary failed without an error that is located in a case's file."""


def contains_any(case: Case, *substrings: str) -> bool:
    return any(substring in f"{case['expr']} {case.get('variables')}" for substring in substrings)


def format_configuration(name: str, case: Case) -> str:
    """Returns one case's file. Results are wrapped in a tuple so that a null keeps its type."""
    expr, text = case["expr"], ""
    for variable, arguments in case.get("variables", {}).items():
        expr = re.sub(rf"\bvar\.{variable}\b", f"var.{name}_{variable}", expr)
        body = "".join(f"  {key} = {source}\n" for key, source in arguments.items())
        text += f'variable "{name}_{variable}" {{\n{body}}}\n'
    flag = ""
    if contains_any(case, "sensitive"):  # An output is sensitive as a whole; a resource shows where.
        flag = "  sensitive = true\n"
        text += f'resource "terraform_data" "{name}" {{\n  input = [local.{name}]\n}}\n'
    if contains_any(case, *UNKNOWN_SOURCES):  # Plans omit an unknown's type, but not a null's.
        text += f'output "{name}_type" {{\n  value = [true ? null : local.{name}]\n{flag}}}\n'
    text += f'output "{name}" {{\n  value = [local.{name}]\n{flag}}}\n'
    return text + f"locals {{\n  {name} = {expr}\n}}\n"


def iterate_marked_paths(mask: Any, prefix: tuple[Any, ...] = ()) -> Iterator[list[Any]]:
    """Yields the paths at which an after_unknown or after_sensitive mask is true."""
    if mask is True:
        yield list(prefix)
    elif isinstance(mask, list | dict):
        for key in sorted(mask) if isinstance(mask, dict) else range(len(mask)):
            yield from iterate_marked_paths(mask[key], (*prefix, key))


def extract_outcome(plan: dict[str, Any], name: str) -> Outcome:
    outputs, change = plan["planned_values"]["outputs"], plan["output_changes"][name]
    wrapped_type = outputs[name].get("type") or outputs.get(f"{name}_type", {}).get("type")
    result = {"value": change["after"][0], "type": wrapped_type and wrapped_type[1][0]}
    masks = {"unknown": change.get("after_unknown")}
    for resource in plan.get("resource_changes", []):
        if resource["name"] == name:
            masks["sensitive"] = resource["change"]["after_sensitive"].get("input")
    for key, mask in masks.items():
        if marked_paths := [path[1:] for path in iterate_marked_paths(mask)]:
            result[key] = marked_paths
    return result


def plan_batch(binary: str, batch: Batch) -> Outcomes:
    """Plans a batch once. Returns the cases that raised errors or, if none did, every case."""
    with Sandbox(binary) as sandbox:
        sandbox.timeout = 5 + len(batch) / 20
        project = sandbox.create_project(
            {f"{name}.tf": format_configuration(name, case) for name, case in batch.items()}
        )
        preludes = [text for key, text in PRELUDES.items() if any(contains_any(case, key) for case in batch.values())]
        project.write_file("main.tf", "".join(preludes))
        if any(contains_any(case, "fixtures") for case in batch.values()):
            project.copy_directory(CORPUS / "fixtures", "fixtures")

        result = project.run("plan", "-json", "-out=plan", exit_code=None)
        try:
            if result.exit_code == 0:
                result = project.run("show", "-json", "plan", exit_code=None)
                if result.exit_code == 0:
                    plan = parse_json(result.stdout)
                    return {name: [extract_outcome(plan, name)] for name in batch}
            elif result.exit_code == 1 and (errors := extract_errors(result.stdout, batch)):
                return errors
        except (ValueError, LookupError, TypeError, AttributeError) as error:
            raise EvaluationError(f"cannot parse the output ({error!r}): {result}") from error
        raise EvaluationError(str(result))


def extract_errors(plan_output: str, batch: Batch) -> Outcomes:
    """Returns the errors in the output of `plan -json` that are located in the file of a case in `batch`."""
    errors: Outcomes = {}
    for line in plan_output.encode().splitlines():  # str.splitlines also splits at U+2028
        diagnostic = parse_json(line).get("diagnostic", {})
        if diagnostic.get("severity") == "error":
            name = Path(diagnostic.get("range", {}).get("filename", "")).stem
            if name in batch:
                errors.setdefault(name, []).append({"error": diagnostic["summary"]})
    return errors


def evaluate_in_batches(binary: str, batch: Batch, size: int = BATCH_SIZE) -> Outcomes:
    """Evaluates every case, bisecting any batch that raises EvaluationError."""
    outcomes: Outcomes = {}
    names = list(batch)
    for start in range(0, len(names), size):
        while remaining := {n: batch[n] for n in names[start : start + size] if n not in outcomes}:
            try:
                outcomes |= plan_batch(binary, remaining)
            except EvaluationError as error:
                if len(remaining) == 1:
                    outcomes |= {name: [{"broken": str(error)}] for name in remaining}
                else:
                    outcomes |= evaluate_in_batches(binary, remaining, (len(remaining) + 1) // 2)
    return outcomes


def evaluate_cases(binary: str, cases: Batch) -> Outcomes:
    smoke_test = evaluate_in_batches(binary, {"smoke": {"expr": "1"}})["smoke"]
    if "value" not in smoke_test[0]:  # No case can pass, and bisecting them all would only be slow.
        return dict.fromkeys(cases, [{"broken": f"cannot evaluate `1`: {format_json(smoke_test)}"}])
    # One error fails the whole plan, so cases that should raise one are batched apart from the others.
    raising = {n: c for n, c in cases.items() if any("error" in e for e in get_expected_outcomes(c))}
    outcomes = evaluate_in_batches(binary, raising)
    outcomes |= evaluate_in_batches(binary, {n: c for n, c in cases.items() if n not in raising})
    # An error may have been attributed to the wrong file, so each failure gets a run of its own.
    failing = {n: c for n, c in cases.items() if not is_expected(c, outcomes[n])}
    return outcomes | evaluate_in_batches(binary, failing, size=1)
