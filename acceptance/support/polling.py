"""Waits for a condition that no event signals."""

import time
from collections.abc import Callable


def wait_until(condition: Callable[[], object], description: str, timeout: float = 180, interval: float = 0.1) -> None:
    """Calls `condition` every `interval` seconds until it is true. Raises TimeoutError after `timeout` seconds."""
    deadline = time.monotonic() + timeout
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError(f"timed out after {timeout} s waiting for {description}")
        time.sleep(interval)
