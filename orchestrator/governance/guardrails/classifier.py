"""Calls the operator's own classifier over HTTP."""

from collections.abc import Mapping, Sequence

import httpx
from pydantic import ConfigDict, Field, StrictBool, ValidationError

from orchestrator.domain.json import JsonObject, compact
from orchestrator.domain.model import Model
from orchestrator.governance.guardrails import endpoint
from orchestrator.governance.guardrails.detectors import Finding, ScreeningError
from orchestrator.governance.guardrails.tables import GuardrailSpec


class _Span(Model):
    model_config = ConfigDict(extra="ignore")

    index: int = Field(ge=0)
    start: int = Field(ge=0)
    end: int


class _Answer(Model):
    model_config = ConfigDict(extra="ignore")

    flagged: StrictBool
    spans: list[_Span] | None = None


async def classify(
    http: httpx.AsyncClient,
    spec: GuardrailSpec,
    headers: Mapping[str, str],
    about: JsonObject,
    texts: Sequence[str],
) -> dict[str, list[Finding]] | None:
    """Returns the flagged spans of each text, which may be empty, or None if nothing is flagged."""
    try:
        answer = _Answer.model_validate_json(
            await endpoint.post(http, spec, headers, compact(about | {"texts": texts}))
        )
    except ValidationError:
        raise ScreeningError('its classifier did not answer like {"flagged": false}') from None
    if not answer.flagged:
        return None
    found: dict[str, list[Finding]] = {}
    for span in answer.spans or ():
        if span.index >= len(texts) or not span.start < span.end <= len(texts[span.index]):
            raise ScreeningError("its classifier named a span outside the texts")
        found.setdefault(texts[span.index], []).append(Finding(span.start, span.end, "content"))
    if spec.action == "redact" and not found:
        raise ScreeningError("its classifier flagged it, and named no spans to redact")
    return found
