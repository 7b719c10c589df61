"""Posts one notification. Redirects are not followed."""

import asyncio
from http import HTTPStatus

import httpx

from orchestrator.infra.clients.address_guard import find_address_refusal
from orchestrator.infra.clients.responses import retry_after
from orchestrator.operations.notifications.channels import Outcome

_TIMEOUT_SECONDS = 10


async def post(http: httpx.AsyncClient, url: str, headers: dict[str, str], body: str) -> Outcome:
    try:
        # The response body is never read, so its size does not matter.
        async with (
            asyncio.timeout(_TIMEOUT_SECONDS),
            http.stream("POST", url, content=body, headers=headers) as response,
        ):
            code, wait = response.status_code, retry_after(response.headers)
            return Outcome(code, retry_after=wait, is_final=code == HTTPStatus.GONE)
    except (TimeoutError, httpx.HTTPError, httpx.InvalidURL) as error:
        return Outcome(error=error_code(error))


def error_code(error: Exception) -> str:
    """Names a failed request for the delivery log. The error's own text may quote a secret."""
    if isinstance(error, TimeoutError | httpx.TimeoutException):
        return "timeout"
    if isinstance(error, httpx.ConnectError):
        return "address_refused" if find_address_refusal(error) else "unreachable"
    return "no_valid_answer"
