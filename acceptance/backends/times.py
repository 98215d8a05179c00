"""Times common commands on each backend, beside Terraform and OpenTofu, against the stores of the backend tests.

Each time is the median of three runs. The ratio is the time of the faster of Terraform and OpenTofu over the
binary's; a tool that fails is excluded.
"""

import argparse
import signal
import statistics
import sys
from pathlib import Path

from acceptance.backends.fixture import BackendFixture
from acceptance.backends.stores import AZURE_HOST, STORES, Store
from acceptance.support.command import CommandError, find_executable
from acceptance.support.project import APPLY, Sandbox
from acceptance.support.services import Services

CONFIGURATION = """
resource "terraform_data" "item" {{ count = {instance_count} }}
resource "terraform_data" "now" {{ input = timestamp() }}
"""
COMMANDS = [("init",), APPLY, ("plan",), ("state", "list")]


def measure_medians(store: Store, binary: str, instance_count: int) -> list[float]:
    """Returns the median duration of each of COMMANDS, or infinity for all if one fails."""
    configuration = CONFIGURATION.format(instance_count=instance_count)
    with Sandbox(binary) as sandbox:
        try:
            project = BackendFixture(sandbox, store).init_project(f"times-{Path(binary).name}", configuration)
            project.run(*APPLY)
            return [statistics.median(project.run(*args).duration for _ in range(3)) for args in COMMANDS]
        except CommandError:
            return [float("inf")] * len(COMMANDS)


def main() -> int:
    parser = argparse.ArgumentParser(prog="times", description=__doc__)
    parser.add_argument("binary", metavar="BINARY")
    parser.add_argument("--instances", type=int, default=1, help="the number of resource instances in the state")
    options = parser.parse_args()
    try:
        binaries = [find_executable(options.binary), "terraform", "tofu"]
    except FileNotFoundError as error:
        parser.error(str(error))
    # Raise KeyboardInterrupt on SIGTERM, so that the servers are still stopped.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    ratios = []
    with Services(AZURE_HOST) as services:
        for name, store_class in STORES.items():
            store = store_class(services)
            store.start()
            columns = [measure_medians(store, binary, options.instances) for binary in binaries]
            for args, row in zip(COMMANDS, zip(*columns)):
                ratios.append(min(row[1:]) / row[0])
                cells = "".join(f"{duration:9.3f} s" for duration in row)
                print(f"{name:12}{' '.join(args):20}{cells}{ratios[-1]:8.1f}x", flush=True)
    return int(not all(ratio >= 1 for ratio in ratios))


if __name__ == "__main__":
    sys.exit(main())
