"""SIGKILL during an apply, sent to the binary or to its provider."""

import os
import signal
from dataclasses import dataclass
from random import Random

import pytest

from acceptance.faults.workload import BACKENDS, Recovery, Workload
from acceptance.support.project import Sandbox


@pytest.mark.xdist_group("kill")
class TestBinaryKilled:
    @pytest.fixture(scope="class", params=BACKENDS)
    @classmethod
    def recoveries(cls, request: pytest.FixtureRequest, binary: str) -> list[Recovery]:
        """One for each of --rounds, each killed at a different point."""
        rng = Random(f"kill-{request.param}")
        recoveries = []
        for _ in range(request.config.option.rounds):
            with Sandbox(binary) as sandbox:
                workload = Workload(sandbox, request.param)
                apply = workload.start_partial_apply(rng)
                # Record the children now: after the kill, one in another session cannot be traced to the apply.
                apply.find_children()
                os.kill(apply.pid, signal.SIGKILL)
                recoveries.append(workload.recover(apply.wait()))
        return recoveries

    def test_state_parses(self, recoveries: list[Recovery]) -> None:
        for recovery in recoveries:
            assert recovery.was_state_readable

    def test_completed_objects_are_retained(self, recoveries: list[Recovery]) -> None:
        for recovery in recoveries:
            assert not recovery.lost

    def test_no_force_unlock_is_needed(self, recoveries: list[Recovery]) -> None:
        for recovery in recoveries:
            assert not recovery.needed_force_unlock

    def test_next_apply_resumes(self, recoveries: list[Recovery]) -> None:
        for recovery in recoveries:
            recovery.assert_resumed()

    def test_providers_exit(self, recoveries: list[Recovery]) -> None:
        for recovery in recoveries:
            assert recovery.failed_apply.leaked_child_count == 0

    def test_in_flight_objects_are_reported(self, recoveries: list[Recovery]) -> None:
        for recovery in recoveries:
            recovery.assert_in_flight_objects_reported()


@dataclass
class ProviderCrash:
    was_lock_released: bool
    recovery: Recovery


@pytest.mark.xdist_group("provider-kill")
class TestProviderKilled:
    @pytest.fixture(scope="class")
    @classmethod
    def crash(cls, binary: str) -> ProviderCrash:
        with Sandbox(binary) as sandbox:
            workload = Workload(sandbox, "http")
            apply = workload.start_partial_apply(Random("provider-killed"))
            killed_count = apply.kill_children()
            assert killed_count > 0, "found no provider process to kill"
            result = apply.wait()
            was_lock_released = not workload.is_locked()
            return ProviderCrash(was_lock_released, workload.recover(result))

    def test_apply_fails_cleanly_and_keeps_completed_objects(self, crash: ProviderCrash) -> None:
        crash.recovery.failed_apply.assert_clean_failure()
        assert crash.was_lock_released
        assert crash.recovery.was_state_readable
        assert not crash.recovery.lost
        crash.recovery.assert_resumed()

    def test_in_flight_objects_are_reported(self, crash: ProviderCrash) -> None:
        crash.recovery.assert_in_flight_objects_reported()
