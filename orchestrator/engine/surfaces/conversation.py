"""Shows approvers what led to a surface, and decides who may see that.

Nothing is copied to the surface. It is read from the run, so it is what guardrails, retention and
erasure have left.
"""

import json
import re
from collections.abc import Collection, Sequence
from typing import Literal

from sqlalchemy import Text, and_, cast, func, or_, select, tuple_, union_all
from sqlalchemy.orm import aliased

from orchestrator.domain.calls import CallError, CallStatus
from orchestrator.domain.guardrails import Clearance
from orchestrator.domain.messages import excerpt_of, shortened
from orchestrator.domain.model import Model
from orchestrator.domain.principals import Principal
from orchestrator.domain.runs import Protocol
from orchestrator.engine.calls.tables import Call, CallerSessionRun, CallGuardrails
from orchestrator.engine.runs import queries, transcript
from orchestrator.engine.runs.tables import Part, Run, TranscriptEntry, Turn
from orchestrator.engine.surfaces.tables import Surface
from orchestrator.governance.policy.tables import ApprovalPolicy
from orchestrator.identity.resources import labels_of
from orchestrator.infra.db.database import Tx
from orchestrator.infra.resources.resource import in_tenant

MAX_EARLIER_CALLS = 20
MAX_ARGUMENT_CHARACTERS = 500
_MESSAGES_SEARCHED = 20
# Stored JSON spells a character outside ASCII with up to 12.
_STORED_CHARACTERS = 12 * (MAX_ARGUMENT_CHARACTERS + 2)
_ESCAPES = re.compile(r"\\\\|((?:\\u[0-9a-f]{4})+)")


class EarlierCall(Model):
    agent_id: str
    tool: str
    arguments: str | None
    """The beginning of their JSON text. Null if a guardrail has not let them pass."""
    status: Literal["succeeded", "failed", "waiting", "running"]
    error: CallError | None


class Story(Model):
    agent_said: str | None
    """The agent's last words before the call. They are its own claim, which nobody has checked."""
    earlier_calls: list[EarlierCall]
    """The latest ones, oldest first."""
    earlier_calls_omitted: int


async def readable(tx: Tx, surfaces: Sequence[Surface], reader: Principal | None) -> list[Surface]:
    """Returns the surfaces whose conversation the reader may see.

    No reader stands for a stream or a channel, whose audience is unknown.
    """
    if reader is None:
        return []
    hiding: set[str] = set()
    others = [s for s in surfaces if not _reads_run(s, reader)]
    if names := {r.policy for s in others for r in s.requirements if r.policy}:
        named = in_tenant(ApprovalPolicy, reader.tenant_id).where(ApprovalPolicy.key.in_(names))
        hiding = {each.key for each in await tx.scalars(named) if each.spec.hide_conversation}
    return [s for s in surfaces if _reads_run(s, reader) or _is_shown_to(s, reader, hiding)]


def _reads_run(surface: Surface, reader: Principal) -> bool:
    return reader.can_read_all or reader.id == surface.owner_id


def _is_shown_to(surface: Surface, approver: Principal, hiding: Collection[str]) -> bool:
    """Whether the approver may see the conversation.

    It is hidden if any of their policies hides it now, or did when the surface opened.
    """
    labels, escalated = labels_of(approver), surface.escalated_seconds
    theirs = [r for r in surface.requirements if not r.audience(escalated).isdisjoint(labels)]
    return bool(theirs) and not any(r.hide_conversation or r.policy in hiding for r in theirs)


async def requests(tx: Tx, surfaces: Sequence[Surface], reader: Principal | None) -> dict[str, str]:
    """Returns the user's messages that the reader may see, by the surface's id."""
    shown = await readable(tx, surfaces, reader)
    if not shown:
        return {}
    root, own, earlier, record = (
        aliased(Run),
        aliased(CallerSessionRun),
        aliased(CallerSessionRun),
        aliased(Run),
    )
    # A caller of `/api/calls` sends its user's messages as records in the call's session.
    latest_record = (
        select(record.id)
        .select_from(own)
        .join(earlier, and_(earlier.session == own.session, earlier.number < own.number))
        .join(record, and_(record.id == earlier.run_id, record.protocol == Protocol.RECORD))
        .where(own.run_id == root.id)
        .order_by(earlier.number.desc())
        .limit(1)
        .scalar_subquery()
    )
    query = (
        select(root.id, func.coalesce(Run.input_excerpt, Run.input))
        .select_from(root)
        .join(Run, Run.id == func.coalesce(latest_record.correlate(root), root.id))
        .join(Run.turn)
        .where(root.id.in_({s.root_run_id for s in shown}))
        # A single call's input is that call, and unscreened input may still be withheld.
        .where(Run.protocol != Protocol.CALL, Turn.screened_before > 0)
    )
    texts = {id: excerpt_of(content) for id, content in await tx.execute(query) if content}
    return {s.id: texts[s.root_run_id] for s in shown if s.root_run_id in texts}


async def story(tx: Tx, surface: Surface, reader: Principal) -> Story | None:
    if not await readable(tx, [surface], reader):
        return None
    call = await tx.get(Call, surface.call_id) if surface.call_id else None
    if call is None:
        return Story(agent_said=None, earlier_calls=[], earlier_calls_omitted=0)
    run = await tx.get_one(Run, surface.run_id)
    calls, count = await _earlier_calls(tx, run, call)
    return Story(
        agent_said=await _last_words(tx, run, call),
        earlier_calls=calls,
        earlier_calls_omitted=count - len(calls),
    )


async def _last_words(tx: Tx, run: Run, call: Call) -> str | None:
    said = (
        transcript.in_order(run.tenant_id, run.session_id)
        .filter_by(run_number=run.number, part=Part.MESSAGES)
        .where(TranscriptEntry.segment.between(1, call.segment))
    )
    for entry in await tx.scalars(transcript.newest_first(said).limit(_MESSAGES_SEARCHED)):
        if entry.message.role == "assistant" and (text := entry.message.text.strip()):
            return shortened(text)
    return None


async def _earlier_calls(tx: Tx, run: Run, call: Call) -> tuple[list[EarlierCall], int]:
    """Returns the latest calls of the run's tree or of its caller's session, and counts all."""
    own, other = aliased(CallerSessionRun), aliased(CallerSessionRun)
    runs = union_all(
        *queries.ids_in_tree(run.root_run_id),
        select(other.run_id)
        .join(own, and_(other.session == own.session, other.number < own.number))
        .where(own.run_id == run.root_run_id),
    )
    is_earlier = or_(
        and_(Call.run_id != run.id, Call.created_at < call.created_at),
        and_(
            Call.run_id == run.id,
            tuple_(Call.segment, Call.position) < (call.segment, call.position),
        ),
    )
    order = (Call.created_at.desc(), Call.position.desc())
    latest = (
        select(Call.id, func.count().over().label("total"))
        .where(Call.run_id.in_(runs), is_earlier)
        .order_by(*order)
        .limit(MAX_EARLIER_CALLS)
        .subquery()
    )
    beginning = func.left(cast(Call.arguments, Text), _STORED_CHARACTERS)
    query = (
        select(Run.agent_id, Call.tool_name, Call.status, Call.error, Call.attempt, latest.c.total)
        .add_columns(beginning.label("text"), CallGuardrails.clearance)
        .select_from(latest)
        .join(Call, Call.id == latest.c.id)
        .join(Run, Run.id == Call.run_id)
        .outerjoin(CallGuardrails, CallGuardrails.call_id == Call.id)
        .order_by(*order)
    )
    rows = (await tx.execute(query)).all()
    calls = [
        EarlierCall(
            agent_id=row.agent_id,
            tool=row.tool_name,
            arguments=shortened(_unescaped(row.text), MAX_ARGUMENT_CHARACTERS)
            if row.attempt or _has_passed(row.clearance)
            else None,
            status=_status(row.status, row.error),
            error=row.error,
        )
        for row in reversed(rows)
    ]
    return calls, rows[0].total if rows else 0


def _unescaped(stored: str) -> str:
    return _ESCAPES.sub(lambda found: json.loads(f'"{found[1]}"') if found[1] else found[0], stored)


def _has_passed(clearance: Clearance | None) -> bool:
    return not clearance or all(hit.action not in ("block", "ask") for hit in clearance.hits)


def _status(
    status: CallStatus, error: CallError | None
) -> Literal["succeeded", "failed", "waiting", "running"]:
    if status is CallStatus.SETTLED:
        return "failed" if error else "succeeded"
    return "waiting" if status in (CallStatus.WAITING, CallStatus.IN_DOUBT) else "running"
