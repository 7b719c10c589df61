"""Makes a call wait until a person has connected to its MCP server."""

from sqlalchemy import func, select

from orchestrator.domain.approvals import Approvers, Requirement, default_requirement
from orchestrator.domain.calls import CallError, CallStatus
from orchestrator.domain.principals import SYSTEM
from orchestrator.domain.temporal import Wait
from orchestrator.engine.calls import ledger, open_calls, transitions
from orchestrator.engine.calls.tables import Call
from orchestrator.engine.runs.tables import Run
from orchestrator.engine.surfaces.surfaces import Surfaces, audit
from orchestrator.engine.surfaces.tables import CallCard, Choice, Kind, Surface, SurfaceStatus
from orchestrator.infra.audit.trail import EventType
from orchestrator.infra.db.database import Tx
from orchestrator.infra.db.tables import new_id
from orchestrator.registry.connections import queries
from orchestrator.registry.connections.errors import ConsentNeeded
from orchestrator.registry.connections.tables import ServerConnection

MAX_REQUESTS = 5
"""How often one call asks for consent. A server may refuse every token that it is given."""
_WAIT_FOR_CHANGE_SECONDS = 1


class ConnectRequests:
    def __init__(self, surfaces: Surfaces):
        self._surfaces = surfaces

    async def obstacle(self, tx: Tx, run: Run, call: Call) -> str | None:
        """Returns why nobody can be asked, if that is so."""
        if run.rehearsal:
            return "An evaluation asks nobody."
        if run.is_preview:
            return "A preview asks nobody to connect."
        asked = select(func.count()).select_from(Surface)
        asked = asked.filter_by(run_id=run.id, call_id=call.id, kind=Kind.CONNECT)
        if (await tx.scalar(asked) or 0) >= MAX_REQUESTS:
            return f"This call has asked {MAX_REQUESTS} times, so check the server's `auth`."
        if await open_calls.has_too_many_waiting(tx, run):
            return f"{open_calls.MAX_WAITING:,} of your calls already wait for people."
        return None

    async def ask(self, tx: Tx, run: Run, call: Call, needed: ConsentNeeded) -> Wait:
        # A change of the server withdraws the requests that it sees, so none may open beside it.
        is_current = await queries.hold_key(tx, needed.server, run) == needed.key
        await queries.lock_consents(tx, needed.key)
        if run.cancelled_by or await _has_new_consent(tx, needed):
            _return_to_admission(call)
            return Wait(seconds=0)
        if not is_current:
            _return_to_admission(call)
            cause = f"The MCP server {needed.server!r} is being changed."
            return ledger.delay(tx, run, call, _WAIT_FOR_CHANGE_SECONDS, cause)
        id = new_id()
        needed = needed.model_copy(update={"url": f"{needed.url}&surface={id}"})
        card = CallCard.of(call.tool_name, call.salted_arguments, [])
        owner = Requirement(approvers=Approvers(users=[run.owner_id]), exclude_requester=False)
        surface = await self._surfaces.open(
            tx,
            run,
            Kind.CONNECT,
            [owner if needed.per == "user" else default_requirement(None)],
            id=id,
            call_id=call.id,
            card=card.model_copy(update={"connect": needed}),
            requested_at=call.created_at,
        )
        transitions.move(call, CallStatus.WAITING)
        transitions.wait_on(call, surface.id)
        return await self._surfaces.apply_deadlines(tx, run, surface) or Wait(surface.id, 0)

    async def settle_if_connected(self, tx: Tx, run: Run, surface: Surface, actor_id: str) -> None:
        needed = surface.consent_needed
        if needed and surface.is_pending and await _has_new_consent(tx, needed):
            data = {"decision": Choice.CONNECTED, "context_keys": []}
            audit(tx, run, surface, EventType.SURFACE_RESOLVE, actor_id, data)
            await self._surfaces.resolve(tx, run, surface, Choice.CONNECTED)

    async def apply_decision(self, tx: Tx, run: Run, call: Call, surface: Surface) -> Wait | None:
        """Returns the call to admission once there is a connection."""
        assert surface.consent_needed
        # The process that stored the consent may have stopped before it settled this surface.
        await self.settle_if_connected(tx, run, surface, SYSTEM)
        if wait := await self._surfaces.apply_deadlines(tx, run, surface):
            return wait
        server = f"the MCP server {surface.consent_needed.server!r}"
        if surface.status is SurfaceStatus.CANCELLED:
            ledger.cancel(tx, run, call)
        elif surface.status is SurfaceStatus.EXPIRED:
            ledger.fail(tx, run, call, CallError.EXPIRED, f"Nobody connected to {server} in time.")
        elif surface.choice in (Choice.CONNECTED, Choice.OVERTAKEN):
            transitions.move(call, CallStatus.DECLARED)
        else:
            message = f"The request to connect to {server} was declined."
            ledger.fail(tx, run, call, CallError.REJECTED, message)
        return None


def _return_to_admission(call: Call) -> None:
    if call.status is not CallStatus.DECLARED:
        transitions.move(call, CallStatus.DECLARED)


async def _has_new_consent(tx: Tx, needed: ConsentNeeded) -> bool:
    row = await tx.find(ServerConnection, key=needed.key)
    return row is not None and row.consent_id != needed.consent_id
