"""Asks the operator's own service whether a call may run."""

import json
from typing import Literal

import httpx
from pydantic import Field

from orchestrator.domain.guardrails import ServiceAnswer
from orchestrator.domain.json import Json, JsonObject, compact, well_formed_text
from orchestrator.domain.model import Model
from orchestrator.governance.guardrails import endpoint
from orchestrator.governance.guardrails.detectors import ScreeningError
from orchestrator.governance.guardrails.tables import GuardrailSpec
from orchestrator.infra.clients.signing import signed_headers
from orchestrator.infra.db.tables import new_id

MAX_REASON_CHARACTERS = 2000


class _Answer(Model):
    verdict: Literal["allow", "deny", "ask"]
    reason: str | None = Field(None, max_length=MAX_REASON_CHARACTERS)


async def ask(
    http: httpx.AsyncClient, spec: GuardrailSpec, secrets: JsonObject, call: JsonObject
) -> ServiceAnswer:
    """Raises ScreeningError if the service gives no usable answer."""
    body = compact(call)
    # Each request has its own id, since a receiver may drop one whose id it has seen.
    headers = secrets.get("headers", {}) | signed_headers(secrets["secret"], new_id(), body)
    sent_back = await endpoint.post(http, spec, headers, body)
    try:
        answer = _Answer.model_validate(json.loads(sent_back, object_pairs_hook=_without_repeats))
    except (ValueError, RecursionError):
        raise ScreeningError(
            'its service did not answer like {"verdict": "allow"}, with at most a `reason` of up '
            f"to {MAX_REASON_CHARACTERS:,} characters"
        ) from None
    if answer.verdict == "ask" and spec.action != "log" and not spec.approval_policy:
        raise ScreeningError("its service answered `ask`, and it has no `approvalPolicy`")
    reason = " ".join(well_formed_text(answer.reason or "").replace("\0", " ").split())
    return ServiceAnswer(guardrail=spec.name, verdict=answer.verdict, reason=reason or None)


def _without_repeats(pairs: list[tuple[str, Json]]) -> JsonObject:
    if len(fields := dict(pairs)) < len(pairs):
        raise ValueError("a key is repeated")
    return fields
