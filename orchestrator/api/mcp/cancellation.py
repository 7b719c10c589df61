"""`notifications/cancelled`, which may reach another process than the request that it names."""

import secrets
import time

from starlette.requests import Request
from starlette.responses import Response
from starlette.types import Send

from orchestrator.api import problems
from orchestrator.api.services import Services
from orchestrator.domain.json import digest
from orchestrator.engine.commands.calls import Caller, request_topic
from orchestrator.infra.db.database import is_outage

_SESSION_HEADER = "mcp-session-id"
_OVERTAKING_SECONDS = 5


def new_session_header() -> tuple[bytes, bytes]:
    """Clients that share a key number their requests alike. A session only tells them apart, so
    it is not stored and never expires."""
    return _SESSION_HEADER.encode(), secrets.token_hex(16).encode()


def key_of(caller: Caller, request: Request, request_id: str | int | None) -> str:
    return digest([caller.id, request.headers.get(_SESSION_HEADER), str(request_id)])


async def serve(
    services: Services, caller: Caller, request: Request, request_id: str | int, send: Send
) -> None:
    key, has_session = key_of(caller, request, request_id), _SESSION_HEADER in request.headers
    deadline = time.monotonic() + _OVERTAKING_SECONDS
    with services.notifications.subscribe(request_topic(key)) as subscription:
        try:
            found = await services.calls.cancel(caller, key, is_unique=has_session)
        except Exception as error:
            await problems.response_to(error)(request.scope, request.receive, send)
            return
        await Response(status_code=202)(request.scope, request.receive, send)
        # The request may still be on its way. With no session, a later one could be another's.
        while has_session and not found and not services.notifications.closing:
            await subscription.wait(deadline - time.monotonic())
            if time.monotonic() >= deadline:
                return
            try:
                found = await services.calls.cancel(caller, key, is_unique=True)
            except Exception as error:
                if not is_outage(error):
                    raise
