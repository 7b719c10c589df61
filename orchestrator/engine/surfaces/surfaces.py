"""Opens and settles surfaces. The caller holds the run's lock, so a surface settles only once."""

from collections.abc import Sequence
from datetime import datetime, timedelta

from sqlalchemy import select

from orchestrator.domain.approvals import Approvers, Binding, Requirement
from orchestrator.domain.clock import now
from orchestrator.domain.json import JsonObject
from orchestrator.domain.principals import SYSTEM, agent_actor
from orchestrator.domain.segments import Question
from orchestrator.domain.temporal import Wait
from orchestrator.engine.runs import stream, transitions
from orchestrator.engine.runs.tables import Run
from orchestrator.engine.surfaces import inbox, search, views, votes
from orchestrator.engine.surfaces.tables import CallCard, Choice, Kind, Surface, SurfaceStatus
from orchestrator.identity import resources
from orchestrator.infra.audit import trail
from orchestrator.infra.audit.trail import EventType
from orchestrator.infra.db.database import Tx
from orchestrator.infra.db.tables import new_id
from orchestrator.infra.outbox.outbox import Outbox, Topic

_NOBODY = Requirement(approvers=Approvers())
"""In an evaluation no person is asked, because the test case answers."""


class Surfaces:
    def __init__(self, outbox: Outbox):
        self._outbox = outbox

    async def open(
        self,
        tx: Tx,
        run: Run,
        kind: Kind,
        requirements: Sequence[Requirement],
        *,
        id: str | None = None,
        call_id: str | None = None,
        card: CallCard | None = None,
        question: Question | None = None,
        binding: Binding | None = None,
        requested_at: datetime | None = None,
    ) -> Surface:
        if run.rehearsal:
            requirements = [_NOBODY]
            self._outbox.send(tx, Topic.RUN_STEERED, run.reports_to or "")
        opened = now()
        expires = opened + timedelta(seconds=min(r.expires_in_seconds for r in requirements))
        surface = Surface(
            id=id or new_id(),
            tenant_id=run.tenant_id,
            run_id=run.id,
            root_run_id=run.root_run_id,
            segment=run.turn.segment,
            call_id=call_id,
            kind=kind,
            chain=run.chain,
            owner_id=run.owner_id,
            user_id=run.user_id,
            card=card,
            question=question,
            binding=binding,
            requirements=list(requirements),
            escalated_seconds=0,
            status=SurfaceStatus.PENDING,
            requested_at=requested_at or opened,
            created_at=opened,
            expires_at=min(expires, (question and question.expires_at) or expires),
        )
        _update_audience(surface)
        search.update_index(surface)
        await exclude_requester_if_possible(tx, surface)
        if run.rehearsal:
            surface.audience = []
        tx.add(surface)
        transitions.count_pending_surfaces(run, +1)
        data: JsonObject = {"expiresAt": surface.expires_at.isoformat(), "chain": run.chain}
        if card:
            reasons = [] if run.rehearsal else card.reasons  # An evaluation asks nobody.
            data["rules"] = [{"rule": r.rule, "name": r.policy or r.source} for r in reasons]
        audit(tx, run, surface, EventType.SURFACE_EMIT, agent_actor(run.agent_id), data)
        await publish(tx, run, surface)
        return surface

    async def apply_deadlines(self, tx: Tx, run: Run, surface: Surface) -> Wait | None:
        """Expires or escalates the surface if due. Returns the wait if it is still pending."""
        if not surface.is_pending:
            return None
        moment = now()
        if moment >= surface.expires_at:
            audit(tx, run, surface, EventType.SURFACE_EXPIRE, SYSTEM, {})
            await self._settle(tx, run, surface, SurfaceStatus.EXPIRED)
            return None
        age = (moment - surface.created_at).total_seconds()
        stages = sorted({s.after_seconds for r in surface.requirements for s in r.escalation})
        for stage in stages:
            if surface.escalated_seconds < stage <= age:
                surface.escalated_seconds = stage
                _update_audience(surface)
                audit(tx, run, surface, EventType.SURFACE_ESCALATE, SYSTEM, {"afterSeconds": stage})
                await publish(tx, run, surface)
        left = (surface.expires_at - moment).total_seconds()
        return Wait(surface.id, min([left, *(stage - age for stage in stages if stage > age)]))

    async def resolve(self, tx: Tx, run: Run, surface: Surface, choice: Choice) -> None:
        surface.choice = choice
        await self._settle(tx, run, surface, SurfaceStatus.RESOLVED)

    async def withdraw(self, tx: Tx, run: Run, surface: Surface) -> None:
        data = {"decision": Choice.OVERTAKEN, "context_keys": []}
        audit(tx, run, surface, EventType.SURFACE_RESOLVE, SYSTEM, data)
        await self.resolve(tx, run, surface, Choice.OVERTAKEN)

    async def cancel_pending(self, tx: Tx, run: Run, actor_id: str, **only: str) -> None:
        if run.pending_surfaces:
            pending = select(Surface).filter_by(run_id=run.id, status=SurfaceStatus.PENDING, **only)
            for surface in list(await tx.scalars(pending.order_by(Surface.seq))):
                audit(tx, run, surface, EventType.SURFACE_CANCEL, actor_id, {})
                await self._settle(tx, run, surface, SurfaceStatus.CANCELLED)

    async def _settle(self, tx: Tx, run: Run, surface: Surface, status: SurfaceStatus) -> None:
        if not surface.is_pending:
            raise RuntimeError(f"A surface cannot go from {surface.status} to {status}")
        if not run.rehearsal:  # There a script votes, and not a person.
            await votes.record_lapsed(tx, surface)
        surface.status, surface.settled_at, surface.held = status, now(), None
        transitions.count_pending_surfaces(run, -1)
        await publish(tx, run, surface)
        self._outbox.send(tx, Topic.SURFACE_SETTLED, run.id, surface.id)
        if surface.kind is Kind.ELICITATION:
            tx.notify(settled_topic(surface.id))


async def exclude_requester_if_possible(tx: Tx, surface: Surface) -> None:
    """An administrator may approve their own critical call only if there is no other one."""
    if not surface.is_critical_approval:
        return
    (requirement,) = surface.requirements
    admins = await resources.find_by_labels(tx, surface.tenant_id, requirement.audience(0))
    has_another = any(admin.id not in surface.ballot.requesters for admin in admins)
    if requirement.exclude_requester != has_another:
        surface.requirements = [requirement.model_copy(update={"exclude_requester": has_another})]
        _update_audience(surface)


def settled_topic(surface_id: str) -> str:
    """Returns the topic that wakes an attempt which holds a connection open for the answer."""
    return f"surface:{surface_id}"


async def questions_of(tx: Tx, run: Run) -> list[Surface]:
    """Returns the questions of the agent's last segment, with those of the runs it retries."""
    query = select(Surface).filter_by(segment=run.turn.segment, kind=Kind.AGENT)
    query = query.where(Surface.run_id.in_([*run.retried, run.id]))
    return list(await tx.scalars(query.order_by(Surface.seq)))


async def publish(tx: Tx, run: Run, surface: Surface) -> None:
    """Appends the surface's current state to the streams of its run and of the root run."""
    event = activity_of(await views.of_locked(tx, surface))
    for run_id in {run.id, run.root_run_id}:
        stream.append(tx, await tx.get_one(Run, run_id), event)


def activity_of(view: views.SurfaceView) -> JsonObject:
    return {
        "type": "ACTIVITY_SNAPSHOT",
        "messageId": view.id,
        "activityType": "a2ui-surface",
        "replace": True,
        "content": {
            "a2ui_operations": view.envelopes,
            "surface": view.model_dump(mode="json", by_alias=True, exclude={"envelopes"}),
        },
    }


def audit(
    tx: Tx, run: Run, surface: Surface, type: EventType, actor: str, data: JsonObject
) -> None:
    about: JsonObject = {"surfaceId": surface.id, "kind": surface.kind, "callId": surface.call_id}
    if surface.card:
        about["argumentDigest"] = surface.card.argument_digest or None
        about["policies"] = [r.policy for r in surface.requirements if r.policy]
    tool = surface.card.tool_name if surface.card and surface.call_id else None
    trail.record(tx, run.scope, type, actor, about | data, tool=tool)


def _update_audience(surface: Surface) -> None:
    asked = (r.audience(surface.escalated_seconds) for r in surface.requirements)
    surface.audience = sorted({f"user:{surface.owner_id}"}.union(*asked))
    surface.asked = inbox.answerer_terms(surface)
