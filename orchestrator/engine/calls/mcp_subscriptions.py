"""Stores what a client of `/mcp` has subscribed to, for whichever process streams to it."""

from dataclasses import dataclass

from sqlalchemy import delete, select

from orchestrator.domain.errors import TooMany
from orchestrator.engine.calls.tables import Call, ResourceSubscription
from orchestrator.infra.db.database import Tx, lock_key

MAX_SUBSCRIPTIONS = 50


@dataclass(frozen=True)
class Subscribed:
    reader_name: str
    uri: str
    """As the server has it."""
    prefix: str

    @property
    def public_uri(self) -> str:
        return self.prefix + self.uri


def topic(session: str) -> str:
    return f"subscriptions:{session}"


async def of_session(tx: Tx, session: str) -> dict[str, Subscribed]:
    """Keyed by the run that read the resource. Erasing that run ends the subscription."""
    query = select(Call.run_id, Call.tool_name, Call.arguments, ResourceSubscription.prefix)
    query = query.join(ResourceSubscription, ResourceSubscription.run_id == Call.run_id)
    rows = await tx.execute(query.where(ResourceSubscription.session == session))
    return {
        run_id: Subscribed(reader, arguments["uri"], prefix)
        for run_id, reader, arguments, prefix in rows
        if "uri" in arguments
    }


async def add(tx: Tx, session: str, public_uri: str, run_id: str, prefix: str) -> None:
    if await remove(tx, session, public_uri) >= MAX_SUBSCRIPTIONS:
        raise TooMany(
            f"A client may subscribe to {MAX_SUBSCRIPTIONS} resources. Unsubscribe from one.",
            code="too_many_subscriptions",
        )
    await tx.merge(ResourceSubscription(session=session, run_id=run_id, prefix=prefix))


async def remove(tx: Tx, session: str, public_uri: str) -> int:
    """Returns how many subscriptions the session has left."""
    await tx.lock(lock_key("subscriptions", session))
    held = await of_session(tx, session)
    ended = [run_id for run_id, each in held.items() if each.public_uri == public_uri]
    query = delete(ResourceSubscription).filter_by(session=session)
    await tx.execute(query.where(ResourceSubscription.run_id.in_(ended)))
    tx.notify(topic(session))
    return len(held) - len(ended)
