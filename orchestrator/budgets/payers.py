"""Those in whose totals a run's tokens count."""

from orchestrator.runs.tables import Run

TENANT = "tenant"
AGENT = "agent:"
USER = "user:"


def of(run: Run) -> list[str]:
    return [TENANT, of_user(run.owner_id, run.user_id), *map(of_agent, run.chain)]


def of_agent(agent_id: str) -> str:
    return AGENT + agent_id


def of_user(account_id: str, user_id: str) -> str:
    """With the service's account, because two services may each have a user of one name."""
    return USER + (user_id if account_id == user_id else f"{account_id}/{user_id}")


def account_and_user(payer: str) -> tuple[str, str]:
    """An account's id holds no slash."""
    account_id, _, user_id = payer.removeprefix(USER).partition("/")
    return account_id, user_id or account_id
