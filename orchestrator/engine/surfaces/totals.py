"""Shows the totals on cards: only to those who may answer or audit, and as they are now.

A total includes other people's calls, and those go on while people decide.
"""

from collections import defaultdict
from collections.abc import Sequence
from decimal import Decimal

from sqlalchemy import select

from orchestrator.domain.facts import TOTALS, Note, family_of, total_fact
from orchestrator.domain.principals import Principal
from orchestrator.engine.calls.tables import Call
from orchestrator.engine.calls.totals import subject_of
from orchestrator.engine.runs.tables import Run
from orchestrator.engine.surfaces import votes
from orchestrator.engine.surfaces.tables import Kind, Surface, SurfaceStatus
from orchestrator.governance.totals import entries, sentences, shares
from orchestrator.governance.totals.shares import Subject, Uncountable
from orchestrator.governance.totals.tables import Total
from orchestrator.infra.db.database import Tx
from orchestrator.infra.resources.resource import in_tenant


async def visible_notes(
    tx: Tx, surfaces: Sequence[Surface], reader: Principal | None
) -> dict[str, list[Note]]:
    """Returns the stored notes that the reader may see, by the surface's id.

    No reader stands for whoever follows the run, such as its requester or a calling agent.
    """
    notes = {s.id: list(s.card.notes) if s.card else [] for s in surfaces}
    with_totals = [s for s in surfaces if any(map(_is_total, notes[s.id]))]
    if not with_totals or (reader and reader.can_read_all):
        return notes
    voters = await votes.load_voters(tx, reader.tenant_id, [reader.id]) if reader else []
    for surface in with_totals:
        if not any(map(surface.ballot.is_eligible, voters)):
            notes[surface.id] = [note for note in notes[surface.id] if not _is_total(note)]
    return notes


def _is_total(note: Note) -> bool:
    return family_of(note.fact) == TOTALS


async def current_notes(
    tx: Tx, surfaces: Sequence[Surface], reader: Principal | None
) -> dict[str, list[Note]]:
    """Like `visible_notes`, with pending cards' totals read again. All are of one tenant."""
    notes = await visible_notes(tx, surfaces, reader)
    showing: defaultdict[str, list[Surface]] = defaultdict(list)
    for surface in surfaces:
        for note in notes[surface.id]:
            if surface.is_pending and _is_total(note):
                showing[note.fact].append(surface)
    if not showing:
        return notes
    tenant_id = surfaces[0].tenant_id
    stored = await tx.scalars(in_tenant(Total, tenant_id))
    totals = {fact: total for total in stored if (fact := total_fact(total.key)) in showing}
    tools = {name for total in totals.values() for name in total.spec.tools}
    tools |= {s.card.name for shown in showing.values() for s in shown if s.card and s.card.name}
    waiting = await _waiting_calls(tx, tenant_id, tools)
    for fact, total in totals.items():
        by_key = _amounts_by_key(total, waiting)
        for surface in showing[fact]:
            subject = waiting.get(surface.id)
            if subject and (text := await _describe(tx, total, subject, by_key)):
                fresh = Note(fact=fact, text=text)
                notes[surface.id] = [fresh if n.fact == fact else n for n in notes[surface.id]]
    return notes


async def _waiting_calls(tx: Tx, tenant_id: str, tools: set[str]) -> dict[str, Subject]:
    query = (
        select(Surface.id, Run, Call)
        .select_from(Surface)
        .join(Call, Call.id == Surface.call_id)
        .join(Run, Run.id == Call.run_id)
        .where(Surface.tenant_id == tenant_id, Surface.status == SurfaceStatus.PENDING)
        .where(Surface.kind == Kind.TOOL_APPROVAL, Call.tool_name.in_(tools))
    )
    return {id: subject_of(run, call) for id, run, call in await tx.execute(query)}


def _amounts_by_key(total: Total, waiting: dict[str, Subject]) -> dict[bytes, dict[str, Decimal]]:
    by_key: defaultdict[bytes, dict[str, Decimal]] = defaultdict(dict)
    for subject in waiting.values():
        if subject.tool in total.spec.tools:
            for key, amount in shares.shares_of(total, subject).items():
                by_key[key][subject.call_id] = amount
    return by_key


async def _describe(
    tx: Tx, total: Total, subject: Subject, waiting: dict[bytes, dict[str, Decimal]]
) -> str | None:
    try:
        value, key = await entries.read(tx, total, subject)
    except Uncountable:  # The total was changed, and admission will give the cause.
        return None
    text = sentences.describe(total.spec, subject.tool, value)
    if others := [amount for id, amount in waiting.get(key, {}).items() if id != subject.call_id]:
        return f"{text} {sentences.describe_waiting(len(others), sum(others, Decimal(0)))}"
    return text
