from random import Random

import pytest

from acceptance.faults.common import configure_sandbox
from acceptance.support.project import Sandbox


@pytest.fixture
def sandbox(sandbox: Sandbox) -> Sandbox:
    configure_sandbox(sandbox)
    return sandbox


@pytest.fixture
def rng(request: pytest.FixtureRequest) -> Random:
    """Seeded with the name of the test."""
    return Random(request.node.name)
