"""Ends an agent key, or a client's connection, together with its open calls."""

from sqlalchemy import select

from orchestrator.engine.calls.tables import CallerCall
from orchestrator.engine.commands.control import RunControl
from orchestrator.engine.runs import queries
from orchestrator.engine.runs.tables import Run
from orchestrator.identity import keys
from orchestrator.identity.tables import AgentKey
from orchestrator.infra.db.database import Tx, lock_key


def conversation_of(key: AgentKey) -> int:
    """Returns the lock key for an agent key's calls that name no session.

    They run concurrently, but share standing approvals and writes with unknown outcomes.
    """
    return lock_key(key.tenant_id, "key", key.id)


async def end_key(
    tx: Tx, run_control: RunControl, key: AgentKey, actor_id: str, reason: str | None = None
) -> None:
    """Cancels its open calls, so that none is approved afterwards. Lock the key's row first."""
    await tx.lock(conversation_of(key))
    await keys.delete(tx, actor_id, key, reason)
    in_sessions = select(Run).filter_by(finished_at=None).join(CallerCall)
    in_sessions = in_sessions.where(CallerCall.key_id == key.id).order_by(Run.conversation)
    for conversation in await tx.scalars(in_sessions.with_only_columns(Run.conversation)):
        await tx.lock(conversation)
    own = await queries.live(tx, conversation_of(key))
    for run in (*own, *await tx.scalars(in_sessions)):
        if run.parent_run_id is None:
            await run_control.cancel_tree(tx, run, actor_id)
