"""What outside services are asked about a call between two transactions, and what they answer."""

import time
from dataclasses import dataclass, field

from orchestrator.domain.guardrails import ServiceAnswer
from orchestrator.domain.json import JsonObject, digest
from orchestrator.engine.calls.tables import Call
from orchestrator.engine.gateway.checks import services
from orchestrator.engine.gateway.decision import Proposal
from orchestrator.engine.runs.tables import Run
from orchestrator.governance.guardrails.screener import version_of
from orchestrator.governance.guardrails.tables import Guardrail
from orchestrator.governance.policy.snapshot import PolicySnapshot

FRESH_SECONDS = 10


@dataclass(frozen=True)
class ServiceRequest:
    guardrails: list[Guardrail]
    body: JsonObject

    @property
    def digest(self) -> str:
        return digest([version_of(self.guardrails), self.body])


@dataclass(frozen=True)
class ServiceReplies:
    """Lives for one attempt only, so a call that has waited is never admitted on an old answer."""

    request_digest: str
    answers: list[ServiceAnswer]
    received_at: float = field(default_factory=time.monotonic)

    def settle(self, request: ServiceRequest) -> bool:
        is_fresh = time.monotonic() - self.received_at < FRESH_SECONDS
        return is_fresh and self.request_digest == request.digest


def open_request(
    snapshot: PolicySnapshot,
    proposal: Proposal,
    run: Run,
    call: Call,
    replies: ServiceReplies | None,
) -> ServiceRequest | None:
    """Returns what must still be asked before the call is admitted or put to a person."""
    if not (guardrails := services.covering(snapshot, proposal)):
        return None
    caller = proposal.caller
    request = ServiceRequest(
        guardrails,
        {
            "tool": call.tool_name,
            "arguments": call.arguments,
            "user": {"id": run.user_id, "account": run.owner_id, "groups": list(caller.groups)},
            "chain": list(caller.chain),
            "tenantId": run.tenant_id,
            "sessionId": run.session_id,
            "runId": run.id,
            "callId": call.id,
            "isEvaluation": bool(run.rehearsal),
        },
    )
    return None if replies and replies.settle(request) else request
