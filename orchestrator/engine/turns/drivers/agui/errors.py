"""The AG-UI driver's faults. Their messages are stored and shown, so they must hold no secret."""

import httpx

from orchestrator.domain.segments import AgentFault
from orchestrator.infra.clients.responses import retry_after


def malformed(cause: str) -> AgentFault:
    return AgentFault(
        "agent_protocol_error", f"The agent broke the AG-UI protocol: {cause}. Fix the agent."
    )


def stream_ended_early() -> AgentFault:
    return AgentFault(
        "agent_protocol_error",
        "The agent's stream ended before RUN_FINISHED. "
        "Look for a crash in its log, or for a proxy that cuts long responses.",
    )


def unreachable(cause: str) -> AgentFault:
    return AgentFault(
        "agent_unreachable", f"The agent {cause}. Check that it is running at its agUiUrl."
    )


def from_response(response: httpx.Response) -> AgentFault:
    status = response.status_code
    if status in (408, 429) or status >= 500:
        message = f"The agent answered HTTP {status}. Check its log and its load."
        return AgentFault("agent_unreachable", message, retry_after=retry_after(response.headers))
    if status in (401, 403):
        remedy = "Check the headers that it is registered with"
    elif status in (404, 405) or status < 400:
        remedy = "Set agUiUrl to the exact address of its endpoint; redirects are not followed"
    else:
        remedy = "Its log should say why it refused the request"
    return AgentFault("agent_error", f"The agent answered HTTP {status}. {remedy}.")
