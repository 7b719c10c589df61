"""More slow runs than a worker has workflow task slots."""

from concurrent.futures import ThreadPoolExecutor

from orchestrator_cli.wiring.worker import WORKFLOW_TASK_SLOTS
from tests.support.agents import Gate, say

CROWD = WORKFLOW_TASK_SLOTS + 10


def test_hanging_runs_do_not_starve_another_tenant_and_are_asked_once(
    operator, user, add_agent, agents
):
    gate, other = Gate(), operator.tenant()
    hanging = add_agent([gate, say("Late")])
    other.post("/api/agents", {"name": "agent", "agUiUrl": agents.add(say("Prompt")).url})
    try:
        with ThreadPoolExecutor(8) as pool:
            runs = list(pool.map(lambda _: user.run(wait=0), range(CROWD)))

        assert other.run(wait=30).get("output") == "Prompt"
    finally:
        gate.open()

    assert {user.wait(run)["output"] for run in runs} == {"Late"}
    assert len(hanging.requests) == CROWD
