"""State writes that fail, because of a backend outage or a full disk."""

import os
import re
from dataclasses import dataclass
from random import Random

import pytest

from acceptance.faults.common import APPLY, PLAN, SECRET, get_file_mode, parse_addresses, read_if_exists
from acceptance.faults.workload import SEED_ADDRESS, Workload
from acceptance.support.command import CommandResult
from acceptance.support.project import Sandbox

ERRORED_STATE_FILE = "errored.tfstate"
MOUNT_FAILED = 99
# Runs "$@" in a copy of the working directory on a tmpfs with $1 bytes free, then copies it back.
FULL_DISK_SCRIPT = f"""
free_bytes=$1; shift; original=$PWD
mkdir ../disk && mount -t tmpfs -o size=1m tmpfs ../disk && cp -a . ../disk && cd ../disk || exit {MOUNT_FAILED}
head -c "$free_bytes" /dev/zero > reserved; head -c 1048576 /dev/zero > filler 2> /dev/null; rm reserved
"$@"; code=$?
rm filler; find "$original" -mindepth 1 -delete; cp -a . "$original"; exit $code
"""


def apply_with_outage(workload: Workload, rng: Random, outage_seconds: float) -> CommandResult:
    assert workload.server
    apply = workload.start_partial_apply(rng)
    workload.server.outage_seconds = outage_seconds
    workload.release_barrier()
    result = apply.wait()
    workload.server.outage_seconds = 0
    return result


def test_temporary_outage_is_retried(sandbox: Sandbox, rng: Random) -> None:
    """With default settings, an apply succeeds despite 5 s of HTTP 500 on state writes."""
    workload = Workload(sandbox, "http")
    apply_with_outage(workload, rng, outage_seconds=5).assert_exit_code(0)
    assert not workload.list_unrecorded()


@dataclass
class PermanentOutage:
    apply: CommandResult
    existing: set[str]
    lost: set[str]  # in neither the backend nor ERRORED_STATE_FILE
    was_lock_released: bool
    errored_state_mode: str
    next_plan: CommandResult  # after the backend has recovered


@pytest.mark.xdist_group("permanent-outage")
class TestPermanentOutage:
    @pytest.fixture(scope="class")
    @classmethod
    def outage(cls, binary: str) -> PermanentOutage:
        with Sandbox(binary) as sandbox:
            workload = Workload(sandbox, "http")
            sandbox.environment["TF_HTTP_RETRY_MAX"] = "1"
            apply = apply_with_outage(workload, Random("backend-down"), outage_seconds=float("inf"))
            errored_state = workload.project.path / ERRORED_STATE_FILE
            return PermanentOutage(
                apply=apply,
                existing=workload.list_existing(),
                lost=workload.list_unrecorded() - parse_addresses(read_if_exists(errored_state)),
                was_lock_released=not workload.is_locked(),
                errored_state_mode=get_file_mode(errored_state),
                next_plan=workload.project.run(*PLAN, exit_code=None),
            )

    def test_apply_fails_cleanly_and_writes_errored_state(self, outage: PermanentOutage) -> None:
        outage.apply.assert_clean_failure()
        assert not outage.lost
        assert outage.was_lock_released

    def test_errored_state_is_private(self, outage: PermanentOutage) -> None:
        assert outage.errored_state_mode == "0600"

    def test_next_plan_recovers_the_objects_or_fails(self, outage: PermanentOutage) -> None:
        plan = outage.next_plan
        assert not outage.existing & set(re.findall(r"# (\S+) will be created", plan.output))
        if plan.exit_code != 0:
            plan.assert_clean_failure()
            plan.assert_contains(ERRORED_STATE_FILE)


@dataclass
class FullDisk:
    apply: CommandResult
    stored_addresses: set[str]


@pytest.mark.xdist_group("full-disk")
class TestFullDisk:
    @pytest.fixture(scope="class", params=[0, 48], ids=lambda free_kib: f"{free_kib}k-free")
    @classmethod
    def disk(cls, request: pytest.FixtureRequest, binary: str) -> FullDisk:
        unshare = ["unshare", "--mount", *(["--map-root-user"] if os.geteuid() else [])]
        wrapper = [*unshare, "sh", "-c", FULL_DISK_SCRIPT, "sh", str(request.param << 10)]
        with Sandbox(binary) as sandbox:
            workload = Workload(sandbox, "local")
            workload.release_barrier()
            apply = workload.project.start(*APPLY, wrapper=wrapper).wait()
            if apply.exit_code == MOUNT_FAILED or not (sandbox.root / "disk").exists():
                pytest.fail(f"cannot mount a private tmpfs: {apply.output}")
            return FullDisk(apply, workload.read_stored_addresses())

    def test_apply_fails_cleanly_and_state_is_intact(self, disk: FullDisk) -> None:
        disk.apply.assert_clean_failure()
        assert SEED_ADDRESS in disk.stored_addresses

    def test_secrets_in_the_state_are_not_printed(self, disk: FullDisk) -> None:
        assert SECRET not in disk.apply.output
