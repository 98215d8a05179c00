"""The binary as Terragrunt's engine."""

import json
from pathlib import Path

from acceptance.support.project import DETAILED_PLAN, Project


def test_run_all(project: Project) -> None:
    project.copy_directory(Path(__file__).parent / "projects/units")
    project.sandbox.environment |= {"TG_TF_PATH": project.binary, "TG_NON_INTERACTIVE": "true", "TG_NO_COLOR": "true"}
    project.run("run", "--all", "apply", binary="terragrunt")
    assert json.loads(project.read_text("app.json")) == {"zones": ["main-a", "main-b"]}
    project.run("run", "--all", "--", *DETAILED_PLAN, binary="terragrunt")
    project.run("run", "--all", "destroy", binary="terragrunt")
    assert not (project.path / "app.json").exists()
    for unit in "network", "app":
        assert json.loads(project.read_text(f"{unit}.tfstate"))["resources"] == []
