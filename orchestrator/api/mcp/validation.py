"""Checks the origin and the size of a request to `/mcp` before the MCP library reads it."""

import json
from dataclasses import dataclass

from starlette.requests import Request

from orchestrator.api import bodies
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
