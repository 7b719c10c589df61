"""Those in whose totals a run's tokens count."""

from orchestrator.runs.tables import Run

TENANT = "tenant"
AGENT = "agent:"
USER = "user:"


def of(run: Run) -> list[str]:
    return [TENANT, USER + run.user_id, *(AGENT + agent_id for agent_id in run.chain)]


def named(agent_id: str | None, user_id: str | None) -> str:
    if agent_id:
        return AGENT + agent_id
    return USER + user_id if user_id else TENANT
