"""Queries the surfaces that wait for a person. The filters are `Ballot.admits` in SQL."""

from datetime import datetime
from itertools import product
from typing import Self

from sqlalchemy import ColumnElement, Select, Text, and_, cast, or_, select, true, tuple_
from sqlalchemy.dialects.postgresql import ARRAY

from orchestrator.domain.approvals import Person
from orchestrator.domain.json import compact
from orchestrator.domain.model import Model
from orchestrator.domain.principals import Principal
from orchestrator.engine.surfaces import views, votes
from orchestrator.engine.surfaces.tables import Kind, Surface, SurfaceStatus, Vote
from orchestrator.infra.db.database import Tx
from orchestrator.infra.db.paging import Page, Paging, cursor_at, position_of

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
        )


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
    admitted = (_admits(person, *terms) for terms in product((False, True), repeat=2))
    return open_to_people(reader).where(or_(*admitted), ~voted.exists())


async def most_urgent(
    tx: Tx, reader: Principal, query: Select[Surface], paging: Paging
) -> Page[InboxEntry]:
    urgency = (Surface.expires_at, Surface.seq)
    if paging.cursor:
        last = select(*urgency).filter_by(
            tenant_id=reader.tenant_id, seq=position_of(paging.cursor)
        )
        query = query.where(tuple_(*urgency) > last.correlate(None).scalar_subquery())
    rows = list(await tx.scalars(query.order_by(*urgency).limit(paging.limit + 1)))
    shown = rows[: paging.limit]
    cursor = cursor_at(shown[-1].seq) if len(rows) > len(shown) else None
    return Page([InboxEntry.of(surface) for surface in shown], cursor)


def _term(label: str, unless_requester: bool, unless_newer: bool) -> str:
    return f"{unless_requester:d}{unless_newer:d} {label}"


def _admits(person: Person, unless_requester: bool, unless_newer: bool) -> ColumnElement[bool]:
    terms = [_term(label, unless_requester, unless_newer) for label in person.labels]
    is_another = and_(Surface.owner_id != person.id, Surface.user_id != person.id)
    return and_(
        Surface.asked.op("&&", is_comparison=True)(cast(terms, ARRAY(Text))),
        is_another if unless_requester else true(),
        Surface.requested_at >= person.since if unless_newer else true(),
    )
