"""Applies an approver's edit to a call's arguments, and decides the call again."""

from dataclasses import replace

from orchestrator.domain.approvals import Ballot, Requirement
from orchestrator.domain.errors import Invalid
from orchestrator.domain.json import JsonObject
from orchestrator.domain.people import Principal
from orchestrator.engine.calls import transitions
from orchestrator.engine.calls.tables import Call
from orchestrator.engine.gateway.admit import Admission
from orchestrator.engine.gateway.approvals import Approvals, approval_card
from orchestrator.engine.gateway.decide import Cleared, Deny
from orchestrator.engine.runs.tables import Run
from orchestrator.engine.surfaces import votes
from orchestrator.engine.surfaces.submissions import Reply
from orchestrator.engine.surfaces.surfaces import Surfaces, audit, publish
from orchestrator.engine.surfaces.tables import Choice, Kind, Surface
from orchestrator.infra.audit.trail import EventType
from orchestrator.infra.db.database import Tx


class Editor:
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

        (person,) = await votes.as_they_are(tx, editor.tenant_id, [editor.id])
        needs_others = is_stale or any(
            _ballot_after_edit(surface, requirement).unmet_by([person])
            for requirement in decision.requirements
        )
        choice = Choice.EDITED if needs_others else Choice.APPROVED
        for vote in await votes.on(tx, [surface.id]):
            vote.void = vote.user_id != editor.id
            vote.choice = vote.choice if vote.void else choice
        if not needs_others:
            surface.requirements, surface.binding = decision.requirements, decision.binding
            surface.card = approval_card(call, decision, listed)
        await self._surfaces.resolve(tx, run, surface, choice)
        if needs_others:
            # Open a new surface, so that a vote on the old card cannot approve the new arguments.
            decided.audit(tx)
            following = await self._approvals.open_approval(tx, run, call, decision, listed)
            if following.ballot.admits(person) and not is_stale:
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
