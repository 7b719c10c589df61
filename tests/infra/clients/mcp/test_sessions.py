"""Cookies, change notices, and the state in a stdio server's process."""

import asyncio
from datetime import UTC, datetime
from unittest.mock import AsyncMock

import pytest

from orchestrator.domain.calls import ResultLost
from orchestrator.infra.clients.mcp import HttpServer, McpClients
from orchestrator.infra.clients.mcp.sessions import HttpSession, says_session_is_unknown
from tests.infra.clients.mcp.calling import Conversation, address, call
from tests.support.browser_server import browser_server
from tests.support.stack import WAIT
from tests.support.tool_server import ToolServer


def test_cookies_are_replaced_deleted_and_sent_after_configured_ones():
    session = HttpSession()
    session.take_cookies(["a=1; Path=/", "b=x==; Secure", "c=3", "odd", "d=\u00e9"])
    session.take_cookies(["a=2", "c=; Max-Age=0"])
    assert session.cookie_header({"Cookie": "own=1"}) == {"cookie": "own=1; a=2; b=x=="}


@pytest.mark.parametrize(
    ("text", "proves_not_run"),
    [
        ("Session not found", True),
        ("Invalid session ID", True),
        ("Bad Request: Server not initialized", True),
        ("Session terminated", False),
        ("Session expired", False),
    ],
)
def test_only_some_errors_prove_that_a_call_did_not_run(text, proves_not_run):
    assert says_session_is_unknown(text) == proves_not_run


async def test_a_change_is_heard_outside_any_call():
    with browser_server() as browser:
        browser.announces, server = True, HttpServer(browser.url)
        async with McpClients() as clients, asyncio.timeout(WAIT):
            await clients.list_tools(server)
            while not (changed := clients.take_changed_servers()):  # noqa: ASYNC110
                await asyncio.sleep(0.01)
    assert changed == {server}


async def test_a_process_that_a_live_run_needs_is_not_the_one_to_make_room():
    waiting, other, third = (Conversation(name) for name in "abc")
    waiting.id = 7
    with ToolServer(stdio=True, handshake_only=True) as tools:
        server = address(tools, stdio=True)
        async with McpClients(max_processes=2) as clients:
            for each in (waiting, other, third, waiting):
                await call(clients, server, "echo", {"text": each.user}, conversation=each)
                clients.keep(clients.conversations() & {waiting.id})
        before, after = tools.calls(text="a")
    assert before["pid"] == after["pid"]


async def test_a_conversation_hears_that_its_process_has_gone():
    conversation, losses = Conversation("requester"), []
    conversation.note_loss = losses.append
    # Its run began under an earlier worker.
    conversation.run_began_at = datetime(2020, 1, 1, tzinfo=UTC)
    conversation.has_called_before = AsyncMock(return_value=True)
    with ToolServer(stdio=True, handshake_only=True) as tools:
        server = address(tools, stdio=True)
        async with McpClients() as clients:
            await call(clients, server, "echo", {"text": "first"}, conversation=conversation)
            with pytest.raises(ResultLost):
                await call(clients, server, "die", conversation=conversation)
            await call(clients, server, "echo", {"text": "next"}, conversation=conversation)
    assert [noticed_at is not None for noticed_at in losses] == [False, True]
