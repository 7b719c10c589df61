"""Hears from a server that one of its resources has changed. No content comes this way."""

from collections.abc import Callable
from contextlib import suppress

from mcp_types import Request, Result

from orchestrator.domain.calls import NotSent
from orchestrator.domain.json import JsonObject
from orchestrator.infra.clients.mcp.connection import FAILURES, Connection, describe
from orchestrator.infra.clients.mcp.http_transport import HttpTransport

_ANSWER_SECONDS = 15.0
_UNSUBSCRIBE_SECONDS = 2.0


async def watch(connection: Connection, uri: str, on_update: Callable[[], None]) -> None:
    """Returns when the server stops telling. Every failure is raised as NotSent."""
    transport = connection.transport
    watchers = transport.resource_watchers
    watchers.setdefault(uri, []).append(on_update)
    has_handshake = connection.session.discover_result is None
    try:
        if has_handshake:
            await _send(connection, "resources/subscribe", {"uri": uri}, _ANSWER_SECONDS)
            if isinstance(transport, HttpTransport) and transport.has_sessions:
                await transport.listen()
            else:
                await transport.unusable.wait()
        else:
            wanted = {"notifications": {"resourceSubscriptions": [uri]}}
            await _send(connection, "subscriptions/listen", wanted, None)
    except NotSent:
        raise
    except FAILURES as error:
        raise NotSent(describe(error)) from None
    finally:
        watchers[uri].remove(on_update)
        if not watchers[uri]:
            del watchers[uri]
            if has_handshake and connection.usable:
                with suppress(*FAILURES):
                    await _send(
                        connection, "resources/unsubscribe", {"uri": uri}, _UNSUBSCRIBE_SECONDS
                    )


async def _send(
    connection: Connection, method: str, params: JsonObject, seconds: float | None
) -> None:
    request = Request[JsonObject, str](method=method, params=params)
    await connection.session.send_request(request, Result, seconds)
