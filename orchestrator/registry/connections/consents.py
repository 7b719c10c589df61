"""Takes a person to a server's provider, and stores the tokens that they come back with."""

import hmac
import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import timedelta

from pydantic import BaseModel
from sqlalchemy import delete, or_, select
from sqlalchemy.dialects.postgresql import insert

from orchestrator.domain.calls import Challenge
from orchestrator.domain.clock import now
from orchestrator.domain.errors import Conflict, Forbidden, Invalid, NotFound, Unreachable
from orchestrator.domain.principals import SYSTEM, Principal
from orchestrator.identity.tables import User
from orchestrator.identity.tokens import digest_of
from orchestrator.infra.clients import oauth
from orchestrator.infra.db.database import Database, Tx
from orchestrator.infra.db.tables import new_id
from orchestrator.infra.keyring import Keyring
from orchestrator.infra.resources.resource import find
from orchestrator.registry.connections import grants, queries, transitions
from orchestrator.registry.connections.grants import Grant
from orchestrator.registry.connections.spec import OAuthServer
from orchestrator.registry.connections.tables import PendingConsent, ServerClient, ServerConnection
from orchestrator.registry.credentials.resolver import CredentialResolver, StaticScope
from orchestrator.registry.tools.resources import Servers
from orchestrator.registry.tools.tables import Server

CALLBACK_PATH = "/api/connections/callback"
CLIENT_DOCUMENT_PATH = "/api/connections/client.json"
LIFETIME = timedelta(minutes=15)
MAX_PENDING = 20
"""For each user. A further one ends their oldest."""


class _Request(BaseModel):
    provider: oauth.Provider
    client: oauth.Client
    authorization: oauth.Authorization
    steps_up_from: oauth.Tokens | None


@dataclass(frozen=True, repr=False)
class StartedConsent:
    url: str
    state: str
    cookie: str


@dataclass(frozen=True, repr=False)
class Callback:
    """What a browser brings back from the provider."""

    state: str
    code: str
    issuer: str | None
    error: str | None
    cookie: str
    visitor: Principal | None
    """Who is signed in to that browser."""


@dataclass(frozen=True, repr=False)
class Consent:
    pending: PendingConsent
    grant: Grant


class Consents:
    def __init__(
        self,
        database: Database,
        keyring: Keyring,
        servers: Servers,
        resolver: CredentialResolver,
        public_url: str,
    ):
        self._database = database
        self._keyring = keyring
        self._servers = servers
        self._resolver = resolver
        self._redirect_uri = public_url + CALLBACK_PATH
        self._document_url = public_url + CLIENT_DOCUMENT_PATH

    def client_document(self) -> dict[str, object]:
        return dict(oauth.client_document(self._document_url, self._redirect_uri))

    async def server(self, tx: Tx, tenant_id: str, name: str) -> OAuthServer:
        row = await find(tx, Server, tenant_id, name)
        if row is None:
            raise NotFound(f"There is no MCP server {name!r} under `mcpServers`.")
        if not isinstance(server := self._servers.address(row), OAuthServer):
            raise Invalid(
                f"The MCP server {name!r} does not use OAuth. An administrator can give it "
                "`auth: {type: oauth, per: user}`."
            )
        return server

    async def begin(
        self, actor: Principal, server: OAuthServer, user_id: str, *, is_signed_in: bool
    ) -> StartedConsent:
        if server.auth.per == "tenant":
            actor.require(to="connect a server for the whole tenant")
        key = queries.key_of(server, StaticScope(actor.tenant_id, None, user_id, actor.id))
        with _as_problems():
            request = await self._request(server, key)
        begun = StartedConsent(
            request.authorization.url, request.authorization.state, secrets.token_urlsafe(32)
        )
        async with self._database.transaction() as tx:
            await self._lock_server(tx, server.tenant_id, server.id)
            await self._keep_client(tx, server, request.client)
            await transitions.drop(
                tx,
                server.tenant_id,
                SYSTEM,
                ServerConnection.server_id == server.id,
                ServerConnection.issuer != request.provider.issuer,
            )
            await _make_room(tx, actor, user_id)
            tx.add(
                PendingConsent(
                    state_digest=digest_of(begun.state),
                    cookie_digest=digest_of(begun.cookie),
                    tenant_id=actor.tenant_id,
                    server_id=server.id,
                    account_id=actor.id,
                    user_id=user_id,
                    key=key,
                    needs_sign_in=is_signed_in,
                    secrets=grants.seal(self._keyring, request),
                    expires_at=now() + LIFETIME,
                )
            )
        return begun

    async def _request(self, server: OAuthServer, key: str) -> _Request:
        async with self._database.reading() as tx:
            known = await tx.get(ServerClient, (server.tenant_id, server.id))
            row = await tx.find(ServerConnection, key=key)
        client_id, secret = await grants.configured_client(self._resolver, server)
        provider = await oauth.discover(server.url)
        client = await oauth.get_client(
            provider,
            self._redirect_uri,
            previous=oauth.Client.model_validate(self._keyring.unseal(known.secrets))
            if known
            else None,
            client_id=client_id,
            client_secret=secret,
            document_url=self._document_url,
        )
        held, challenge = None, None
        if row and row.secrets and row.issuer == provider.issuer:
            held = grants.unseal_grant(self._keyring, row.secrets).tokens
            if row.wanted_scopes:
                wanted = tuple(row.wanted_scopes)
                challenge = Challenge(
                    resource_metadata=None, scopes=wanted, insufficient_scope=True
                )
        scopes = oauth.choose_scopes(
            provider, configured=tuple(server.auth.scopes or ()), challenge=challenge, previous=held
        )
        return _Request(
            provider=provider,
            client=client,
            authorization=oauth.begin(provider, client, scopes),
            steps_up_from=held if challenge else None,
        )

    async def _keep_client(self, tx: Tx, server: OAuthServer, client: oauth.Client) -> None:
        sealed = {"secrets": grants.seal(self._keyring, client)}
        new = insert(ServerClient).values(tenant_id=server.tenant_id, server_id=server.id, **sealed)
        await tx.execute(
            new.on_conflict_do_update(index_elements=["tenant_id", "server_id"], set_=sealed)
        )

    async def redeem(self, callback: Callback) -> Consent:
        """Exchanges the code. Only the browser that began can use a state, and only once."""
        async with self._database.transaction() as tx:
            pending = await tx.get(PendingConsent, digest_of(callback.state), with_for_update=True)
            if pending is None or not _belongs_to(pending, callback):
                raise _start_again("It was begun in another browser, has expired, or was used.")
            await tx.delete(pending)
        request = _Request.model_validate(self._keyring.unseal(pending.secrets))
        with _as_problems():
            try:
                tokens = await oauth.finish(
                    request.provider,
                    request.client,
                    request.authorization,
                    code=callback.code,
                    iss=callback.issuer,
                    error=callback.error,
                    previous=request.steps_up_from,
                )
            except oauth.ClientRejected:
                async with self._database.transaction() as tx:
                    await grants.forget_client(
                        tx, self._keyring, pending.tenant_id, pending.server_id, request.client
                    )
                raise
        grant = Grant(provider=request.provider, client=request.client, tokens=tokens)
        return Consent(pending, grant)

    async def store(self, tx: Tx, consent: Consent) -> tuple[ServerConnection, Principal]:
        """Returns the connection, and the person who made it."""
        pending, grant = consent.pending, consent.grant
        tenant_id, holder = pending.tenant_id, (pending.user_id, pending.account_id)
        server = await self._lock_server(tx, tenant_id, pending.server_id)
        user = await tx.get(User, (tenant_id, pending.account_id), with_for_update={"read": True})
        if user is None or queries.key_of(server, StaticScope(tenant_id, None, *holder)) != (
            pending.key
        ):
            raise _start_again("The server's settings or your account changed meanwhile.")
        person = Principal(tenant_id, user.id, frozenset(user.spec.roles))
        is_shared = server.auth.per == "tenant"
        if is_shared:
            person.require(to="connect a server for the whole tenant")
        await queries.lock_consents(tx, pending.key)
        row = await queries.lock(tx, pending.key) or ServerConnection(
            id=new_id(),
            key=pending.key,
            tenant_id=tenant_id,
            server_id=server.id,
            server_name=server.name,
            account_id=None if is_shared else pending.account_id,
            user_id=None if is_shared else pending.user_id,
        )
        row.issuer, row.secrets = grant.provider.issuer, grants.seal(self._keyring, grant)
        row.consent_id, row.created_at, row.refreshed_at = new_id(), now(), None
        row.scopes, row.wanted_scopes = list(grant.tokens.scopes), []
        tx.add(row)
        transitions.audit(tx, row, "connected", person.id)
        return row, person

    async def _lock_server(self, tx: Tx, tenant_id: str, id: str) -> OAuthServer:
        row = await tx.get(Server, (tenant_id, id), with_for_update={"read": True})
        if row is None or not isinstance(server := self._servers.address(row), OAuthServer):
            raise _start_again("The server's settings changed meanwhile.")
        return server

    async def revoke(self, actor: Principal, id: str) -> None:
        """Deletes the connection, and then asks its provider to end the grant."""
        reach = queries.in_tenant(actor.tenant_id) if actor.is_admin else queries.held_by(actor)
        async with self._database.transaction() as tx:
            if (row := await tx.scalar(reach.filter_by(id=id).with_for_update())) is None:
                raise NotFound(f"You have no connection with the id {id!r}.")
            await tx.delete(row)
            transitions.audit(tx, row, "revoked", actor.id)
        if row.secrets:
            with suppress(Conflict):  # One that no key opens must still be deletable.
                grant = grants.unseal_grant(self._keyring, row.secrets)
                await oauth.revoke(grant.provider, grant.client, grant.tokens)


def _belongs_to(pending: PendingConsent, callback: Callback) -> bool:
    visitor = callback.visitor
    is_same_user = (
        (visitor.tenant_id, visitor.id) == (pending.tenant_id, pending.account_id)
        if visitor
        else not pending.needs_sign_in
    )
    is_same_browser = hmac.compare_digest(pending.cookie_digest, digest_of(callback.cookie))
    return is_same_user and is_same_browser and pending.expires_at > now()


async def _make_room(tx: Tx, actor: Principal, user_id: str) -> None:
    own = {"tenant_id": actor.tenant_id, "account_id": actor.id}
    theirs = select(PendingConsent.state_digest).filter_by(**own, user_id=user_id)
    oldest = theirs.order_by(PendingConsent.expires_at.desc()).offset(MAX_PENDING - 1)
    is_over = or_(PendingConsent.expires_at < now(), PendingConsent.state_digest.in_(oldest))
    await tx.execute(delete(PendingConsent).filter_by(**own).where(is_over))


def _start_again(cause: str) -> Forbidden:
    return Forbidden(f"Nothing was connected. {cause} Start again.", code="wrong_browser")


@contextmanager
def _as_problems() -> Iterator[None]:
    try:
        yield
    except oauth.ConsentRefused as refusal:
        raise Forbidden(str(refusal), code="consent_denied") from None
    except oauth.OAuthError as fault:
        raise Unreachable(str(fault), code="provider_error") from None
