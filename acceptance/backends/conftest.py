import functools
from collections.abc import Callable, Iterator

import pytest

from acceptance.backends.fixture import BackendFixture
from acceptance.backends.stores import AZURE_HOST, STORES, Store
from acceptance.support.project import Sandbox
from acceptance.support.services import Services


@pytest.fixture(scope="package")
def get_store() -> Iterator[Callable[[str], Store]]:
    """Returns the store for a key of STORES, which starts on first use and stops after the last backend test."""
    with Services(AZURE_HOST) as services:

        @functools.cache
        def get_store(name: str) -> Store:
            store = STORES[name](services)
            store.start()
            return store

        yield get_store


@pytest.fixture(scope="package", params=[pytest.param(name, marks=pytest.mark.xdist_group(name)) for name in STORES])
def store(request: pytest.FixtureRequest, get_store: Callable[[str], Store]) -> Store:
    return get_store(request.param)


@pytest.fixture
def backend(sandbox: Sandbox, store: Store) -> BackendFixture:
    return BackendFixture(sandbox, store)


@pytest.fixture
def is_quick(pytestconfig: pytest.Config) -> bool:
    return bool(pytestconfig.option.quick)
