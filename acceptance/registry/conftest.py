import contextlib
import tempfile
from collections.abc import Iterator
from pathlib import Path

import pytest

from acceptance.registry.fixture import Keys, RegistryFixture
from acceptance.registry.publishing import Signer
from acceptance.registry.servers import PROXIED_HOST
from acceptance.support.network import create_certificate
from acceptance.support.project import Sandbox


@pytest.fixture(scope="session")
def keys() -> Iterator[Keys]:
    with contextlib.ExitStack() as stack:
        directory = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        authority = create_certificate(directory, "authority", PROXIED_HOST)
        yield Keys(
            authority=authority,
            certificate=create_certificate(directory, "site", PROXIED_HOST, authority),
            self_signed=create_certificate(directory, "self-signed", PROXIED_HOST),
            publisher=stack.enter_context(
                contextlib.closing(Signer(directory / "publisher", "rsa2048", use_subkey=True))
            ),
            other_publisher=stack.enter_context(contextlib.closing(Signer(directory / "other", "ed25519"))),
        )


@pytest.fixture
def fixture(sandbox: Sandbox, keys: Keys) -> RegistryFixture:
    return RegistryFixture(sandbox, keys)
