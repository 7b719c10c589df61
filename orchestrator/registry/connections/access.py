"""Sends a request with a connection's access token, and refreshes that token when it must."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from typing import TypeVar
from urllib.parse import urlencode
from weakref import WeakValueDictionary

from sqlalchemy import text

from orchestrator.domain.calls import AuthorizationRequired, Challenge, NotSent, Unsendable
from orchestrator.domain.clock import now, seconds_until
from orchestrator.domain.errors import Conflict
from orchestrator.domain.principals import SYSTEM
from orchestrator.infra.clients import oauth
from orchestrator.infra.db.database import Database, Tx, is_outage
from orchestrator.infra.keyring import Keyring
from orchestrator.registry.connections import grants, queries, transitions
from orchestrator.registry.connections.errors import Cause, ConsentNeeded, NotConnected
from orchestrator.registry.connections.grants import Grant
from orchestrator.registry.connections.spec import OAuthServer
from orchestrator.registry.connections.tables import ServerConnection
from orchestrator.registry.credentials.resolver import CredentialResolver, CredentialScope
from orchestrator.registry.credentials.secrets import Secrets

T = TypeVar("T")

MAX_SCOPES = 100
# Each holds a database connection while the provider answers.
_MAX_REFRESHES = 6
_MAX_REFRESHES_AT_A_PROVIDER = 3
# An admitted call must leave within a few seconds, or it is not sent.
_EARLY_REFRESH_SECONDS = 1
_OUTLAST_THE_PROVIDER = text(
    f"set local idle_in_transaction_session_timeout = '{oauth.REQUEST_SECONDS * 2:.0f}s'"
)


class ConnectionAccess:
    def __init__(
        self, database: Database, keyring: Keyring, resolver: CredentialResolver, public_url: str
    ):
        self._database = database
        self._keyring = keyring
        self._resolver = resolver
        self._public_url = public_url
        self._refreshes: dict[tuple[str, str], asyncio.Task[ServerConnection | None]] = {}
        self._refresh_slots = asyncio.Semaphore(_MAX_REFRESHES)
        self._provider_slots: WeakValueDictionary[str, asyncio.Semaphore] = WeakValueDictionary()

    async def close(self) -> None:
        """Waits for refreshes, since the provider may already have replaced their tokens."""
        await asyncio.gather(*self._refreshes.values(), return_exceptions=True)

    async def missing(
        self, tx: Tx, server: OAuthServer, who: CredentialScope
    ) -> NotConnected | None:
        key = queries.key_of(server, who)
        row = await tx.find(ServerConnection, key=key)
        return None if row and row.secrets else self._not_connected(server, key, row)

    async def using(
        self,
        server: OAuthServer,
        who: CredentialScope,
        secrets: Secrets,
        attempt: Callable[[str], Awaitable[T]],
    ) -> T:
        """Calls `attempt` with an access token, and once more if a refresh may cure a 401."""
        try:
            return await self._using(server, queries.key_of(server, who), secrets, attempt)
        except oauth.ProviderUnavailable as outage:
            raise NotSent(str(outage), retry_after=outage.retry_after) from None
        except oauth.OAuthError as fault:
            raise Unsendable(str(fault)) from None

    async def _using(
        self,
        server: OAuthServer,
        key: str,
        secrets: Secrets,
        attempt: Callable[[str], Awaitable[T]],
    ) -> T:
        row = await _before_sending(self._unexpired(server, key))
        was_refused = False
        while row and row.secrets:
            grant = self._grant(row)
            tokens = grant.tokens
            for secret in (tokens.access_token, tokens.refresh_token, grant.client.secret):
                secrets.scrubber.remember(secret or "")
            secrets.sources[f"connection to {server.name}"] = row.consent_id
            try:
                return await attempt(tokens.access_token)
            except AuthorizationRequired as refusal:
                challenge = refusal.challenge
            if challenge.insufficient_scope:
                raise await _before_sending(self._want_more(server, row, grant, challenge))
            row = await _before_sending(
                self._end(key, grant) if was_refused else self._refresh(server, key, grant)
            )
            was_refused = True
        raise self._not_connected(server, key, row)

    async def _unexpired(self, server: OAuthServer, key: str) -> ServerConnection | None:
        row = await self._database.read(ServerConnection, key=key)
        if row is None or row.secrets is None:
            return row
        grant = self._grant(row)
        if not (grant.tokens.is_expiring and grant.tokens.refresh_token):
            return row
        expires_at = grant.tokens.expires_at
        if expires_at is None or seconds_until(expires_at) <= _EARLY_REFRESH_SECONDS:
            return await self._refresh(server, key, grant)
        # The token still works, so a slow or failing provider must not cost the call.
        with suppress(oauth.OAuthError, TimeoutError):
            async with asyncio.timeout(_EARLY_REFRESH_SECONDS):
                return await self._refresh(server, key, grant)
        return row

    async def _refresh(
        self, server: OAuthServer, key: str, stale: Grant
    ) -> ServerConnection | None:
        """It runs as a task of its own, so that a cancelled call cannot lose a rotated token."""
        name = key, stale.tokens.access_token
        if (task := self._refreshes.get(name)) is None:
            task = self._refreshes[name] = asyncio.create_task(self._replace(server, key, stale))

            def forget(done: asyncio.Task[ServerConnection | None]) -> None:
                del self._refreshes[name]
                if not done.cancelled():
                    done.exception()  # Nobody may be waiting, and asyncio would then log it.

            task.add_done_callback(forget)
        return await asyncio.shield(task)

    async def _replace(
        self, server: OAuthServer, key: str, stale: Grant
    ) -> ServerConnection | None:
        client = stale.client
        client_id, secret = await grants.configured_client(self._resolver, server)
        if client_id == client.id and secret and client.secret:
            client = client.model_copy(update={"secret": secret})
        async with self._slot(stale.provider), self._database.long_running.transaction() as tx:
            await tx.execute(_OUTLAST_THE_PROVIDER)
            row = await queries.lock(tx, key)
            if row is None or not self._holds(row, stale):
                return row  # Another worker was first.
            try:
                tokens = await oauth.refresh(stale.provider, client, stale.tokens)
            except oauth.GrantEnded as ended:
                if isinstance(ended, oauth.ClientRejected):
                    if client.kind == "configured":
                        raise  # An administrator can correct it, and the grant may still be good.
                    await grants.forget_client(
                        tx, self._keyring, row.tenant_id, row.server_id, client
                    )
                _mark_ended(tx, row)
            else:
                fresh = Grant(provider=stale.provider, client=client, tokens=tokens)
                row.secrets, row.refreshed_at = grants.seal(self._keyring, fresh), now()
            return row

    @asynccontextmanager
    async def _slot(self, provider: oauth.Provider) -> AsyncIterator[None]:
        """A provider that hangs leaves slots for the others, and its own queue does not grow."""
        its_own = self._provider_slots.setdefault(
            provider.token_endpoint, asyncio.Semaphore(_MAX_REFRESHES_AT_A_PROVIDER)
        )
        async with AsyncExitStack() as held:
            try:
                async with asyncio.timeout(oauth.REQUEST_SECONDS):
                    await held.enter_async_context(its_own)
                    await held.enter_async_context(self._refresh_slots)
            except TimeoutError:
                raise oauth.ProviderUnavailable(
                    "Too many tokens wait to be refreshed by a slow provider. Try again later."
                ) from None
            yield

    async def _end(self, key: str, refused: Grant) -> ServerConnection | None:
        """The server has refused a token that was just refreshed."""
        async with self._database.transaction() as tx:
            row = await queries.lock(tx, key)
            if row and self._holds(row, refused):
                _mark_ended(tx, row)
            elif row and row.secrets:
                raise NotSent("the access token was replaced while the request was under way")
            return row

    async def _want_more(
        self, server: OAuthServer, used: ServerConnection, grant: Grant, challenge: Challenge
    ) -> NotSent:
        scopes = list(challenge.scopes[:MAX_SCOPES])
        if not oauth.can_step_up(grant.tokens, challenge):
            return Unsendable(
                f"The MCP server {server.name!r} wants more access than its provider gives this "
                f"connection ({' '.join(scopes) or 'it names no scope':.300}). Ask the provider's "
                "administrator for it, then revoke the connection and connect again."
            )
        async with self._database.transaction() as tx:
            if (row := await queries.lock(tx, used.key)) and row.consent_id == used.consent_id:
                row.wanted_scopes = list(dict.fromkeys([*scopes, *row.wanted_scopes]))[:MAX_SCOPES]
        return self._not_connected(server, used.key, used, scopes)

    def _holds(self, row: ServerConnection, grant: Grant) -> bool:
        return row.secrets is not None and self._grant(row).tokens == grant.tokens

    def _grant(self, row: ServerConnection) -> Grant:
        assert row.secrets
        try:
            return grants.unseal_grant(self._keyring, row.secrets)
        except Conflict as unreadable:
            raise Unsendable(unreadable.detail) from None

    def _not_connected(
        self,
        server: OAuthServer,
        key: str,
        row: ServerConnection | None,
        scopes: Sequence[str] = (),
    ) -> NotConnected:
        cause: Cause = "more_scope" if scopes else "ended" if row else "never_connected"
        needed = ConsentNeeded(
            server=server.name,
            per=server.auth.per,
            url=f"{self._public_url}/connections?{urlencode({'server': server.name})}",
            cause=cause,
            scopes=list(scopes),
            key=key,
            consent_id=row.consent_id if row else None,
        )
        return NotConnected(needed)


def _mark_ended(tx: Tx, row: ServerConnection) -> None:
    row.secrets = None
    transitions.audit(tx, row, "ended", SYSTEM)


async def _before_sending(work: Awaitable[T]) -> T:
    """Without this, an outage of PostgreSQL would make a call's outcome look unknown."""
    try:
        return await work
    except Exception as error:
        if is_outage(error):
            raise NotSent("the connection's tokens could not be read or stored") from None
        raise
