"""Checks an agent key, or a client's connection, for a call, and ends one with its open calls."""

from sqlalchemy import select

from orchestrator.domain.errors import NotFound
from orchestrator.domain.principals import Principal
from orchestrator.engine.calls.tables import CallerCall
from orchestrator.engine.commands.control import RunControl
from orchestrator.engine.runs import queries
from orchestrator.engine.runs.tables import Run
from orchestrator.identity import keys
from orchestrator.identity.tables import AgentKey
from orchestrator.infra.db.database import Tx, lock_key
from orchestrator.registry.agents import allowed_users


def conversation_of(key: AgentKey) -> int:
    """Returns the lock key for an agent key's calls that name no session.

    They run concurrently, but share standing approvals and writes with unknown outcomes.
    """
    return lock_key(key.tenant_id, "key", key.id)


async def authenticate_key(tx: Tx, secret: str) -> AgentKey:
    key = await keys.authenticate(tx, secret)
    await allowed_users.require_for_key(tx, key)
    return key


async def hold_key(tx: Tx, digest: str) -> AgentKey:
    """Returns the key if it is valid. A revocation then sees the run that this transaction starts.

    Call this before locking any conversation other than the key's own.
    """
    key = await keys.require_valid(tx, digest)
    if await keys.hold(tx, key):
        return key
    await tx.lock(conversation_of(key))
    return await keys.require_valid(tx, digest)


async def revoke_key(
    tx: Tx, run_control: RunControl, actor: Principal, agent_id: str, key_id: str
) -> None:
    query = keys.visible_to(actor, agent_id).filter_by(id=key_id).with_for_update()
    if (key := await tx.scalar(query)) is None:
        raise NotFound(f"The agent {agent_id!r} has no key of yours with the id {key_id!r}.")
    if actor.id != key.user_id:
        actor.require(to="revoke another user's key")
    await end_key(tx, run_control, key, actor.id)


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
