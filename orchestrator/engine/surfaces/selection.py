"""Shows several calls at once, so that a person sees each before answering them together."""

import json
from collections.abc import Sequence

from orchestrator.domain.model import Model
from orchestrator.domain.principals import Principal
from orchestrator.engine.calls import mcp_requests
from orchestrator.engine.surfaces import inbox, totals
from orchestrator.engine.surfaces.tables import CallCard, Surface
from orchestrator.infra.db.database import Tx


class SelectedArgument(Model):
    """Values are JSON text, as in a briefing. Null means that the argument is omitted."""

    name: str
    value: str | None
    before_edit: str | None


class SelectedCall(Model):
    entry: inbox.InboxEntry
    arguments: list[SelectedArgument]
    notes: list[str]
    """The facts that policies read about the call, in words."""
    reasons: list[str]
    client_gone: bool


class Selection(Model):
    items: list[SelectedCall]
    """Those of the given surfaces that are `selectable` and still wait for your answer."""


async def get_selection(tx: Tx, reader: Principal, ids: Sequence[str]) -> Selection:
    query = (await inbox.waiting_for(tx, reader)).where(Surface.id.in_(ids))
    surfaces = list(await tx.scalars(query.order_by(*inbox.URGENCY)))
    notes = await totals.current_notes(tx, surfaces, reader)
    gone = await mcp_requests.clients_gone(tx, {surface.root_run_id for surface in surfaces})
    return Selection(
        items=[
            SelectedCall(
                entry=inbox.InboxEntry.of(surface),
                arguments=_arguments(card),
                notes=[note.text for note in notes[surface.id]],
                reasons=[reason.message for reason in card.reasons],
                client_gone=surface.root_run_id in gone,
            )
            for surface in surfaces
            if (card := surface.card) and inbox.is_selectable(surface)
        ]
    )


def _arguments(card: CallCard) -> list[SelectedArgument]:
    unedited = card.arguments if card.original_arguments is None else card.original_arguments
    given, before = (
        {name: json.dumps(value, ensure_ascii=False, indent=2) for name, value in each.items()}
        for each in (card.arguments, unedited)
    )
    return [
        SelectedArgument(name=name, value=given.get(name), before_edit=before.get(name))
        for name in given | before
    ]
