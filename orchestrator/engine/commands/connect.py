"""Connects a person to an MCP server, and lets the calls that waited for it go on."""

from contextlib import suppress
from dataclasses import dataclass

from sqlalchemy import Select, select

from orchestrator.domain.errors import Forbidden, Problem
from orchestrator.domain.model import Id, Model, Name
from orchestrator.domain.principals import Principal, Role
from orchestrator.engine.commands.single_call_runs import WaitingForPerson
from orchestrator.engine.gateway.connections import ConnectRequests
from orchestrator.engine.runs import queries
from orchestrator.engine.surfaces import run_status
from orchestrator.engine.surfaces.surfaces import Surfaces
from orchestrator.engine.surfaces.tables import Kind, Surface, SurfaceStatus
from orchestrator.infra.db.database import Database, Tx
from orchestrator.infra.outbox.outbox import Outbox, Topic
from orchestrator.infra.resources.change import Change
from orchestrator.infra.resources.configuration import Configuration
from orchestrator.registry.connections.consents import Callback, Consents, StartedConsent
from orchestrator.registry.connections.queries import key_of
from orchestrator.registry.connections.spec import OAuthServer
from orchestrator.registry.connections.tables import ServerConnection
from orchestrator.registry.credentials.resolver import StaticScope
from orchestrator.registry.tools.catalogue import Catalogue
from orchestrator.registry.tools.resources import Servers


class ConnectRequest(Model):
    surface_id: Id | None = None
    """The `connect` surface that this is for. Somebody else's is refused."""
    on_behalf_of: Name | None = None
    """For a service: the user that it names in its runs."""


@dataclass(frozen=True)
class WaitingToConnect(WaitingForPerson):
    url: str


async def with_connect_link(tx: Tx, wait: WaitingForPerson | None) -> WaitingForPerson | None:
    """Adds the link if what a single call waits for is a connection."""
    surface = await tx.get(Surface, wait.surface_id) if wait and wait.surface_id else None
    if surface and surface.consent_needed:
        return WaitingToConnect(surface.id, surface.consent_needed.url)
    return wait


class Connector:
    def __init__(
        self,
        database: Database,
        outbox: Outbox,
        consents: Consents,
        requests: ConnectRequests,
        configuration: Configuration,
        catalogue: Catalogue,
    ):
        self._database = database
        self._outbox = outbox
        self.consents = consents
        self._requests = requests
        self._configuration = configuration
        self._catalogue = catalogue

    async def begin(
        self, actor: Principal, name: str, request: ConnectRequest, *, is_signed_in: bool
    ) -> StartedConsent:
        if request.on_behalf_of:
            actor.require(Role.SERVICE, to="act on behalf of someone")
        user_id = request.on_behalf_of or actor.id
        async with self._database.reading() as tx:
            server = await self.consents.server(tx, actor.tenant_id, name)
            if request.surface_id:
                who = StaticScope(actor.tenant_id, None, user_id, actor.id)
                _require_own(await tx.get(Surface, request.surface_id), key_of(server, who))
        return await self.consents.begin(actor, server, user_id, is_signed_in=is_signed_in)

    async def finish(self, callback: Callback) -> ServerConnection:
        consent = await self.consents.redeem(callback)
        async with self._database.transaction() as tx:
            connection, person = await self.consents.store(tx, consent)
            waiting = await _waiting_for(tx, connection)
            # Their calls then find the connection themselves, even if this process stops here.
            for run_id in {surface.run_id for surface in waiting}:
                self._outbox.send(tx, Topic.RUN_STEERED, run_id)
        for each in waiting:
            async with self._database.transaction() as tx:
                run = await queries.lock(tx, each.run_id)
                surface = await tx.get_one(Surface, each.id)
                await self._requests.settle_if_connected(tx, run, surface, person.id)
                await run_status.refresh(tx, run)
        if person.is_admin:
            # Tools may have been registered while nobody could list them.
            with suppress(Problem):
                await self._configuration.change(person, self._catalogue.pin_missing)
        return connection


def _require_own(surface: Surface | None, key: str) -> None:
    if not (surface and surface.consent_needed and surface.consent_needed.key == key):
        raise Forbidden(
            "That is not your request to connect to this server. Only the user of its call can "
            "consent, and a service names that user as `onBehalfOf`."
        )


async def withdraw_outdated_requests(surfaces: Surfaces, servers: Servers, change: Change) -> None:
    """A configuration rule. A call whose server has changed is decided again."""
    if not change.touched("mcpServers"):
        return
    tx = change.tx
    current = await servers.addresses(tx, change.tenant_id)
    for surface in list(await tx.scalars(_pending(change.tenant_id))):
        assert surface.consent_needed
        server = current.get(surface.consent_needed.server)
        who = StaticScope(surface.tenant_id, None, surface.user_id, surface.owner_id)
        if isinstance(server, OAuthServer) and key_of(server, who) == surface.consent_needed.key:
            continue
        run = await queries.lock(tx, surface.run_id)
        await tx.refresh(surface)
        if surface.is_pending:
            await surfaces.withdraw(tx, run, surface)
            await run_status.refresh(tx, run)


def _pending(tenant_id: str) -> Select[Surface]:
    pending = select(Surface).filter_by(tenant_id=tenant_id, status=SurfaceStatus.PENDING)
    return pending.filter_by(kind=Kind.CONNECT).order_by(Surface.seq)


async def _waiting_for(tx: Tx, connection: ServerConnection) -> list[Surface]:
    pending = _pending(connection.tenant_id)
    if connection.account_id:
        pending = pending.filter_by(owner_id=connection.account_id, user_id=connection.user_id)
    return [
        surface
        for surface in await tx.scalars(pending)
        if surface.consent_needed and surface.consent_needed.key == connection.key
    ]
