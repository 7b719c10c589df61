"""The AG-UI driver's faults. Their messages are stored and shown, so they must hold no secret."""

import re
from urllib.parse import parse_qsl, unquote

import httpx

from orchestrator.domain.json import well_formed_text
from orchestrator.domain.segments import AgentFault, SegmentRequest
from orchestrator.infra.clients.retry_after import retry_after
from orchestrator.registry.credentials.scrubbing import replace_secret

MAX_MESSAGE_LENGTH = 2000
_SHORTEST_SECRET = 4


def malformed(cause: str) -> AgentFault:
    return AgentFault(
        "agent_protocol_error", f"The agent broke the AG-UI protocol: {cause}. Fix the agent."
    )


def cut_short() -> AgentFault:
    return AgentFault(
        "agent_protocol_error",
        "The agent's stream ended before RUN_FINISHED. "
        "Look for a crash in its log, or for a proxy that cuts long responses.",
    )


def unreachable(cause: str) -> AgentFault:
    return AgentFault(
        "agent_unreachable", f"The agent {cause}. Check that it is running at its agUiUrl."
    )


def out_of_bounds(refusal: Exception) -> AgentFault:
    """The fault for an agent whose address the outbound guard blocks."""
    return AgentFault("agent_error", f"The agent was not called: {refusal}. Ask the operator.")


def refused(response: httpx.Response) -> AgentFault:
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


def without_secrets(message: str, request: SegmentRequest) -> str:
    """Redacts the request's credentials from a fault message, since an agent may quote them."""
    address, _, query = request.url.partition("?")
    userinfo = address.partition("//")[2].partition("/")[0].rpartition("@")[0]
    secrets = {query, *userinfo.split(":"), *unquote(userinfo).split(":")}
    secrets.update(value for _, value in parse_qsl(query))
    for value in request.headers.values():
        secrets.update([value, value.rpartition(" ")[2]])
    for secret in sorted(secrets, key=len, reverse=True):
        if len(secret) >= _SHORTEST_SECRET:
            message = replace_secret(message, secret, "[hidden]")
    return re.sub(r"[\x00-\x1f\x7f-\x9f]+", " ", well_formed_text(message[:MAX_MESSAGE_LENGTH]))
