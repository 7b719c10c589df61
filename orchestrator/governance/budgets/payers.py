"""Builds payer keys. A run's tokens count towards its tenant, its user and each of its agents."""

from orchestrator.domain.principals import Origin

TENANT = "tenant"
AGENT = "agent:"
USER = "user:"


def of(origin: Origin) -> list[str]:
    return [TENANT, of_user(origin.owner_id, origin.user_id), *map(of_agent, origin.chain)]


def of_agent(agent_id: str) -> str:
    return AGENT + agent_id


def of_user(account_id: str, user_id: str) -> str:
    """The key includes the account, because two services may each have a user of the same name."""
    return USER + (user_id if account_id == user_id else f"{account_id}/{user_id}")


def split_user(payer: str) -> tuple[str, str]:
    """Splits a user's payer key at the first slash, since an account id contains none."""
    account_id, _, user_id = payer.removeprefix(USER).partition("/")
    return account_id, user_id or account_id
