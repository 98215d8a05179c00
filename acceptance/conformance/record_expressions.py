"""Records the outcomes of expression cases from Terraform and OpenTofu. See expressions/README.md."""

import argparse
import os
import sys
from pathlib import Path

from acceptance.conformance.expression_cases import OUTCOME_KEYS, REFERENCE_TOOLS, Batch, format_json, load_cases
from acceptance.conformance.expression_runner import evaluate_in_batches
from acceptance.support.command import find_executable


def record_outcomes(files: dict[Path, Batch]) -> bool:
    """Rewrites `files`. Returns false if a tool crashed or timed out on a case, which then has no outcome from it."""
    is_complete = True
    for path, batch in files.items():
        outcomes = {
            tool: evaluate_in_batches(
                find_executable(tool), {n: c for n, c in batch.items() if c.get("only", tool) == tool}
            )
            for tool in REFERENCE_TOOLS
        }
        lines = []
        for line_number, (name, case) in enumerate(batch.items(), 1):
            recorded = {
                tool: tool_outcomes[name][0] for tool, tool_outcomes in outcomes.items() if name in tool_outcomes
            }
            for tool in [tool for tool, outcome in recorded.items() if "broken" in outcome]:
                print(f"{os.path.relpath(path)}:{line_number}: {tool}: {recorded.pop(tool)['broken']}")
                is_complete = False
            if len({format_json(outcome, sort=True) for outcome in recorded.values()}) == 1:
                recorded = {"expect": recorded.popitem()[1]}
            lines.append(format_json({k: v for k, v in case.items() if k not in OUTCOME_KEYS} | recorded) + "\n")
        path.write_text("".join(lines))
        print(f"recorded {len(lines)} cases in {os.path.relpath(path)}")
    return is_complete


def main() -> int:
    parser = argparse.ArgumentParser(prog="record-expressions", description=__doc__)
    parser.add_argument(
        "paths", nargs="*", type=Path, metavar="PATH", help="a .jsonl file or a directory (default: all)"
    )
    try:
        files = load_cases(parser.parse_args().paths)
    except FileNotFoundError as error:
        parser.error(str(error))
    return 0 if record_outcomes(files) else 1


if __name__ == "__main__":
    sys.exit(main())
