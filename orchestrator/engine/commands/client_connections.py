"""Makes, refreshes and revokes the connections of MCP clients that people have allowed.

A connection is an agent key that has short-lived tokens in place of one secret. So its calls take
the same path as any key's.
"""

import hmac
from collections.abc import Sequence
from dataclasses import dataclass

from sqlalchemy import Select, func, select

from orchestrator.domain.clock import now
from orchestrator.domain.errors import Forbidden, NotFound
from orchestrator.domain.principals import SYSTEM, Principal, Role
from orchestrator.domain.segments import OfferedTool
from orchestrator.engine.commands.agent_keys import end_key
from orchestrator.engine.commands.connection_access import ACCESS_ENDED, ID_PREFIX, why_ended
from orchestrator.engine.commands.control import RunControl
from orchestrator.governance.policy.snapshot import PolicyCache
from orchestrator.identity import keys
from orchestrator.identity.oauth import client_tokens, registration
from orchestrator.identity.oauth.client_tokens import TokenPair
from orchestrator.identity.oauth.errors import InvalidClient, InvalidGrant, OAuthProblem
from orchestrator.identity.tables import AgentKey, ClientTokenKind, ConnectedClient, User
from orchestrator.identity.tokens import digest_of
from orchestrator.infra.db.database import Database, Tx, lock_key
from orchestrator.infra.db.tables import new_id
from orchestrator.registry.agents import allowed_users
from orchestrator.registry.agents.tables import Agent

MAX_PER_USER = 200


@dataclass(frozen=True)
class TokenRequester:
    """What a request to the token or revocation endpoint says of its sender."""

    client_id: str
    secret: str | None
    agent_id: str | None = None
    """The agent in its `resource`, if it has one."""


class ClientConnections:
    def __init__(self, database: Database, policy_cache: PolicyCache, run_control: RunControl):
        self._database = database
        self._policy_cache = policy_cache
        self._run_control = run_control

    async def preview(self, user: Principal, agent_id: str) -> tuple[Agent, Sequence[OfferedTool]]:
        """Returns what the user would open to a client."""
        async with self._database.transaction() as tx:
            agent = await _open_agent(tx, user, agent_id)
            snapshot = await self._policy_cache.current(tx, user.tenant_id)
        return agent, snapshot.offered_to([agent.id])

    async def allow(self, user: Principal, agent_id: str, client: ConnectedClient) -> str:
        """Returns the authorization code."""
        async with self._database.transaction() as tx:
            await _open_agent(tx, user, agent_id)
            await _require_unanswered(tx, agent_id, client)
            if client.token_digest is None:
                row = await tx.get_one(User, (user.tenant_id, user.id))
                client = client.model_copy(update={"identity_provider": row.spec.identity_provider})
            key = AgentKey(
                id=f"{ID_PREFIX}{new_id()}",
                tenant_id=user.tenant_id,
                agent_id=agent_id,
                user_id=user.id,
                digest=digest_of(client_tokens.new_family()),
                created_by=user.id,
                created_at=now(),
                expires_at=now() + client_tokens.CODE_LIFETIME,
                client=client,
            )
            if cause := await why_ended(tx, key):
                raise Forbidden(cause)
            await self._make_room(tx, user)
            if client.host is None:
                await registration.keep(tx, client.id)
            keys.add(tx, user.id, key)
            return client_tokens.issue_code(tx, key)

    async def exchange(
        self, requester: TokenRequester, code: str, verifier: str, redirect_uri: str | None
    ) -> TokenPair:
        async with self._database.transaction() as tx:
            token = await client_tokens.find(tx, ClientTokenKind.CODE, code)
            key = await _lock(tx, requester, id=token.key_id) if token else None
            if key is None or key.client is None:
                raise InvalidGrant("The code is unknown, or is another client's. Sign in again.")
            # These come first, so that someone who merely saw the code cannot end the connection.
            if not client_tokens.is_verifier_of(key.client.code_challenge, verifier):
                raise InvalidGrant("The `code_verifier` does not match the `code_challenge`.")
            if redirect_uri not in (None, key.client.redirect_uri):
                raise InvalidGrant("The `redirect_uri` is not the one that the code was sent to.")
            if key.refreshed_at:
                refusal = await self._end(tx, key, "code_replayed", "The code was used before.")
            elif cause := await why_ended(tx, key):
                refusal = await self._end(tx, key, ACCESS_ENDED, cause)
            else:
                return await client_tokens.issue_pair(tx, key, client_tokens.new_family())
        raise refusal

    async def refresh(self, requester: TokenRequester, secret: str) -> TokenPair:
        family = client_tokens.family_of(secret)
        async with self._database.transaction() as tx:
            if (key := await _lock(tx, requester, digest=digest_of(family))) is None:
                raise InvalidGrant("The refresh token is unknown or revoked. Sign in again.")
            token = await client_tokens.find(tx, ClientTokenKind.REFRESH, secret)
            if token is None or (token.used_at or now()) + client_tokens.REUSE_PERIOD <= now():
                cause = "The refresh token was used before."
                refusal = await self._end(tx, key, "refresh_token_replayed", cause)
            elif lost := await why_ended(tx, key):
                refusal = await self._end(tx, key, ACCESS_ENDED, lost)
            elif token.expires_at <= now():
                raise InvalidGrant("The refresh token has expired. Sign in again.")
            else:
                token.used_at = token.used_at or now()
                return await client_tokens.issue_pair(tx, key, family)
        raise refusal

    async def revoke_token(self, requester: TokenRequester, secret: str) -> None:
        """Ends the connection of an access or refresh token. An unknown token is no error."""
        async with self._database.transaction() as tx:
            if access := await client_tokens.find(tx, ClientTokenKind.ACCESS, secret):
                key = await _lock(tx, requester, id=access.key_id)
            else:
                key = await _lock(tx, requester, digest=digest_of(client_tokens.family_of(secret)))
            if key:
                await end_key(tx, self._run_control, key, key.user_id, "revoked_by_client")

    async def revoke(self, actor: Principal, id: str) -> None:
        async with self._database.transaction() as tx:
            if (
                key := await tx.scalar(visible_to(actor).filter_by(id=id).with_for_update())
            ) is None:
                raise NotFound(f"You have no connection with the id {id!r}.")
            if actor.id != key.user_id:
                actor.require(to="revoke another user's connection")
            await end_key(tx, self._run_control, key, actor.id, "revoked")

    async def _make_room(self, tx: Tx, user: Principal) -> None:
        """Ends the user's least recently used connections, to stay within the limit.

        A client abandons its connection whenever it signs in again, so they pile up.
        """
        theirs = select(AgentKey).filter_by(tenant_id=user.tenant_id, user_id=user.id)
        theirs = theirs.where(AgentKey.client.is_not(None)).order_by(AgentKey.expires_at.desc())
        surplus = theirs.with_only_columns(AgentKey.id).offset(MAX_PER_USER - 1)
        for key in list(await tx.scalars(theirs.where(AgentKey.id.in_(surplus)).with_for_update())):
            await end_key(tx, self._run_control, key, SYSTEM, "too_many")

    async def _end(self, tx: Tx, key: AgentKey, reason: str, cause: str) -> InvalidGrant:
        """Returns the error, which the caller raises after the commit."""
        await end_key(tx, self._run_control, key, SYSTEM, reason)
        return InvalidGrant(f"The connection has ended. {cause}")


def visible_to(reader: Principal) -> Select[AgentKey]:
    """Selects the live connections. One whose code was never exchanged does not count."""
    query = select(AgentKey).filter_by(tenant_id=reader.tenant_id)
    query = query.where(AgentKey.refreshed_at.is_not(None), AgentKey.expires_at > now())
    return query if reader.can_read_all else query.filter_by(user_id=reader.id)


async def _open_agent(tx: Tx, user: Principal, agent_id: str) -> Agent:
    agent = await tx.get(Agent, (user.tenant_id, agent_id))
    if not (agent and allowed_users.is_open_to(user, agent) and user.has(*keys.RUNNING_ROLES)):
        raise Forbidden(
            f"No agent {agent_id!r} is open to {user.id!r}. Check the address, or ask an "
            f"administrator for the role {Role.USER} and a place in the agent's `allowedUsers`.",
            code="agent_not_open",
        )
    return agent


async def _require_unanswered(tx: Tx, agent_id: str, client: ConnectedClient) -> None:
    """Answering clears the consent's cookie, but two tabs may have sent it by then."""
    await tx.lock(lock_key("consent", client.consent_id or ""))
    is_same = func.json_extract_path_text(AgentKey.client, "consentId") == client.consent_id
    if await tx.scalar(select(AgentKey.id).filter_by(agent_id=agent_id).where(is_same)):
        raise NotFound(
            "This request has been answered. Connect again from your MCP client.",
            code="consent_unknown",
        )


async def _lock(tx: Tx, requester: TokenRequester, **unique: str) -> AgentKey | None:
    """Returns the requester's own connection. This lock does not hold up its calls."""
    key = await tx.scalar(select(AgentKey).filter_by(**unique).with_for_update(key_share=True))
    if key is None or key.client is None or key.client.id != requester.client_id:
        return None
    expected = key.client.secret_digest
    if expected and not hmac.compare_digest(expected, digest_of(requester.secret or "")):
        raise InvalidClient("The client's secret is missing or wrong.")
    if requester.agent_id not in (None, key.agent_id):
        raise OAuthProblem("The user allowed another `resource`.", code="invalid_target")
    return key
