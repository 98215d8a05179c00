"""The file format of the expression cases, which expressions/README.md describes."""

import json
from collections.abc import Sequence
from decimal import Decimal
from pathlib import Path
from typing import Any

Case = dict[str, Any]  # One line of a .jsonl file.
Outcome = dict[str, Any]  # {"value", "type", "unknown"?, "sensitive"?}, {"error"} or {"broken"}.
Batch = dict[str, Case]  # Keyed by the case's name in the generated configuration.
Outcomes = dict[str, list[Outcome]]  # A case that raises several errors has an outcome for each.

CORPUS = Path(__file__).resolve().parent / "expressions"
REFERENCE_TOOLS = ("terraform", "tofu")
OUTCOME_KEYS = ("expect", *REFERENCE_TOOLS)


def parse_json(text: str | bytes) -> Any:
    return json.loads(text, parse_float=Decimal, parse_int=Decimal)


def format_json(value: Any, sort: bool = False) -> str:
    """Returns JSON in which numbers keep every digit and equal numbers have the same text."""
    match value:
        case Decimal():
            digits = f"{value:f}" if value else "0"
            return digits.rstrip("0").rstrip(".") if "." in digits else digits
        case list():
            return "[" + ", ".join(format_json(item, sort) for item in value) + "]"
        case dict():
            keys = sorted(value) if sort else value
            return "{" + ", ".join(f"{format_json(k)}: {format_json(value[k], sort)}" for k in keys) + "}"
    return json.dumps(value)


def get_expected_outcomes(case: Case) -> list[Outcome]:
    return [case[key] for key in OUTCOME_KEYS if key in case]


def is_expected(case: Case, actual: list[Outcome]) -> bool:
    return any(
        format_json(a, sort=True) == format_json(e, sort=True) for a in actual for e in get_expected_outcomes(case)
    )


def load_cases(targets: Sequence[Path]) -> dict[Path, Batch]:
    """Loads each file in `targets` and the .jsonl files of each directory, by default CORPUS."""
    paths: list[Path] = []
    for target in targets or [CORPUS]:
        matches = sorted(target.glob("*.jsonl")) if target.is_dir() else [target]
        if not matches or not matches[0].is_file():
            raise FileNotFoundError(f"no case files at {target}")
        paths += matches
    return {
        path: {
            f"c{file_index}_{line_number}": parse_json(line)
            for line_number, line in enumerate(path.read_bytes().splitlines(), 1)
        }
        for file_index, path in enumerate(paths)
    }
