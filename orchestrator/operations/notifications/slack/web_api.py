"""Calls Slack's Web API. The SDK's client would bypass the rules for outbound addresses."""

import asyncio
import json
import re
import time
from http import HTTPStatus

import httpx

from orchestrator.domain.json import Json, JsonObject
from orchestrator.infra.clients.responses import read_body, retry_after
from orchestrator.operations.notifications.posting import error_code
from orchestrator.operations.notifications.slack.tables import SlackAppSpec

OUT_OF_REACH = {
    *("message_not_found", "cant_update_message", "edit_window_closed"),
    *("is_inactive", "is_archived", "user_disabled"),
}
"""The errors that say a message or its place is gone for good."""

_TIMEOUT_SECONDS = 10
_MAX_RESPONSE_BYTES = 2**20
_ERROR_CODE = re.compile(r"[a-z_]{1,64}")


class SlackError(Exception):
    """Holds only a code, because a library's message may quote a token."""

    def __init__(self, code: str, status_code: int | None = None, retry_after: float = 0):
        super().__init__(code)
        self.code = code
        self.status_code = status_code
        self.retry_after = retry_after


class WebApi:
    def __init__(self, http: httpx.AsyncClient):
        self._http = http
        self._limited_until: dict[tuple[str, str], float] = {}

    async def call(self, app: SlackAppSpec, method: str, **arguments: Json) -> JsonObject:
        """`app` must hold its secrets. Raises SlackError unless Slack answers `ok`."""
        token = (app.app_token if method == "apps.connections.open" else app.bot_token) or ""
        # A rate limit covers the method in the whole workspace, so other deliveries wait too.
        if (left := self._limited_until.get((token, method), 0) - time.monotonic()) > 0:
            raise SlackError("ratelimited", retry_after=left)
        self._limited_until.pop((token, method), None)
        response, body = await self._post(f"{app.api_url.rstrip('/')}/{method}", token, arguments)
        if response.status_code == HTTPStatus.TOO_MANY_REQUESTS:
            seconds = retry_after(response.headers)
            self._limited_until[token, method] = time.monotonic() + seconds
            raise SlackError("ratelimited", response.status_code, seconds)
        answer = _json_object(body)
        if answer.get("ok") is True:
            return answer
        code = str(answer.get("error"))
        is_code = _ERROR_CODE.fullmatch(code)
        raise SlackError(code if is_code else "no_valid_answer", response.status_code)

    async def _post(
        self, url: str, token: str, arguments: JsonObject
    ) -> tuple[httpx.Response, bytes | None]:
        # Every method takes a form, but only some take JSON.
        form = {k: v if isinstance(v, str) else json.dumps(v) for k, v in arguments.items()}
        headers = {"authorization": f"Bearer {token}"}
        try:
            async with (
                asyncio.timeout(_TIMEOUT_SECONDS),
                self._http.stream("POST", url, data=form, headers=headers) as response,
            ):
                return response, await read_body(response, _MAX_RESPONSE_BYTES)
        except (TimeoutError, httpx.HTTPError, httpx.InvalidURL) as error:
            raise SlackError(error_code(error)) from None


def _json_object(body: bytes | None) -> JsonObject:
    try:
        answer = json.loads(body or b"")
    except (ValueError, RecursionError):
        return {}
    return answer if isinstance(answer, dict) else {}
