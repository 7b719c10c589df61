"""The API's view of a surface, and the queries that decide who can see one."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from datetime import datetime

from sqlalchemy import Select, Text, cast, select
from sqlalchemy.dialects.postgresql import ARRAY

from orchestrator.domain.approvals import Reason, Requirement
from orchestrator.domain.errors import NotFound
from orchestrator.domain.facts import Note
from orchestrator.domain.json import JsonObject
from orchestrator.domain.model import Model
from orchestrator.domain.principals import Principal
from orchestrator.domain.runs import Protocol
from orchestrator.engine.calls import mcp_requests
from orchestrator.engine.runs.tables import Run
from orchestrator.engine.surfaces import cards, conversation, totals, votes
from orchestrator.engine.surfaces.tables import Choice, Kind, Surface, SurfaceStatus, Vote
from orchestrator.identity.resources import labels_of
from orchestrator.infra.db.database import Tx
from orchestrator.registry.connections.spec import Per


class ToolCallView(Model):
    name: str
    arguments: JsonObject


class VoteView(Model):
    user_id: str
    decision: Choice
    reason: str | None
    at: datetime
    counts: bool = True
    """False if the voter has stopped being an approver, or had when the surface settled."""


class ConnectView(Model):
    server: str
    per: Per
    url: str
    """The Portal's page where the person connects."""


class SurfaceView(Model):
    id: str
    run_id: str
    root_run_id: str
    kind: Kind
    status: SurfaceStatus
    title: str
    envelopes: list[JsonObject]
    tool_call: ToolCallView | None
    original_arguments: JsonObject | None = None
    """The agent's own arguments, if an approver has replaced them with those of `toolCall`."""
    connect: ConnectView | None = None
    request: str | None = None
    """The beginning of the user's message. Only a `GET` has it, for those who may see it."""
    requested_by: str
    chain: list[str]
    reasons: list[Reason]
    notes: list[Note] = []
    """The facts that policies read about the call, in words."""
    requirements: list[Requirement]
    can_edit: bool
    can_stand: bool
    votes: list[VoteView]
    decision: Choice | None
    created_at: datetime
    expires_at: datetime
    client_gone_at: datetime | None
    """When the calling MCP client was last seen. Set only if it has gone while this is pending."""

    @property
    def message(self) -> str:
        """The text for a client that shows no card."""
        return f"{self.title}: {self.connect.url}" if self.connect else self.title


def visible_surfaces(reader: Principal) -> Select[Surface]:
    query = select(Surface).where(Surface.tenant_id == reader.tenant_id)
    if reader.can_read_all:
        return query
    return query.where(Surface.audience.op("&&")(cast(labels_of(reader), ARRAY(Text))))


async def get(tx: Tx, reader: Principal, surface_id: str) -> SurfaceView:
    surface = await tx.scalar(visible_surfaces(reader).where(Surface.id == surface_id))
    if surface is None:
        raise NotFound(
            f"The request {surface_id!r} does not exist, or is not for you. "
            "Check which account you are signed in with."
        )
    return (await views(tx, [surface], reader))[0]


async def views(
    tx: Tx, surfaces: Sequence[Surface], reader: Principal | None = None
) -> list[SurfaceView]:
    cast_on: defaultdict[str, list[Vote]] = defaultdict(list)
    for vote in await votes.for_surfaces(tx, [surface.id for surface in surfaces]):
        if not vote.void:
            cast_on[vote.surface_id].append(vote)
    gone = await mcp_requests.clients_gone(tx, {s.root_run_id for s in surfaces if s.is_pending})
    notes = await totals.current_notes(tx, surfaces, reader)
    lapsed = await votes.find_lapsed(tx, [(s, cast_on[s.id]) for s in surfaces])
    requests = await conversation.requests(tx, surfaces, reader)
    return [
        _view(
            s,
            cast_on[s.id],
            lapsed,
            gone.get(s.root_run_id) if s.is_pending else None,
            notes[s.id],
            requests.get(s.id),
        )
        for s in surfaces
    ]


async def of_locked(tx: Tx, surface: Surface, reader: Principal | None = None) -> SurfaceView:
    """Shows a surface of a locked run, with this transaction's changes."""
    root, gone = await tx.get_one(Run, surface.root_run_id), {}
    if surface.is_pending and root.protocol is Protocol.CALL:
        gone = await mcp_requests.clients_gone(tx, [root.id])
    notes = (await totals.visible_notes(tx, [surface], reader))[surface.id]
    its_votes = await votes.not_void(tx, surface)
    lapsed = await votes.find_lapsed(tx, [(surface, its_votes)])
    return _view(surface, its_votes, lapsed, gone.get(root.id), notes)


def _view(
    surface: Surface,
    its_votes: list[Vote],
    lapsed: Collection[Vote],
    client_gone_at: datetime | None,
    notes: list[Note],
    request: str | None = None,
) -> SurfaceView:
    card, needed = surface.card, surface.consent_needed
    return SurfaceView(
        id=surface.id,
        run_id=surface.run_id,
        root_run_id=surface.root_run_id,
        kind=surface.kind,
        status=surface.status,
        title=cards.title(surface),
        envelopes=cards.envelopes(surface, its_votes, lapsed, client_gone_at, notes),
        tool_call=ToolCallView(name=card.name, arguments=card.arguments)
        if card and card.name
        else None,
        connect=ConnectView(server=needed.server, per=needed.per, url=needed.url)
        if needed
        else None,
        original_arguments=card.original_arguments if card else None,
        request=request,
        requested_by=surface.user_id,
        chain=surface.chain,
        reasons=card.reasons if card else [],
        notes=notes,
        requirements=surface.requirements,
        can_edit=surface.can_edit,
        can_stand=surface.can_stand,
        votes=[
            VoteView(
                user_id=vote.user_id,
                decision=vote.choice,
                reason=vote.reason,
                at=vote.at,
                counts=vote not in lapsed,
            )
            for vote in its_votes
        ],
        decision=surface.choice,
        created_at=surface.created_at,
        expires_at=surface.expires_at,
        client_gone_at=client_gone_at,
    )
