"""The configurations in the repository's `examples` directory."""

from pathlib import Path

import pytest

from acceptance.support.project import APPLY, DESTROY, DETAILED_PLAN, Project

EXAMPLES = sorted(path for path in (Path(__file__).parents[1] / "examples").iterdir() if path.is_dir())


@pytest.mark.parametrize("example", EXAMPLES, ids=lambda path: path.name)
def test_example_is_formatted_and_converges(project: Project, example: Path) -> None:
    project.copy_directory(example, "example")
    for args in ("fmt", "-check"), ("init",), APPLY, DETAILED_PLAN, DESTROY:
        project.run("-chdir=example", *args)
