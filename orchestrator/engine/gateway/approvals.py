"""Opens the surfaces that ask people about a call, and applies their decisions."""

from orchestrator.domain.approvals import Binding, Reason, Requirement, default_requirement
from orchestrator.domain.calls import CallError, CallStatus, ToolResult
from orchestrator.domain.clock import seconds_until
from orchestrator.domain.facts import Note
from orchestrator.domain.messages import Message
from orchestrator.domain.temporal import Wait
from orchestrator.engine.calls import ledger, transitions
from orchestrator.engine.calls.tables import Call, CallerCall
from orchestrator.engine.gateway import standing_approvals, tool_changes
from orchestrator.engine.gateway.connections import ConnectRequests
from orchestrator.engine.gateway.decision import Cleared
from orchestrator.engine.gateway.elicitations import Elicitations
from orchestrator.engine.gateway.executors.client import ClientExecutor
from orchestrator.engine.runs import transcript
from orchestrator.engine.runs.tables import Part, Run
from orchestrator.engine.surfaces import votes
from orchestrator.engine.surfaces.surfaces import Surfaces
from orchestrator.engine.surfaces.tables import CallCard, Choice, Kind, Surface, SurfaceStatus
from orchestrator.infra.db.database import Tx
from orchestrator.infra.db.tables import new_id
from orchestrator.registry.tools.tables import Definition


class Approvals:
    def __init__(self, surfaces: Surfaces):
        self._surfaces = surfaces
        self.questions = Elicitations(surfaces)
        self.connect_requests = ConnectRequests(surfaces)
        self.client_executor = ClientExecutor(surfaces)

    async def find_approval(self, tx: Tx, run: Run, call: Call, decision: Cleared) -> str | None:
        """Returns the id of a surface on which still-eligible people approved this exact call."""
        if call.approval_id:
            own = await tx.get_one(Surface, call.approval_id)
            if own.binding == decision.binding and await votes.has_quorum(tx, own, Choice.APPROVED):
                return own.id
        return await standing_approvals.find_covering(tx, run, decision)

    async def ask_approval(
        self, tx: Tx, run: Run, call: Call, decision: Cleared, listed: Definition | None
    ) -> Wait | None:
        transitions.move(call, CallStatus.WAITING)
        surface = await self.open_approval(tx, run, call, decision, listed)
        return await self._surfaces.apply_deadlines(tx, run, surface) or Wait(surface.id, 0)

    async def open_approval(
        self, tx: Tx, run: Run, call: Call, decision: Cleared, listed: Definition | None
    ) -> Surface:
        transitions.void_approval(call)
        card = approval_card(call, decision, listed)
        made = await tx.get(CallerCall, run.id) if run.runs_in_caller else None
        if made and made.working_directory:
            where = Note(fact="workingDirectory", text=f"This runs in {made.working_directory}.")
            card = card.model_copy(update={"notes": [*card.notes, where]})
        return await self._open(
            tx, run, call, Kind.TOOL_APPROVAL, decision.requirements, card, decision.binding
        )

    async def ask_to_accept_tool_change(
        self, tx: Tx, run: Run, call: Call, card: CallCard
    ) -> Wait | None:
        """Asks administrators to accept a changed tool. Voids the call's approval and answers."""
        transitions.void_approval(call)
        transitions.forget_answers(call)
        transitions.move(call, CallStatus.WAITING)
        surface = await self._open(
            tx, run, call, Kind.TOOL_APPROVAL, [default_requirement(None)], card
        )
        return await self._surfaces.apply_deadlines(tx, run, surface) or Wait(surface.id, 0)

    async def ask_outcome(self, tx: Tx, run: Run, call: Call, cause: str) -> Wait | None:
        """Asks people whether a call whose result was lost took effect."""
        transitions.mark_outcome_unknown(call)
        if run.cancelled_by:
            ledger.fail(tx, run, call, CallError.OUTCOME_UNKNOWN, cause)
            return None
        transitions.move(call, CallStatus.IN_DOUBT)
        judges = [r for r in call.requirements if r.policy] or [default_requirement(None)]
        why = cause.removesuffix(".")
        message = f"The call was sent, and no result came back ({why}). Its key is {call.id}."
        reasons = [Reason(rule="unknown_outcome", message=message)]
        card = CallCard.of(call.tool_name, call.salted_arguments, reasons)
        surface = await self._open(tx, run, call, Kind.OUTCOME_UNKNOWN, judges, card)
        return await self._surfaces.apply_deadlines(tx, run, surface) or Wait(surface.id, 0)

    async def apply_decision(self, tx: Tx, run: Run, call: Call) -> Wait | None:
        """Once the call's surface has settled, settles the call or returns it to admission."""
        surface = await tx.get_one(Surface, call.surface_id)
        if surface.kind is Kind.ELICITATION:
            return await self.questions.apply_decision(tx, run, call)
        if surface.kind is Kind.CONNECT:
            return await self.connect_requests.apply_decision(tx, run, call, surface)
        if surface.kind is Kind.CLIENT_TOOL:
            return await self.client_executor.apply_decision(tx, run, call, surface)
        if wait := await self._surfaces.apply_deadlines(tx, run, surface):
            return wait
        # An earlier attempt may only be stalled, so wait for its deadline whatever the answer was.
        if call.send_by and (left := seconds_until(call.send_by)) > 0:
            return Wait(seconds=left)
        if surface.status is SurfaceStatus.CANCELLED:
            ledger.cancel(tx, run, call)
        elif surface.status is SurfaceStatus.EXPIRED:
            ledger.fail(tx, run, call, CallError.EXPIRED, "Nobody answered in time.")
        elif surface.card and surface.card.changed_tool:
            _follow_tool_change(tx, run, call, surface)
        else:
            await self._follow_choice(tx, run, call, surface)
        return None

    async def withdraw_outcome_question(self, tx: Tx, run: Run, call: Call) -> None:
        """Withdraws the unknown-outcome question, because the tool's result arrived late."""
        surface = await tx.get_one(Surface, call.surface_id)
        if surface.is_pending:
            await self._surfaces.withdraw(tx, run, surface)

    async def _follow_choice(self, tx: Tx, run: Run, call: Call, surface: Surface) -> None:
        deciding = await votes.for_choice(tx, surface, surface.choice)
        who = " and ".join(vote.user_id for vote in deciding)
        why = "".join(f" Reason: {vote.reason}" for vote in deciding if vote.reason)
        match surface.choice:
            case Choice.APPROVED:
                edited = f", as edited by {call.edit.editor_id}" if call.edit else ""
                line = f"{who} approved {call.tool_name}{edited}.{why}"
                transitions.approve(call, surface.id)
            case Choice.REJECTED:
                line = f"{who} rejected {call.tool_name}.{why}"
                ledger.fail(tx, run, call, CallError.REJECTED, line)
            case Choice.SUCCEEDED:
                line = f"The result was lost. {who} confirmed that {call.tool_name} succeeded.{why}"
                ledger.succeed(tx, run, call, ToolResult(content=[{"type": "text", "text": line}]))
            case Choice.FAILED:
                line = f"The result was lost. {who} confirmed that {call.tool_name} failed.{why}"
                transitions.mark_outcome_known(call)
                ledger.fail(tx, run, call, CallError.TOOL_ERROR, line)
            case Choice.RETRY:
                line = f"The result was lost. {who} chose to try {call.tool_name} again.{why}"
                transitions.allow_resend(call)
            case _:
                raise RuntimeError(f"A call cannot follow the choice {surface.choice}")
        note = Message(id=new_id(), role="system", content=line, metadata={"surfaceId": surface.id})
        transcript.add(tx, run, call.segment, Part.NOTES, note)

    async def _open(
        self,
        tx: Tx,
        run: Run,
        call: Call,
        kind: Kind,
        requirements: list[Requirement],
        card: CallCard,
        binding: Binding | None = None,
    ) -> Surface:
        surface = await self._surfaces.open(
            tx,
            run,
            kind,
            requirements,
            call_id=call.id,
            card=card,
            binding=binding,
            requested_at=call.created_at,
        )
        transitions.wait_on(call, surface.id)
        return surface


def approval_card(call: Call, decision: Cleared, listed: Definition | None) -> CallCard:
    reasons = [*decision.reasons, *tool_changes.redefinition_notice(call, decision.tool)]
    card = CallCard.of(call.tool_name, call.salted_arguments, reasons)
    original = call.edit.original_arguments if call.edit else None
    return card.model_copy(
        update={"listed": listed, "notes": decision.notes, "original_arguments": original}
    )


def _follow_tool_change(tx: Tx, run: Run, call: Call, surface: Surface) -> None:
    if surface.choice is Choice.REJECTED:
        message = f"The server changed {call.tool_name}, and an administrator rejected the change."
        ledger.fail(tx, run, call, CallError.REJECTED, message)
    else:
        transitions.move(call, CallStatus.DECLARED)
