"""Posts to a guardrail's `url`, within its time limit."""

import asyncio
from collections.abc import Mapping

import httpx

from orchestrator.governance.guardrails.detectors import ScreeningError
from orchestrator.governance.guardrails.tables import GuardrailSpec
from orchestrator.infra.clients.responses import read_body

DEFAULT_SECONDS = 5
MAX_ANSWER_BYTES = 2**20


async def post(
    http: httpx.AsyncClient, spec: GuardrailSpec, headers: Mapping[str, str], body: str
) -> bytes:
    """Sends a JSON body. Raises ScreeningError unless a whole 2xx answer arrives in time."""
    seconds, it = spec.timeout_seconds or DEFAULT_SECONDS, spec.detector
    sent = httpx.Headers(headers)
    sent.setdefault("content-type", "application/json")
    try:
        async with (
            asyncio.timeout(seconds),
            http.stream("POST", spec.url or "", content=body, headers=sent) as response,
        ):
            if not response.is_success:
                raise ScreeningError(f"its {it} answered HTTP {response.status_code}")
            if (answer := await read_body(response, MAX_ANSWER_BYTES)) is None:
                raise ScreeningError(f"its {it}'s answer is over 1 MiB")
    except TimeoutError:
        raise ScreeningError(f"its {it} did not answer in {seconds:g} s") from None
    except httpx.HTTPError:
        raise ScreeningError(f"its {it} cannot be reached") from None
    return answer
