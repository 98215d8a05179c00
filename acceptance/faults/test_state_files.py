"""Protection of the state from concurrent applies, stale plans, corruption and other users."""

from random import Random

import pytest

from acceptance.faults.common import (
    APPLY,
    BACKUP_FILE,
    INIT,
    PLAN,
    SHORT_TIMEOUT,
    STATE_FILE,
    apply_twice,
    format_data_resource,
    get_file_mode,
    read_if_exists,
)
from acceptance.faults.workload import BACKENDS, BARRIER_INDEX, Workload, find_completed, wait_for_creations
from acceptance.support.project import Project, Sandbox

APPLY_SAVED_PLAN = ("apply", "-no-color", "saved")


@pytest.mark.parametrize("backend", BACKENDS)
def test_concurrent_apply_is_rejected(sandbox: Sandbox, backend: str) -> None:
    workload = Workload(sandbox, backend)
    first_apply = workload.project.start(*APPLY)
    wait_for_creations(first_apply, BARRIER_INDEX)  # every object that does not depend on the barrier
    second_result = workload.project.start(*APPLY, timeout=SHORT_TIMEOUT).wait()
    second_result.assert_clean_failure()
    second_result.assert_contains("lock")
    assert not find_completed(second_result)
    workload.release_barrier()
    first_apply.wait(exit_code=0)
    assert not workload.list_unrecorded()


@pytest.mark.parametrize(
    ("has_prior_state", "intervening_args"),
    [
        pytest.param(True, APPLY, id="after-another-apply"),
        pytest.param(True, APPLY_SAVED_PLAN, id="replayed"),
        pytest.param(False, APPLY, id="no-prior-state"),
    ],
)
def test_stale_plan_is_rejected(project: Project, has_prior_state: bool, intervening_args: tuple[str, ...]) -> None:
    if has_prior_state:
        apply_twice(project)
    project.write_file("c.tf", format_data_resource("c", "1"))
    project.run(*INIT)
    project.run(*PLAN, "-out=saved")
    project.run(*intervening_args)
    expected_state = read_if_exists(project.path / STATE_FILE)
    project.run(*APPLY_SAVED_PLAN, exit_code=1).assert_clean_failure()
    assert read_if_exists(project.path / STATE_FILE) == expected_state


@pytest.mark.parametrize("corruption", ["truncated", "empty", "garbage"])
def test_corrupt_state_is_rejected_and_not_overwritten(project: Project, rng: Random, corruption: str) -> None:
    """An empty state file counts as corrupt because its backup holds resources."""
    apply_twice(project)
    state = read_if_exists(project.path / STATE_FILE)
    corrupt_states = {"truncated": state[: len(state) // 2], "empty": b"", "garbage": rng.randbytes(512)}
    project.write_file(STATE_FILE, corrupt_states[corruption])
    expected_backup = read_if_exists(project.path / BACKUP_FILE)
    for args in PLAN, APPLY:
        project.run(*args, exit_code=1).assert_clean_failure()
    assert read_if_exists(project.path / STATE_FILE) == corrupt_states[corruption]
    assert read_if_exists(project.path / BACKUP_FILE) == expected_backup


@pytest.mark.parametrize("name", [STATE_FILE, BACKUP_FILE, "saved"], ids=["state", "backup", "plan"])
def test_files_that_can_hold_secrets_are_private(project: Project, name: str) -> None:
    """`Command` runs the binary with the umask 022."""
    apply_twice(project)
    project.run(*PLAN, "-out=saved")
    assert get_file_mode(project.path / name) == "0600"
