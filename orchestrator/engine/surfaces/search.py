"""Searches and filters surfaces.

Only what everyone who sees a surface can read is searched. The conversation and the content that a
guardrail holds are not, since a match would reveal them.
"""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from datetime import timedelta

from pydantic import Field
from sqlalchemy import ARRAY, ColumnElement, Integer, Select, Text, any_, cast, func, select, text

from orchestrator.domain import search
from orchestrator.domain.approvals import DAY
from orchestrator.domain.clock import now
from orchestrator.domain.model import Model
from orchestrator.engine.surfaces.tables import Kind, Surface
from orchestrator.infra.db.database import Database, Tx

_FEW = 300
_LONGEST_AGE_SECONDS = 100 * 366 * DAY


class SurfaceFilters(Model):
    q: str | None = Field(
        None,
        max_length=1000,
        description="Words that must all occur in the tool's name, the arguments, the question or "
        "the requester's id, in any letter case.",
    )
    kind: Kind | None = None
    agent_id: str | None = Field(None, description="Any agent in the chain.")
    tool: str | None = None
    requested_by: str | None = None
    older_than_seconds: float | None = Field(None, ge=0, le=_LONGEST_AGE_SECONDS)
    newer_than_seconds: float | None = Field(None, ge=0, le=_LONGEST_AGE_SECONDS)


def update_index(surface: Surface) -> None:
    """Call this whenever the card or the question is set."""
    card, question = surface.card, surface.question
    surface.tool_name = (card and card.name) or None
    shown = [surface.tool_name, card and card.arguments, question and question.prompt]
    surface.search_text, surface.search_keys = search.searchable(
        surface.tenant_id, [surface.user_id, *shown]
    )


@asynccontextmanager
async def reading(database: Database) -> AsyncIterator[Tx]:
    """Opens a transaction in which each statement is planned for its own values.

    PostgreSQL would otherwise reuse one plan for a group that is asked everything and one that is
    asked nothing, and the best plan for either reads every surface for the other.
    """
    async with database.transaction() as tx:
        await tx.execute(text("set local plan_cache_mode = force_custom_plan"))
        yield tx


async def filtered(
    tx: Tx, tenant_id: str, query: Select[Surface], filters: SurfaceFilters
) -> Select[Surface]:
    for column, value in (
        (Surface.kind, filters.kind),
        (Surface.tool_name, filters.tool),
        (Surface.user_id, filters.requested_by),
    ):
        if value:
            query = query.where(column == value)
    if filters.agent_id:
        query = query.where(any_(Surface.chain) == filters.agent_id)
    if (seconds := filters.older_than_seconds) is not None:
        query = query.where(Surface.created_at <= now() - timedelta(seconds=seconds))
    if (seconds := filters.newer_than_seconds) is not None:
        query = query.where(Surface.created_at > now() - timedelta(seconds=seconds))
    words = search.words_of(filters.q or "")
    if keys := search.trigrams(tenant_id, words):
        candidate = _has_keys(keys) | _has_keys([search.unindexed_key(tenant_id)])
        query = await narrowed(tx, query, candidate)
    return query.where(*(func.strpos(Surface.search_text, word) > 0 for word in words))


async def narrowed(tx: Tx, query: Select[Surface], implied: ColumnElement[bool]) -> Select[Surface]:
    """Speeds up a query by an indexed condition that all its results meet.

    If few surfaces meet it, only those are read. If many do, reading in the list's order soon fills
    a page. PostgreSQL's estimates for arrays are too rough to tell the two cases apart.
    """
    ids = list(await tx.scalars(select(Surface.id).where(implied).limit(_FEW + 1)))
    return query if len(ids) > _FEW else query.where(Surface.id == any_(cast(ids, ARRAY(Text))))


def _has_keys(keys: list[int]) -> ColumnElement[bool]:
    return Surface.search_keys.op("@>", is_comparison=True)(cast(keys, ARRAY(Integer)))
