"""Handles `notifications/cancelled`, which may reach a different process than its request did."""

import secrets
import time
from collections.abc import Mapping

from starlette.requests import Request
from starlette.responses import Response
from starlette.types import Send

from orchestrator.api import errors
from orchestrator.api.services import Services
from orchestrator.domain.json import digest
from orchestrator.engine.commands.mcp_calls import Caller, request_topic
from orchestrator.infra.db.database import is_outage

_SESSION_HEADER = "mcp-session-id"
_OVERTAKING_SECONDS = 5


def new_session_header() -> tuple[bytes, bytes]:
    """Returns a new session id header. The id is not stored and never expires.

    It only tells apart clients that share a key, since they use the same request ids.
    """
    return _SESSION_HEADER.encode(), secrets.token_hex(16).encode()


def session_of(caller: Caller, headers: Mapping[str, str]) -> str:
    return digest([caller.id, headers.get(_SESSION_HEADER)])


def key_of(caller: Caller, request: Request, request_id: str | int | None) -> str:
    return digest([caller.id, request.headers.get(_SESSION_HEADER), str(request_id)])


async def serve(
    services: Services, caller: Caller, request: Request, request_id: str | int, send: Send
) -> None:
    key, has_session = key_of(caller, request, request_id), _SESSION_HEADER in request.headers
    deadline = time.monotonic() + _OVERTAKING_SECONDS
    with services.notifications.subscribe(request_topic(key)) as subscription:
        try:
            found = await services.mcp_calls.cancel(caller, key, is_unique=has_session)
        except Exception as error:
            await errors.error_response(error)(request.scope, request.receive, send)
            return
        await Response(status_code=202)(request.scope, request.receive, send)
        # The cancellation may have overtaken its request, so wait for it. Do so only with a session
        # id: otherwise a later request with that id could be another client's.
        while has_session and not found and not services.notifications.closing:
            await subscription.wait(deadline - time.monotonic())
            if time.monotonic() >= deadline:
                return
            try:
                found = await services.mcp_calls.cancel(caller, key, is_unique=True)
            except Exception as error:
                if not is_outage(error):
                    raise
