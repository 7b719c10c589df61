"""The A2A driver's faults."""

import httpx

from orchestrator.domain.segments import AgentFault, AgentFaultCode
from orchestrator.infra.clients.responses import retry_after


class ConnectionLost(AgentFault):
    """The connection failed, so the agent may or may not have acted on the request."""

    def __init__(self, cause: str, retry_after: float = 0):
        message = f"The agent {cause}. Check that it is running at its a2aUrl."
        super().__init__("agent_unreachable", message, retry_after=retry_after)


class AgentBusy(AgentFault):
    """The agent rejected the request without processing it."""

    def __init__(self, status: int, retry_after: float):
        message = f"The agent answered HTTP {status}. Check its load."
        super().__init__("agent_unreachable", message, retry_after=retry_after)


FAILED_STATES: dict[str, tuple[AgentFaultCode, str]] = {
    "FAILED": ("agent_error", "The agent's task failed."),
    "REJECTED": ("agent_rejected", "The agent refused the task."),
    "CANCELED": ("agent_cancelled", "The task was cancelled at the agent's end."),
    "AUTH_REQUIRED": (
        "agent_auth_required",
        "The agent asks for credentials. Register it with them in `headers`.",
    ),
}


def malformed(cause: str) -> AgentFault:
    return AgentFault(
        "agent_protocol_error", f"The agent broke the A2A protocol: {cause}. Fix the agent."
    )


def from_response(response: httpx.Response) -> AgentFault:
    status, wait = response.status_code, retry_after(response.headers)
    if status in (408, 429):
        return AgentBusy(status, wait)
    # A proxy also answers 502 or 503 when the agent crashed in the middle of its work.
    if status >= 500:
        return ConnectionLost(f"answered HTTP {status}", wait)
    remedy = "`headers`" if status in (401, 403) else "a2aUrl; redirects are not followed"
    return AgentFault("agent_error", f"The agent answered HTTP {status}. Check its {remedy}.")


def rpc_error(code: object, message: object) -> AgentFault:
    if code == -32001:
        return AgentFault(
            "delegation_failed",
            "The agent no longer knows its task. To outlive a restart, it must store its tasks "
            "or pause with a `continuation`.",
        )
    return AgentFault("agent_error", f"The agent answered with the error {code}: {message}")


def delivery_unknown(cause: str) -> AgentFault:
    return AgentFault(
        "delegation_failed", f"{cause} It may have acted on the message, so that is not sent again."
    )


def incomplete() -> AgentFault:
    return AgentFault(
        "delegation_incomplete",
        "The agent ended its answer while its task was still working. "
        "It must finish the task, or ask for input, before it returns.",
    )
