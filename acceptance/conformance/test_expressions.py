"""One test for each recorded expression. Its id is `FILE:LINE`."""

from typing import cast

import pytest

from acceptance.conformance.expression_cases import (
    Case,
    Outcomes,
    format_json,
    get_expected_outcomes,
    is_expected,
    load_cases,
)
from acceptance.conformance.expression_runner import evaluate_cases

pytestmark = pytest.mark.xdist_group("expressions")


def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    parameters = [
        pytest.param(name, case, id=f"{path.name}:{line_number}")
        for path, batch in load_cases(metafunc.config.option.expressions).items()
        for line_number, (name, case) in enumerate(batch.items(), 1)
    ]
    metafunc.parametrize(("name", "case"), parameters)


@pytest.fixture(scope="session")
def outcomes(request: pytest.FixtureRequest, binary: str) -> Outcomes:
    """Evaluates all selected cases together, because a process for each case would be too slow."""
    cases = {
        str(item.callspec.params["name"]): cast(Case, item.callspec.params["case"])
        for item in request.session.items
        if isinstance(item, pytest.Function) and item.function is test_expression
    }
    return evaluate_cases(binary, cases)


def test_expression(name: str, case: Case, outcomes: Outcomes) -> None:
    if not is_expected(case, outcomes[name]):
        lines = [
            f"expr:      {case['expr']}",
            f"variables: {format_json(case.get('variables', {}))}",
            f"expected:  {' or '.join(map(format_json, get_expected_outcomes(case)))}",
            f"actual:    {' and '.join(map(format_json, outcomes[name]))}",
        ]
        pytest.fail("\n".join(lines), pytrace=False)
