"""Sends an HTTP request once, and reports for each failure whether it had been sent."""

import asyncio
import json
import re
from contextlib import aclosing, suppress
from dataclasses import dataclass
from typing import Any

import httpx

from orchestrator.domain.calls import MAX_RESULT_BYTES, NotSent, ResultTooLarge
from orchestrator.domain.json import holds_more_values, well_formed_text
from orchestrator.infra.clients.mcp.http_responses import describe
from orchestrator.infra.clients.mcp.transport import TOO_LARGE, Delivery
from orchestrator.infra.clients.responses import iter_body, retry_after
from orchestrator.registry.tools.http.rendering import Request

_ESCAPES = re.compile(r'(?:\\u[0-9a-fA-F]{4}|\\["\\/])++')


@dataclass(frozen=True, repr=False)
class HttpResponse:
    status: int
    media_type: str
    charset: str
    body: bytes
    retry_after: float = 0

    @property
    def status_line(self) -> str:
        return f"HTTP {self.status} {httpx.codes.get_reason_phrase(self.status)}".strip()

    @property
    def text(self) -> str:
        try:
            text = self.body.decode(self.charset, "replace")
        except (LookupError, ValueError):
            text = self.body.decode(errors="replace")
        return well_formed_text(text.removeprefix("\ufeff"))

    @property
    def plain_text(self) -> str:
        """The text without needless JSON escapes, which a model reads but a guardrail misses."""
        text = self.text
        with suppress(ValueError, RecursionError):
            # Anything larger is too costly to check, and is assumed to be JSON.
            if not holds_more_values(text):
                json.loads(text)
            return well_formed_text(_ESCAPES.sub(_unescaped, text))
        return text


def _unescaped(escapes: re.Match[str]) -> str:
    return json.dumps(json.loads(f'"{escapes[0]}"'), ensure_ascii=False)[1:-1]


async def send(
    client: httpx.AsyncClient,
    request: Request,
    delivery: Delivery,
    seconds: float,
    max_bytes: int = MAX_RESULT_BYTES,
) -> HttpResponse:
    """Sends without following redirects. Raises NotSent, ResultLost or ResultTooLarge."""

    async def trace(event: str, info: dict[str, Any]) -> None:
        if event.endswith("request_headers.started") and info["request"].method != b"CONNECT":
            delivery.begin()

    try:
        outgoing = client.build_request(
            request.method,
            request.url,
            headers={**request.headers, "accept-encoding": "identity"},
            content=request.body,
            extensions={"trace": trace},
        )
    except httpx.InvalidURL:
        raise NotSent("the URL is not valid") from None
    body = bytearray()
    try:
        async with (
            asyncio.timeout(seconds),
            aclosing(await client.send(outgoing, stream=True)) as response,
        ):
            async for chunk in iter_body(response):
                body += chunk
                if len(body) > max_bytes:
                    if response.is_success:
                        raise ResultTooLarge(TOO_LARGE)
                    break  # The status already tells the outcome.
    except TimeoutError:
        raise delivery.failure(f"no answer came within {seconds:g} s", timed_out=True) from None
    except httpx.HTTPError as error:
        raise delivery.failure(describe(error, outgoing.url)) from None
    except httpx.InvalidURL:
        raise delivery.failure("the server redirected to an address that is not valid") from None
    media_type = response.headers.get("content-type", "").partition(";")[0].strip().lower()
    charset = response.charset_encoding or "utf-8"
    return HttpResponse(
        response.status_code, media_type, charset, bytes(body), retry_after(response.headers)
    )
