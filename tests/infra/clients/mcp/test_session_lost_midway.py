"""A call whose session dies while it works is not sent again, whatever the error's words."""

import json

import pytest
from starlette.responses import Response

from orchestrator.domain.calls import ResultLost
from orchestrator.infra.clients.mcp import HttpServer, McpClients
from tests.infra.clients.mcp.calling import call
from tests.support.browser_server import browser_server

PROGRESS = {"jsonrpc": "2.0", "method": "notifications/message", "params": {"data": "Clicking"}}


@pytest.mark.parametrize(
    ("status", "code", "before"),
    [
        (200, -32603, []),
        (200, -32000, [PROGRESS]),
        (200, -32000, []),
        (200, -32001, []),
        (424, -32000, []),
    ],
)
async def test_a_call_that_had_begun_is_not_repeated(status, code, before):
    def click_and_die(message, session, **_):
        browser.clicks.append(session)
        browser.restart()
        error = {"code": code, "message": "Session not found"}
        sent = [*before, {"jsonrpc": "2.0", "id": message["id"], "error": error}]
        events = "".join(f"data: {json.dumps(each)}\n\n" for each in sent)
        return Response(events, status, media_type="text/event-stream")

    with browser_server() as browser:
        browser._call = click_and_die
        async with McpClients() as clients:
            with pytest.raises(ResultLost):
                await call(clients, HttpServer(browser.url), "click")
    assert len(browser.clicks) == 1
