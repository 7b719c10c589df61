"""Checks that a client's connection is still valid, and ends those whose user has lost access."""

from sqlalchemy import ColumnElement, or_, select

from orchestrator.domain.clock import now
from orchestrator.domain.errors import Forbidden, Unauthenticated
from orchestrator.domain.principals import SYSTEM, Principal
from orchestrator.engine.calls.tables import McpCall
from orchestrator.engine.commands.agent_keys import end_key
from orchestrator.engine.commands.control import RunControl
from orchestrator.engine.runs import queries
from orchestrator.engine.runs.tables import Run
from orchestrator.identity import keys
from orchestrator.identity.oauth import client_tokens, registration
from orchestrator.identity.tables import AgentKey, ConnectedClient, Token, User
from orchestrator.infra.db.database import Database, Tx
from orchestrator.infra.resources.change import Change
from orchestrator.registry.agents import allowed_users
from orchestrator.registry.agents.tables import Agent

ID_PREFIX = "connection-"
ACCESS_ENDED = "access_ended"


async def authenticate(tx: Tx, secret: str, agent_id: str) -> AgentKey:
    key = await client_tokens.authenticate(tx, secret, agent_id)
    if cause := await why_ended(tx, key):
        raise Unauthenticated(cause)
    return key


async def why_ended(tx: Tx, key: AgentKey) -> str | None:
    try:
        await keys.require_usable(tx, key)
        await allowed_users.require_for_key(tx, key)
    except (Unauthenticated, Forbidden) as refusal:
        return refusal.detail
    return await _why_signed_out(tx, key, key.client) if key.client else None


async def _why_signed_out(tx: Tx, key: AgentKey, client: ConnectedClient) -> str | None:
    """Returns why the sign-in that allowed this connection is no longer valid, if it is not.

    Without this, a stolen or temporary token could be turned into a connection that outlives it.
    """
    if client.token_digest:
        token = await tx.find(Token, digest=client.token_digest)
        if token is None or (token.expires_at and token.expires_at <= now()):
            return "The token that signed you in has expired or been revoked. Sign in again."
        return None
    user = await tx.get_one(User, (key.tenant_id, key.user_id))
    if user.spec.identity_provider != client.identity_provider:
        return "The identity provider that signed you in is not yours any more. Sign in again."
    return None


async def end_on_change(run_control: RunControl, change: Change) -> None:
    """A configuration rule. It must run before a deleted user's runs move to their alias."""
    tx, updated = change.tx, [o for o in change.outcomes if o.action in ("updated", "approved")]
    users, agents = ([o.id for o in updated if o.resource == name] for name in ("users", "agents"))
    if users or agents:
        theirs = or_(AgentKey.user_id.in_(users), AgentKey.agent_id.in_(agents))
        await end_among(tx, run_control, change.actor, theirs)
    if deleted := change.deleted("users"):  # Their connections were deleted with them.
        live = select(Run.id).filter_by(tenant_id=change.tenant_id, finished_at=None)
        live = live.where(Run.owner_id.in_(deleted)).order_by(Run.conversation)
        live = live.join(McpCall).where(McpCall.caller_id.startswith(ID_PREFIX))
        for id in list(await tx.scalars(live)):
            if not (run := await queries.lock(tx, id)).finished_at:
                await run_control.cancel_tree(tx, run, change.actor.id)


async def end_among(
    tx: Tx, run_control: RunControl, actor: Principal, affected: ColumnElement[bool]
) -> None:
    """Ends those of the affected connections whose access the actor has just taken away."""
    for id in await _find_ended(tx, AgentKey.tenant_id == actor.tenant_id, affected):
        await _end(tx, run_control, id, actor.id)


async def sweep(database: Database, run_control: RunControl) -> None:
    """Ends what no configuration change ended, such as connections that expired or lapsed."""
    async with database.transaction() as tx:
        await registration.prune(tx)
        ended = await _find_ended(tx)
    for id in ended:
        async with database.transaction() as tx:
            await _end(tx, run_control, id, SYSTEM)


async def _find_ended(tx: Tx, *conditions: ColumnElement[bool]) -> list[str]:
    query = select(AgentKey).where(AgentKey.client.is_not(None), *conditions)
    found = list(await tx.scalars(query.order_by(AgentKey.seq)))
    if not found:
        return []
    # The session forgets rows that nothing refers to, and would read them for each connection.
    held: list[object] = []
    for table, column in ((User, AgentKey.user_id), (Agent, AgentKey.agent_id)):
        has_one = query.where(AgentKey.tenant_id == table.tenant_id, column == table.id).exists()
        held += await tx.scalars(select(table).where(has_one))
    return [key.id for key in found if await why_ended(tx, key)]


async def _end(tx: Tx, run_control: RunControl, id: str, actor_id: str) -> None:
    key = await tx.get(AgentKey, id, with_for_update=True, populate_existing=True)
    if key and await why_ended(tx, key):
        reason = "expired" if keys.has_expired(key) else ACCESS_ENDED
        await end_key(tx, run_control, key, actor_id, reason)
