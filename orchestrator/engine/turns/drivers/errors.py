"""Fault handling that the AG-UI and A2A drivers share."""

import re
from urllib.parse import parse_qsl, unquote

from orchestrator.domain.json import well_formed_text
from orchestrator.domain.segments import AgentFault, SegmentRequest
from orchestrator.registry.credentials.scrubbing import replace_secret

MAX_MESSAGE_LENGTH = 2000
_SHORTEST_SECRET = 4


def address_blocked(refusal: Exception) -> AgentFault:
    """The fault for an agent whose address the outbound guard blocks."""
    return AgentFault("agent_error", f"The agent was not called: {refusal}. Ask the operator.")


def redact_secrets(message: str, request: SegmentRequest) -> str:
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
