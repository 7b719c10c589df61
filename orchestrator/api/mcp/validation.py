"""Checks the origin and the size of a request to `/mcp` before the MCP library reads it."""

import json
import re
from dataclasses import dataclass
from urllib.parse import urlsplit

from starlette.datastructures import Headers
from starlette.requests import Request

from orchestrator.api import bodies
from orchestrator.domain.errors import Forbidden
from orchestrator.domain.json import Json

MAX_BODY_BYTES = 4 * 2**20


@dataclass(frozen=True)
class PostedMessage:
    body: bytes
    method: str | None = None
    cancelled_id: str | int | None = None
    """The id of the request that a `notifications/cancelled` message cancels."""


async def read_message(request: Request) -> PostedMessage:
    body = await bodies.read(request, MAX_BODY_BYTES)
    try:
        message = json.loads(body)
    except (ValueError, RecursionError):
        return PostedMessage(body)  # The library answers with JSON-RPC's parse error.
    bodies.require_small_message(_without_arguments(message), "a tool's `arguments`")
    match message:
        case {"method": "notifications/cancelled", "params": {"requestId": str() | int() as id}}:
            return PostedMessage(body, message["method"], id)
        case {"method": str(method)}:
            return PostedMessage(body, method)
    return PostedMessage(body)


def _without_arguments(message: Json) -> Json:
    match message:
        case {"method": "tools/call", "params": dict(params)}:
            return message | {"params": bodies.without(params, "arguments")}
    return message


_LOCAL_PAGE = re.compile(r"https?://(localhost|127\.0\.0\.1|\[::1\])(:\d+)?")
# DNS rebinding cannot use an IP address, or a name without a dot such as a container's.
_UNBINDABLE = re.compile(r"[\w-]+|[\d.]+|\[[\da-f:.]+\]")


def require_allowed_origin(headers: Headers, public_url: str, listed: frozenset[str]) -> None:
    """Refuses requests from other sites' pages, including those that use DNS rebinding."""
    public = urlsplit(public_url.lower())
    host = re.sub(r":\d+$", "", headers.get("host", "").lower())
    if host != public.hostname and not _UNBINDABLE.fullmatch(host):
        raise Forbidden(
            "The Host header does not name this server. Use the address in "
            "ORCHESTRATOR_PUBLIC_URL, and have any proxy pass the header on.",
            code="unknown_host",
        )
    origin = headers.get("origin", "").lower()
    own = f"{public.scheme}://{public.netloc}"
    if origin not in ("", own, *listed) and not _LOCAL_PAGE.fullmatch(origin):
        raise Forbidden("Pages of other sites may not use /mcp.", code="foreign_origin")
