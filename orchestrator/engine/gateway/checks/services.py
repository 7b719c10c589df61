"""Applies what outside services have answered about a call."""

from orchestrator.domain.approvals import Reason
from orchestrator.domain.calls import CallError
from orchestrator.domain.facts import Note
from orchestrator.domain.guardrails import ServiceAnswer, Stage
from orchestrator.engine.gateway.decision import Ask, Deny, Proposal
from orchestrator.governance.guardrails.resources import applicable_guardrails
from orchestrator.governance.guardrails.tables import Guardrail
from orchestrator.governance.policy.snapshot import PolicySnapshot
from orchestrator.registry.tools.tables import APPROVE_RELEASE, APPROVE_STEP, Tool


def covering(snapshot: PolicySnapshot, proposal: Proposal) -> list[Guardrail]:
    """Returns the guardrails whose services must be asked before the call runs."""
    if proposal.tool_name in (APPROVE_STEP, APPROVE_RELEASE):
        return []
    services = (each for each in snapshot.guardrails if each.spec.detector == "service")
    return applicable_guardrails(
        services, Stage.ARGUMENTS, proposal.caller.chain, proposal.tool_name
    )


def answers(snapshot: PolicySnapshot, proposal: Proposal) -> list[tuple[Guardrail, ServiceAnswer]]:
    """Pairs each covering guardrail with its service's latest answer, which may be `not_asked`."""
    given = {answer.guardrail: answer for answer in proposal.service_answers}
    return [
        (each, given.get(each.key) or ServiceAnswer(guardrail=each.key, verdict="not_asked"))
        for each in covering(snapshot, proposal)
    ]


def service_verdicts(snapshot: PolicySnapshot, tool: Tool, proposal: Proposal) -> Deny | Ask:
    """An `allow` only raises no objection. Admission sees to it that every service is asked."""
    reasons = []
    for guardrail, answer in answers(snapshot, proposal):
        name, spec = guardrail.key, guardrail.spec
        if answer.failure:
            message = f"The guardrail {name!r} could not check the call, and so denies"
            return Deny(CallError.DENIED, f"{message}: {answer.failure}.")
        if spec.action == "log":
            continue
        if answer.verdict == "deny":
            message = f"The service {name!r} denies the call."
            return Deny(CallError.DENIED, message, detail=answer.reason)
        if answer.verdict == "ask":
            message = f"The service {name!r} asks for approval."
            reasons.append(
                Reason(
                    rule="guardrail",
                    message=message,
                    approval_policy=spec.approval_policy,
                    source=name,
                )
            )
    return Ask(reasons)


def notes(snapshot: PolicySnapshot, proposal: Proposal) -> list[Note]:
    """Returns the reasons of the services that ask, for the approver's card."""
    return [
        Note(fact=f"services.{each.key}", text=f"The service {each.key!r} says: {answer.reason}")
        for each, answer in answers(snapshot, proposal)
        if answer.verdict == "ask" and answer.reason and each.spec.action != "log"
    ]
