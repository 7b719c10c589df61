"""The changes that the gateway makes to an unsettled call. The caller holds the run's lock.

Declaring and settling are in `ledger.py`.
"""

from datetime import datetime, timedelta

from orchestrator.domain.approvals import Requirement
from orchestrator.domain.calls import CallStatus, Continuation, HeldReply, checked_transition
from orchestrator.domain.clock import now
from orchestrator.domain.guardrails import Clearance, ServiceAnswer
from orchestrator.domain.json import JsonObject
from orchestrator.engine.calls.tables import Call, CallEdit, CallElicitation, CallGuardrails
from orchestrator.registry.tools.tables import Tool


def move(call: Call, status: CallStatus) -> None:
    call.status = checked_transition(call.status, status)


# Decisions and approvals


def record_decision(call: Call, arguments_digest: str, verdict: str) -> None:
    call.decided_digest, call.verdict = arguments_digest, verdict


def wait_on(call: Call, surface_id: str) -> None:
    call.surface_id = surface_id


def approve(call: Call, surface_id: str) -> None:
    call.approval_id = surface_id
    move(call, CallStatus.DECLARED)


def void_approval(call: Call) -> None:
    call.approval_id = None


def edit(call: Call, arguments: JsonObject, editor_id: str, approval_policies: list[str]) -> None:
    call.edit = call.edit or CallEdit(call_id=call.id, original_arguments=call.arguments)
    call.arguments, call.has_optional_rows = arguments, True
    call.edit.editor_id, call.edit.approval_policies = editor_id, approval_policies
    if call.clearance and (answers := call.clearance.service_answers):
        # The verdicts stand until the services are asked again. Their reasons would mislead.
        record_service_answers(call, [each.model_copy(update={"reason": None}) for each in answers])


# Attempts


def begin_attempt(
    call: Call,
    tool: Tool,
    requirements: list[Requirement],
    send_by: datetime,
    *,
    screens_result: bool,
) -> None:
    move(call, CallStatus.EXECUTING)
    call.attempt += 1
    call.send_by, call.requirements = send_by, requirements
    call.read_only, call.safe_to_repeat = tool.is_read_only, tool.is_safe_to_repeat
    if screens_result or call.guardrails:
        _guardrails(call).screens_result = screens_result


def end_attempt(call: Call) -> None:
    """The latest attempt has reported, so it will send nothing more."""
    call.send_by = None


def mark_attempt_unsent(call: Call) -> None:
    call.unsent_attempts += 1


def delegate(call: Call, child_run_id: str) -> None:
    move(call, CallStatus.DELEGATED)
    call.child_run_id, call.send_by = child_run_id, None


def hand_to_client(call: Call, surface_id: str) -> None:
    move(call, CallStatus.WAITING)
    call.surface_id, call.send_by = surface_id, None


def hand_to_caller(call: Call) -> None:
    """Records that the caller was told to run the call.

    The orchestrator sends no request afterwards, so the attempt needs no deadline for sending.
    """
    call.send_by = None


def schedule_retry(call: Call, retry_after: float) -> None:
    call.retry_at = now() + timedelta(seconds=retry_after) if retry_after else None
    if call.status is not CallStatus.DECLARED:
        move(call, CallStatus.DECLARED)
    call.faults += 1


# Unknown outcomes


def mark_outcome_unknown(call: Call) -> None:
    call.maybe_ran, call.resend_allowed = True, False


def mark_attempt_lost(call: Call) -> None:
    """Records that an attempt got no answer. For a write, the outcome is then unknown."""
    call.maybe_ran, call.resend_allowed = not call.read_only, False


def mark_outcome_known(call: Call) -> None:
    call.maybe_ran = False


def restore_outcome(call: Call, before: Call) -> None:
    """Undoes `mark_outcome_unknown`, because the attempt that was presumed lost has reported."""
    call.maybe_ran, call.resend_allowed = before.maybe_ran, before.resend_allowed


def allow_resend(call: Call) -> None:
    """A person chose to try again. The lost attempt may still have run."""
    call.resend_allowed, call.faults = True, 0
    move(call, CallStatus.DECLARED)


# The tool's questions


def begin_questions(call: Call, continuation: Continuation) -> None:
    call.elicitation = call.elicitation or CallElicitation(call_id=call.id)
    call.elicitation.continuation = continuation
    call.faults, call.has_optional_rows = 0, True
    move(call, CallStatus.DECLARED)


def answer_questions(call: Call, answers: JsonObject) -> None:
    assert call.elicitation
    assert call.continuation
    call.elicitation.continuation = call.continuation.model_copy(update={"answers": answers})
    move(call, CallStatus.DECLARED)


def forget_answers(call: Call) -> None:
    if call.elicitation:
        call.elicitation.continuation = None


# Guardrails


def clear_arguments(call: Call, arguments: JsonObject, clearance: Clearance) -> None:
    """Stores the screened arguments, which guardrails may have redacted, and their clearance."""
    call.arguments, _guardrails(call).clearance = arguments, clearance


def record_service_answers(call: Call, answers: list[ServiceAnswer]) -> None:
    # A call has no clearance if the service was added after its first attempt.
    known = call.clearance or Clearance(arguments="", guardrails="", hits=[])
    _guardrails(call).clearance = known.model_copy(update={"service_answers": answers})


def hold_result(call: Call, reply: HeldReply) -> None:
    if call.status is not CallStatus.SCREENING:
        move(call, CallStatus.SCREENING)
    guardrails = _guardrails(call)
    guardrails.held, guardrails.screens_result = reply, False


def _guardrails(call: Call) -> CallGuardrails:
    call.guardrails = call.guardrails or CallGuardrails(call_id=call.id)
    call.has_optional_rows = True
    return call.guardrails
