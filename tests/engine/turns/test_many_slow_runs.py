"""More slow runs than a worker has workflow task slots."""

from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest

from orchestrator_cli.wiring.worker import WORKFLOW_TASK_SLOTS
from tests.operations.retention.conftest import until
from tests.support.agents import Gate, say
from tests.support.processes import Program

CROWD = WORKFLOW_TASK_SLOTS + 10


@pytest.fixture(scope="module")
def serve(tmp_path_factory):
    """A slot that a run holds here is not freed while the test lasts, however slowly that goes."""
    held = {
        "activities.steps._LONG_WAIT_SECONDS": 1200,
        # A task that timed out on a busy machine would free its slot too.
        "orchestrator.infra.clients.temporal.WORKFLOW_TASK_TIMEOUT": timedelta(minutes=2),
    }
    with Program("serve", "--data-dir", tmp_path_factory.mktemp("crowd"), constants=held) as serve:
        yield serve


def test_hanging_runs_do_not_starve_another_tenant_and_are_asked_once(
    operator, user, add_agent, agents
):
    gate, other = Gate(), operator.tenant()
    hanging = add_agent([gate, say("Late")])
    other.post("/api/agents", {"name": "agent", "agUiUrl": agents.add(say("Prompt")).url})
    try:
        with ThreadPoolExecutor(8) as pool:
            runs = list(pool.map(lambda _: user.run(wait=0), range(CROWD)))
        # Any sooner, the other tenant might find a slot that the crowd has yet to take.
        for count in range(1, WORKFLOW_TASK_SLOTS + 1):
            until(lambda count=count: len(hanging.requests) >= count)

        assert other.run().get("output") == "Prompt"
    finally:
        gate.open()

    assert {user.ended(run)["output"] for run in runs} == {"Late"}
    assert len(hanging.requests) == CROWD
