"""Resolves surfaces: counts votes and answers, and applies edits and accepted tool changes."""

from sqlalchemy import select

from orchestrator.domain.clock import now
from orchestrator.domain.errors import Conflict, Forbidden, NotFound
from orchestrator.domain.messages import Message
from orchestrator.domain.people import Principal
from orchestrator.engine.commands import tool_changes
from orchestrator.engine.commands.edit import Editor
from orchestrator.engine.gateway import standing_approvals
from orchestrator.engine.runs import records, transcript
from orchestrator.engine.runs.tables import Part, Run
from orchestrator.engine.surfaces import a2ui, cards, run_status, submissions, views, votes
from orchestrator.engine.surfaces.submissions import Reply, Submission
from orchestrator.engine.surfaces.surfaces import (
    Surfaces,
    audit,
    exclude_requester_if_possible,
    publish,
)
from orchestrator.engine.surfaces.tables import Choice, Kind, Surface, SurfaceStatus, Vote
from orchestrator.engine.surfaces.views import SurfaceView
from orchestrator.identity.tenants import system_in
from orchestrator.infra.audit.trail import EventType
from orchestrator.infra.db.database import Database, Tx
from orchestrator.infra.db.tables import new_id
from orchestrator.infra.resources.change import Change
from orchestrator.infra.resources.configuration import Configuration
from orchestrator.registry.tools.catalogue import Catalogue


class Resolver:
    def __init__(
        self,
        database: Database,
        surfaces: Surfaces,
        editor: Editor,
        configuration: Configuration,
        catalogue: Catalogue,
    ):
        self._database = database
        self._surfaces = surfaces
        self._editor = editor
        self._configuration = configuration
        self._catalogue = catalogue

    async def resolve(self, actor: Principal, surface_id: str, sent: Submission) -> SurfaceView:
        async with self._database.transaction() as tx:
            run, surface = await _lock(tx, actor, surface_id)
            if not (surface.card and surface.card.changed_tool):
                return await self._answer(tx, run, surface, actor, sent)
        # This answer may change the configuration, whose lock must be taken before a run's.
        view, _ = await self._configuration.change(
            actor, lambda change: self._answer_tool_change(change, surface_id, sent)
        )
        return view

    async def _answer_tool_change(
        self, change: Change, surface_id: str, sent: Submission
    ) -> SurfaceView:
        run, surface = await _lock(change.tx, change.actor, surface_id)
        was_pending = surface.is_pending
        view = await self._answer(change.tx, run, surface, change.actor, sent)
        if was_pending and surface.card and surface.choice is Choice.APPROVED:
            await tool_changes.accept_tool_change(self._catalogue, change, surface.card)
        return view

    async def _answer(
        self, tx: Tx, run: Run, surface: Surface, actor: Principal, sent: Submission
    ) -> SurfaceView:
        # Apply any escalation or expiry that is due, even if its timer has not fired yet.
        await self._surfaces.keep_time(tx, run, surface)
        if surface.is_pending:
            await exclude_requester_if_possible(tx, surface)
        earlier = await tx.get(Vote, (surface.id, actor.id))
        if earlier is None or surface.is_pending:
            await _require_eligible(tx, actor, surface)
        reply = submissions.read(surface, sent)
        if not _is_repeat(surface, earlier, reply):
            if not surface.is_pending:
                outcome = surface.choice or surface.status
                raise Conflict(f"Too late: it was {outcome}.", code=f"surface_{surface.status}")
            await self._count_vote(tx, run, surface, actor, reply, sent)
        elif surface.is_pending:
            # Another voter may have become eligible again since.
            await self._resolve_if_decided(tx, run, surface, actor, reply)
        await run_status.refresh(tx, run)
        return (await views.views(tx, [surface]))[0]

    async def answer_for_a_case(self, asked: Surface, sent: Submission) -> None:
        """Answers a surface with an evaluation case's scripted reply. Only dry runs accept this."""
        actor = system_in(asked.tenant_id)
        async with self._database.transaction() as tx:
            run, surface = await _lock(tx, actor, asked.id)
            if run.rehearsal and surface.is_pending:
                await self._count_vote(
                    tx, run, surface, actor, submissions.read(surface, sent), sent
                )
                await run_status.refresh(tx, run)

    async def _count_vote(
        self, tx: Tx, run: Run, surface: Surface, actor: Principal, reply: Reply, sent: Submission
    ) -> None:
        data = {"context_keys": sorted(key[:64] for key in sent.action.context)[:64]}
        await votes.cast(tx, surface, actor.id, reply)
        if reply.is_edit:
            await self._editor.edit(tx, run, surface, actor, reply, data)
            return
        decision = {} if reply.choice is Choice.ANSWERED else {"decision": reply.choice}
        audit(tx, run, surface, EventType.SURFACE_RESOLVE, actor.id, data | decision)
        if surface.kind in (Kind.ELICITATION, Kind.CLIENT_TOOL):
            surface.response = reply.content  # only the call sees it, not the transcript
        elif reply.choice is Choice.ANSWERED:
            _store_answer(tx, run, surface, actor, sent)
        await self._resolve_if_decided(tx, run, surface, actor, reply)
        if surface.is_pending:
            await publish(tx, run, surface)

    async def _resolve_if_decided(
        self, tx: Tx, run: Run, surface: Surface, actor: Principal, reply: Reply
    ) -> None:
        one_is_enough = surface.question is not None or reply.choice is Choice.REJECTED
        if one_is_enough or await votes.carry(tx, surface, reply.choice):
            await self._surfaces.resolve(tx, run, surface, reply.choice)
            if reply.standing:
                await standing_approvals.grant_if_agreed(tx, run, surface, actor.id)


async def _lock(tx: Tx, actor: Principal, surface_id: str) -> tuple[Run, Surface]:
    query = select(Surface.run_id).filter_by(tenant_id=actor.tenant_id, id=surface_id)
    if (run_id := await tx.scalar(query)) is None:
        raise NotFound(f"There is no surface with the id {surface_id!r}.")
    return await records.lock(tx, run_id), await tx.get_one(Surface, surface_id)


async def _require_eligible(tx: Tx, actor: Principal, surface: Surface) -> None:
    voters = await votes.as_they_are(tx, actor.tenant_id, [actor.id])
    if any(map(surface.ballot.admits, voters)):
        return
    needs = " and ".join(map(cards.describe, surface.requirements))
    own = actor.id in surface.ballot.requesters and any(
        requirement.exclude_requester for requirement in surface.requirements
    )
    other = ", and you are not one"
    if own:
        other = ", other than the requester"
    elif any(voter.since > surface.ballot.opened_at for voter in voters):
        other = ", whose account is older than the request"
    hint = other if any(requirement.policy for requirement in surface.requirements) else ""
    raise Forbidden(f"This is not yours to answer. It needs {needs}{hint}.", code="not_an_approver")


def _is_repeat(surface: Surface, earlier: Vote | None, reply: Reply) -> bool:
    if earlier is None or earlier.void or earlier.digest != reply.digest:
        return False
    stands = surface.status is SurfaceStatus.RESOLVED and surface.choice is earlier.choice
    return surface.is_pending or stands


def _store_answer(tx: Tx, run: Run, surface: Surface, actor: Principal, sent: Submission) -> None:
    assert surface.question
    surface.response = sent.verbatim() | {"respondedBy": actor.id, "respondedAt": now().isoformat()}
    line = a2ui.describe_answer(surface.question.envelopes, sent.action.context)
    message = Message(id=new_id(), role="user", content=line, metadata={"surfaceId": surface.id})
    part = Part.ANSWERS if surface.question.answer_joins_history else Part.NOTES
    transcript.add(tx, run, surface.segment, part, message)
