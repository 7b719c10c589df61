"""Queries what waits for a person, and what they decided. Who may answer is `Ballot` in SQL."""

from datetime import datetime
from itertools import product
from typing import Self

from sqlalchemy import ColumnElement, Select, Text, and_, cast, or_, select, true, tuple_
from sqlalchemy.dialects.postgresql import ARRAY

from orchestrator.domain.approvals import Person
from orchestrator.domain.errors import NotFound
from orchestrator.domain.json import compact
from orchestrator.domain.model import Model
from orchestrator.domain.principals import Principal
from orchestrator.engine.surfaces import search, views, votes
from orchestrator.engine.surfaces.tables import Choice, Kind, Surface, SurfaceStatus, Vote
from orchestrator.infra.db.database import Tx
from orchestrator.infra.db.paging import (
    Page,
    Paging,
    time_and_position_of,
    time_cursor_at,
)
from orchestrator.registry.tools.tables import APPROVE_RELEASE

URGENCY = (Surface.expires_at, Surface.seq)

_PREVIEW_CHARACTERS = 160


class InboxEntry(Model):
    id: str
    kind: Kind
    agent_id: str
    tool_name: str | None
    preview: str
    """The start of the arguments, or of the question."""
    requested_by: str
    expires_at: datetime
    selectable: bool
    """Whether it is a call's approval, which a list of calls can show in full."""

    @classmethod
    def of(cls, surface: Surface) -> Self:
        card, question = surface.card, surface.question
        arguments = card.arguments.items() if card else ()
        listed = ", ".join(f"{name}: {compact(value)}" for name, value in arguments)
        text = question.prompt if question else listed
        return cls(
            id=surface.id,
            kind=surface.kind,
            agent_id=surface.chain[-1],
            tool_name=card.name if card else None,
            preview=text if len(text) <= _PREVIEW_CHARACTERS else f"{text[:_PREVIEW_CHARACTERS]}…",
            requested_by=surface.user_id,
            expires_at=surface.expires_at,
            selectable=is_selectable(surface),
        )


class HistoryEntry(Model):
    entry: InboxEntry
    vote: Choice
    """Your own answer. The surface may have ended otherwise, or may still wait for others."""
    reason: str | None
    voted_at: datetime
    status: SurfaceStatus
    decision: Choice | None


def is_selectable(surface: Surface) -> bool:
    """Whether the surface may be answered together with others.

    A release or a changed tool may not, because the approver must read more than its arguments.
    """
    if surface.kind is not Kind.TOOL_APPROVAL or not surface.card:
        return False
    return surface.card.name != APPROVE_RELEASE and not surface.card.changed_tool


def answerer_terms(surface: Surface) -> list[str]:
    """Returns the search terms that say who may answer, for the column `Surface.asked`."""
    return sorted(
        {
            _term(label, requirement.exclude_requester, bool(requirement.policy))
            for requirement in surface.requirements
            for label in requirement.audience(surface.escalated_seconds)
        }
    )


def open_to_people(reader: Principal) -> Select[Surface]:
    pending = views.visible_surfaces(reader).filter_by(status=SurfaceStatus.PENDING)
    return pending.where(Surface.kind != Kind.CLIENT_TOOL)


async def waiting_for(tx: Tx, reader: Principal) -> Select[Surface]:
    """Selects the surfaces that the reader may answer and has not yet voted on."""
    (person,) = await votes.load_voters(tx, reader.tenant_id, [reader.id])
    voted = select(Vote).where(Vote.surface_id == Surface.id, Vote.user_id == reader.id)
    conditions = list(product((False, True), repeat=2))
    admitted = or_(*(_admits(person, *each) for each in conditions))
    query = open_to_people(reader).where(admitted, ~voted.exists())
    terms = [_term(label, *each) for label in person.labels for each in conditions]
    is_pending = and_(
        Surface.tenant_id == reader.tenant_id, Surface.status == SurfaceStatus.PENDING
    )
    return await search.narrowed(tx, query, and_(is_pending, _asks(terms)))


async def after(
    tx: Tx, reader: Principal, query: Select[Surface], surface_id: str
) -> Select[Surface]:
    """Keeps what is less urgent than this surface, which may have left the inbox."""
    its_place = views.visible_surfaces(reader).with_only_columns(*URGENCY)
    place = (await tx.execute(its_place.where(Surface.id == surface_id))).first()
    if place is None:
        raise NotFound(f"You have no surface with the id {surface_id!r}.")
    return query.where(tuple_(*URGENCY) > tuple(place))


async def most_urgent(tx: Tx, query: Select[Surface], paging: Paging) -> Page[InboxEntry]:
    if paging.cursor:
        query = query.where(tuple_(*URGENCY) > time_and_position_of(paging.cursor))
    rows = list(await tx.scalars(query.order_by(*URGENCY).limit(paging.limit + 1)))
    shown = rows[: paging.limit]
    cursor = time_cursor_at(shown[-1].expires_at, shown[-1].seq) if len(rows) > len(shown) else None
    return Page([InboxEntry.of(surface) for surface in shown], cursor)


async def history(
    tx: Tx, reader: Principal, filters: search.SurfaceFilters, paging: Paging
) -> Page[HistoryEntry]:
    """Returns the reader's answers, the latest first, on surfaces that they may still see."""
    seen = views.visible_surfaces(reader).where(Surface.kind != Kind.CLIENT_TOOL)
    found = await search.filtered(tx, reader.tenant_id, seen, filters)
    query = found.add_columns(Vote).where(Vote.surface_id == Surface.id, Vote.user_id == reader.id)
    if paging.cursor:
        at, seq = time_and_position_of(paging.cursor)
        query = query.where(Vote.at <= at, tuple_(Vote.at, Surface.seq) < (at, seq))
    latest = query.order_by(Vote.at.desc(), Surface.seq.desc())
    rows = list(await tx.execute(latest.limit(paging.limit + 1)))
    shown = rows[: paging.limit]
    entries = [
        HistoryEntry(
            entry=InboxEntry.of(surface),
            vote=vote.choice,
            reason=vote.reason,
            voted_at=vote.at,
            status=surface.status,
            decision=surface.choice,
        )
        for surface, vote in shown
    ]
    has_more = len(rows) > len(shown)
    return Page(
        entries, time_cursor_at(entries[-1].voted_at, shown[-1][0].seq) if has_more else None
    )


def _asks(terms: list[str]) -> ColumnElement[bool]:
    return Surface.asked.op("&&", is_comparison=True)(cast(terms, ARRAY(Text)))


def _term(label: str, unless_requester: bool, unless_newer: bool) -> str:
    return f"{unless_requester:d}{unless_newer:d} {label}"


def _admits(person: Person, unless_requester: bool, unless_newer: bool) -> ColumnElement[bool]:
    terms = [_term(label, unless_requester, unless_newer) for label in person.labels]
    is_another = and_(Surface.owner_id != person.id, Surface.user_id != person.id)
    return and_(
        _asks(terms),
        is_another if unless_requester else true(),
        Surface.requested_at >= person.since if unless_newer else true(),
    )
