"""Bounded HTTP exchanges with an agent.

The A2A SDK's client reads without a limit and does not tell whether a request has left, and the
guarantee against a second delegation rests on just that.
"""

from collections.abc import AsyncGenerator, AsyncIterator, Mapping
from contextlib import aclosing, asynccontextmanager

import httpx

from orchestrator.domain.json import Json, parse
from orchestrator.domain.segments import AgentFault
from orchestrator.engine.turns.drivers.a2a import faults
from orchestrator.engine.turns.drivers.agui.limits import Allowance, Limits
from orchestrator.engine.turns.drivers.agui.stream import EVENT_STREAM, frames_of
from orchestrator.engine.turns.drivers.errors import out_of_bounds
from orchestrator.infra.clients.guard import refusal_behind

LIMITS = Limits()
LOOKUP_SECONDS = 20


@asynccontextmanager
async def exchange(
    http: httpx.AsyncClient,
    url: httpx.URL,
    headers: Mapping[str, str],
    body: AsyncIterator[bytes] | None = None,
) -> AsyncIterator[httpx.Response]:
    try:
        sent = httpx.Headers(headers)
        sent["accept-encoding"] = "identity"
        request = http.build_request("POST" if body else "GET", url, headers=sent, content=body)
        async with aclosing(await http.send(request, stream=True)) as response:
            yield response
    except (httpx.LocalProtocolError, UnicodeEncodeError):
        message = "One of the agent's headers is not valid in HTTP. Correct it."
        raise AgentFault("agent_error", message) from None
    except httpx.HTTPError as error:
        if refusal := refusal_behind(error):
            raise out_of_bounds(refusal) from None
        cause = str(error).rstrip(".") or type(error).__name__
        raise faults.Lost(f"could not be reached, or hung up: {cause}") from None


async def document(response: httpx.Response, most_bytes: int = LIMITS.event_bytes) -> Json:
    if not response.is_success:
        raise faults.refused(response)
    allowance, chunks = Allowance(most_bytes, "bytes in one response"), []
    async for chunk in response.aiter_raw():
        allowance.spend(len(chunk))
        chunks.append(chunk)
    return _parsed(b"".join(chunks))


async def documents(response: httpx.Response) -> AsyncGenerator[Json]:
    """Yields each event of a streamed response, or the body of a plain one, as JSON."""
    if not response.is_success or EVENT_STREAM not in response.headers.get("content-type", ""):
        yield await document(response)
        return
    async with aclosing(frames_of(response.aiter_raw(), LIMITS)) as frames:
        async for frame in frames:
            yield _parsed(frame.data)


def _parsed(text: str | bytes) -> Json:
    try:
        return parse(text)
    except ValueError as error:
        raise faults.malformed(f"its answer is not usable JSON ({error})") from None
