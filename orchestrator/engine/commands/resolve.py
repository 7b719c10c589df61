"""Resolves surfaces: counts votes and answers, and applies edits and accepted tool changes."""

from dataclasses import replace

from sqlalchemy import select

from orchestrator.domain.approvals import Ballot, Requirement
from orchestrator.domain.clock import now
from orchestrator.domain.errors import Conflict, Forbidden, Invalid, NotFound
from orchestrator.domain.json import JsonObject
from orchestrator.domain.messages import Message
from orchestrator.domain.principals import Principal
from orchestrator.engine.calls import transitions
from orchestrator.engine.calls.tables import Call
from orchestrator.engine.gateway import standing_approvals
from orchestrator.engine.gateway.admit import Admission
from orchestrator.engine.gateway.approvals import Approvals, approval_card
from orchestrator.engine.gateway.decision import Cleared, Deny
from orchestrator.engine.runs import queries, transcript
from orchestrator.engine.runs.tables import Part, Run
from orchestrator.engine.surfaces import a2ui, cards, run_status, search, submissions, views, votes
from orchestrator.engine.surfaces.relayed import RelayedSubmission
from orchestrator.engine.surfaces.submissions import Reply, Submission
from orchestrator.engine.surfaces.surfaces import (
    Surfaces,
    audit,
    exclude_requester_if_possible,
    publish,
)
from orchestrator.engine.surfaces.tables import CallCard, Choice, Kind, Surface, SurfaceStatus, Vote
from orchestrator.engine.surfaces.views import SurfaceView
from orchestrator.identity.tenants import system_in
from orchestrator.infra.audit.trail import EventType
from orchestrator.infra.db.database import Database, Tx
from orchestrator.infra.db.tables import new_id
from orchestrator.infra.resources.change import Change
from orchestrator.infra.resources.configuration import Configuration
from orchestrator.infra.resources.resource import in_tenant
from orchestrator.registry.tools.catalogue import Catalogue
from orchestrator.registry.tools.tables import Tool


class CallEditor:
    """Applies an approver's edit to a call's arguments, and decides the call again."""

    def __init__(self, admission: Admission, approvals: Approvals, surfaces: Surfaces):
        self._admission = admission
        self._approvals = approvals
        self._surfaces = surfaces

    async def edit(
        self, tx: Tx, run: Run, surface: Surface, editor: Principal, reply: Reply, data: JsonObject
    ) -> None:
        assert reply.content is not None
        assert surface.card
        call, listed = await _editable_call(tx, surface), surface.card.listed
        unedited = (await self._admission.decide(tx, run, call)).decision
        # An edit must not count as a vote for a tool or terms that the card did not show.
        is_stale = isinstance(unedited, Cleared) and unedited.binding not in (None, surface.binding)
        policies = [each.policy for each in surface.requirements if each.policy]
        transitions.edit(call, reply.content, editor.id, policies)
        decided = await self._admission.decide(tx, run, call)
        decision = decided.decision
        if isinstance(decision, Deny):  # raising rolls the edit back
            raise Invalid(f"The edit is refused. {decision.message}", code=decision.code)
        edited = {"decision": Choice.EDITED, "editedDigest": call.salted_arguments.digest}
        audit(tx, run, surface, EventType.SURFACE_RESOLVE, editor.id, data | edited)

        (person,) = await votes.load_voters(tx, editor.tenant_id, [editor.id])
        needs_others = is_stale or any(
            _ballot_after_edit(surface, requirement).unmet_requirements([person])
            for requirement in decision.requirements
        )
        choice = Choice.EDITED if needs_others else Choice.APPROVED
        for vote in (await votes.by_voter(tx, surface)).values():
            vote.void = vote.user_id != editor.id
            vote.choice = vote.choice if vote.void else choice
        if not needs_others:
            surface.requirements, surface.binding = decision.requirements, decision.binding
            surface.card = approval_card(call, decision, listed)
            search.update_index(surface)
        await self._surfaces.resolve(tx, run, surface, choice)
        if needs_others:
            # Open a new surface, so that a vote on the old card cannot approve the new arguments.
            decided.audit(tx)
            following = await self._approvals.open_approval(tx, run, call, decision, listed)
            if following.ballot.is_eligible(person) and not is_stale:
                await votes.cast(tx, following, editor.id, reply)
                await publish(tx, run, following)


def _ballot_after_edit(surface: Surface, requirement: Requirement) -> Ballot:
    """Returns the ballot for one requirement. A policy that the edit adds has not escalated."""
    was_asked = requirement.policy in [asked.policy for asked in surface.requirements]
    escalated = surface.escalated_seconds if was_asked else 0
    return replace(surface.ballot, requirements=[requirement], escalated_seconds=escalated)


async def _editable_call(tx: Tx, surface: Surface) -> Call:
    if surface.kind is Kind.REVIEW:
        cause = "What a guardrail holds for review cannot be edited."
    elif not surface.can_edit:
        cause = "An edit needs `allowEdit` in every approval policy of the call."
    elif (call := await tx.get_one(Call, surface.call_id)).attempt:
        cause = "The call has been sent before under its idempotency key, so it cannot change."
    else:
        return call
    raise Invalid(f"{cause} Approve or reject it as it is.", code="edit_not_allowed")


class SurfaceResolver:
    def __init__(
        self,
        database: Database,
        surfaces: Surfaces,
        editor: CallEditor,
        configuration: Configuration,
        catalogue: Catalogue,
    ):
        self._database = database
        self._surfaces = surfaces
        self._editor = editor
        self._configuration = configuration
        self._catalogue = catalogue

    async def resolve(self, actor: Principal, surface_id: str, sent: Submission) -> SurfaceView:
        async def answer(tx: Tx) -> SurfaceView | None:
            run, surface = await lock_surface(tx, actor, surface_id)
            if surface.card and surface.card.changed_tool:
                return None
            return await self._answer(tx, run, surface, actor, sent)

        if answered := await self._database.step(answer):
            return answered
        # This answer may change the configuration, whose lock must be taken before a run's.
        view, _ = await self._configuration.change(
            actor, lambda change: self._answer_tool_change(change, surface_id, sent)
        )
        return view

    async def _answer_tool_change(
        self, change: Change, surface_id: str, sent: Submission
    ) -> SurfaceView:
        run, surface = await lock_surface(change.tx, change.actor, surface_id)
        was_pending = surface.is_pending
        view = await self._answer(change.tx, run, surface, change.actor, sent)
        if was_pending and surface.card and surface.choice is Choice.APPROVED:
            await accept_tool_change(self._catalogue, change, surface.card)
        return view

    async def _answer(
        self, tx: Tx, run: Run, surface: Surface, actor: Principal, sent: Submission
    ) -> SurfaceView:
        # Apply any escalation or expiry that is due, even if its timer has not fired yet.
        await self._surfaces.apply_deadlines(tx, run, surface)
        if surface.is_pending:
            await exclude_requester_if_possible(tx, surface)
        earlier = (await votes.by_voter(tx, surface)).get(actor.id)
        if earlier is None or surface.is_pending:
            await require_eligible(tx, actor, surface)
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
        return await views.of_locked(tx, surface, actor)

    async def answer_in_dry_run(self, asked: Surface, sent: Submission) -> None:
        """Answers a surface with an evaluation case's scripted reply. Only dry runs accept this."""
        actor = system_in(asked.tenant_id)
        async with self._database.transaction() as tx:
            run, surface = await lock_surface(tx, actor, asked.id)
            if run.rehearsal and surface.is_pending:
                await self._count_vote(
                    tx, run, surface, actor, submissions.read(surface, sent), sent
                )
                await run_status.refresh(tx, run)

    async def _count_vote(
        self, tx: Tx, run: Run, surface: Surface, actor: Principal, reply: Reply, sent: Submission
    ) -> None:
        data: JsonObject = {"context_keys": sorted(key[:64] for key in sent.action.context)[:64]}
        if isinstance(sent, RelayedSubmission):
            data |= sent.origin
        earlier = (await votes.by_voter(tx, surface)).get(actor.id)
        if earlier and earlier.digest == reply.digest:
            data["reasonChanged"] = True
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
        if one_is_enough or await votes.has_quorum(tx, surface, reply.choice):
            await self._surfaces.resolve(tx, run, surface, reply.choice)
            if reply.standing:
                await standing_approvals.grant_if_agreed(tx, run, surface, actor.id)


async def lock_surface(tx: Tx, actor: Principal, surface_id: str) -> tuple[Run, Surface]:
    surface = await tx.get(Surface, surface_id)
    if surface is None or surface.tenant_id != actor.tenant_id:
        raise NotFound(f"There is no surface with the id {surface_id!r}.")
    run = await queries.lock(tx, surface.run_id)
    if not tx.is_optimistic:
        await tx.refresh(surface)  # It may have changed before the lock was granted.
    return run, surface


async def require_eligible(tx: Tx, actor: Principal, surface: Surface) -> None:
    voters = await votes.load_voters(tx, actor.tenant_id, [actor.id])
    if any(map(surface.ballot.is_eligible, voters)):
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
    if reply.reason not in (None, earlier.reason):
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


async def accept_tool_change(catalogue: Catalogue, change: Change, card: CallCard) -> None:
    """Pins the definition that the card showed, even if the server's has changed since."""
    assert card.listed
    named = in_tenant(Tool, change.tenant_id).where(Tool.key == card.changed_tool)
    if (tool := await change.tx.scalar(named)) is None:
        raise Conflict(f"The tool {card.changed_tool!r} was deleted. Reject this request.")
    catalogue.pin(change, tool, card.listed)


async def release_held_calls(surfaces: Surfaces, change: Change) -> None:
    """Withdraws the change surfaces of updated tools, so that their calls are decided again."""
    ids = {o.id for o in change.outcomes if o.resource == "tools" and o.action == "updated"}
    if not ids:
        return
    tx = change.tx
    tools = await tx.execute(select(Tool.id, Tool.key).filter_by(tenant_id=change.tenant_id))
    names = {name for id, name in tools if id in ids}
    pending = (
        select(Surface.id, Surface.run_id, Surface.card)
        .filter_by(tenant_id=change.tenant_id, status=SurfaceStatus.PENDING)
        .where(Surface.binding.is_(None))
    )
    for id, run_id, card in list(await tx.execute(pending.order_by(Surface.seq))):
        if card and card.changed_tool in names:
            run, surface = await queries.lock(tx, run_id), await tx.get_one(Surface, id)
            if surface.is_pending:
                await surfaces.withdraw(tx, run, surface)
                await run_status.refresh(tx, run)
