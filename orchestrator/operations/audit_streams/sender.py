"""Posts one batch to a stream's receiver, and says what came of it.

No error quotes the response, which may repeat a secret header.
"""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass
from http import HTTPStatus

import httpx

from orchestrator.domain.json import JsonObject
from orchestrator.infra.clients.address_guard import find_address_refusal
from orchestrator.infra.clients.responses import read_body, retry_after
from orchestrator.operations.audit_streams.formats import FORMATS, splunk_code
from orchestrator.operations.audit_streams.tables import AuditStreamSpec

TIMEOUT_SECONDS = 20
MAX_REQUEST_BYTES = 10**6
_MAX_RESPONSE_BYTES = 2**20
_TRANSIENT = (408, 429, 500, 502, 503, 504)
_REMEDIES = {
    400: "Check `format`, and the receiver's log.",
    401: "Check the token in `headers`.",
    403: "Check the token in `headers`.",
    404: "Check the path in `url`.",
    405: "Check the path in `url`.",
    413: "A single event is too large for it. Raise its limit.",
    415: "Check `format`.",
}


@dataclass(frozen=True)
class Outcome:
    error: str | None = None
    is_transient: bool = False
    """Whether the error may pass with nobody's help."""
    retry_after: float = 0
    is_too_large: bool = False
    rejected: int = 0


async def send(
    http: httpx.AsyncClient, to: AuditStreamSpec, events: Sequence[JsonObject]
) -> Outcome:
    assert to.url
    format, url = FORMATS[to.format], httpx.URL(to.url)
    if url.path == "/":
        url = url.copy_with(path=format.default_path)
    content = format.encode(events)
    if len(content) > MAX_REQUEST_BYTES and len(events) > 1:
        return Outcome("The batch is too large.", is_too_large=True)
    headers = httpx.Headers(to.headers)
    headers.setdefault("Content-Type", format.content_type)
    try:
        async with (
            asyncio.timeout(TIMEOUT_SECONDS),
            http.stream("POST", url, content=content, headers=headers) as response,
        ):
            body = await read_body(response, _MAX_RESPONSE_BYTES)
    except (TimeoutError, httpx.HTTPError) as error:
        return Outcome(_cause(error), is_transient=True)

    if not response.is_success:
        return _refusal(to, response, body or b"")
    content_type = response.headers.get("content-type", "")
    if body is None or (rejected := format.rejected(content_type, body)) is None:
        return Outcome(
            f"The receiver answered {response.status_code}, but not as {format.receiver} would. "
            "Check `url` and `format`."
        )
    return Outcome(rejected=min(rejected, len(events)))


def _cause(error: Exception) -> str:
    if isinstance(error, TimeoutError | httpx.TimeoutException):
        return "The receiver did not answer in time."
    if not isinstance(error, httpx.ConnectError):
        return "The receiver gave no valid answer. Check that `url` is its HTTP port."
    if find_address_refusal(error):
        return (
            "The rules for outbound requests refuse this address. See ORCHESTRATOR_OUTBOUND_ALLOW."
        )
    if "CERTIFICATE_VERIFY_FAILED" in str(error):
        return "The receiver's certificate is not trusted. Name its authority in SSL_CERT_FILE."
    return "The receiver cannot be reached."


def _refusal(to: AuditStreamSpec, response: httpx.Response, body: bytes) -> Outcome:
    status = response.status_code
    code = splunk_code(body) if to.format == "splunk" else None
    said = f"The receiver answered {status}{f', with the code {code}' if code else ''}."
    remedy = "Give the final address in `url`." if response.is_redirect else _REMEDIES.get(status)
    return Outcome(
        f"{said} {remedy}" if remedy else said,
        is_transient=status in _TRANSIENT,
        retry_after=retry_after(response.headers),
        is_too_large=status == HTTPStatus.REQUEST_ENTITY_TOO_LARGE,
    )
