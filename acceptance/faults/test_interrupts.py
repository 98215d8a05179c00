"""An apply that is interrupted records every object, releases its lock and leaves no provider running."""

import os
import signal
import time
from random import Random

import pytest

from acceptance.faults.workload import BACKENDS, OBJECT_COUNT, Workload
from acceptance.support.command import Command, CommandResult
from acceptance.support.project import Sandbox


@pytest.fixture(params=BACKENDS)
def workload(request: pytest.FixtureRequest, sandbox: Sandbox) -> Workload:
    return Workload(sandbox, request.param)


def assert_clean_shutdown(workload: Workload, apply: Command) -> CommandResult:
    """Lets the in-flight request of the interrupted `apply` complete, and waits for the exit."""
    time.sleep(0.2)
    workload.release_barrier()
    result = apply.wait()
    assert result.exit_code is not None, str(result)
    assert not result.has_crash_report, str(result)
    assert not workload.list_unrecorded()
    assert not workload.is_locked()
    assert result.leaked_child_count == 0
    return result


def test_sigint_to_the_process_group_stops_the_apply(workload: Workload, rng: Random) -> None:
    apply = workload.start_partial_apply(rng)
    os.killpg(apply.pid, signal.SIGINT)
    assert_clean_shutdown(workload, apply).assert_exit_code(1)
    assert len(workload.list_existing()) < OBJECT_COUNT


def test_sigterm_stops_the_apply(workload: Workload, rng: Random) -> None:
    apply = workload.start_partial_apply(rng)
    os.kill(apply.pid, signal.SIGTERM)
    assert_clean_shutdown(workload, apply).assert_exit_code(1)
    assert len(workload.list_existing()) < OBJECT_COUNT


def test_closed_stdout(workload: Workload, rng: Random) -> None:
    """As with `| head -1`. The apply may either stop or finish."""
    apply = workload.start_partial_apply(rng)
    apply.close_stdout()
    assert_clean_shutdown(workload, apply)
