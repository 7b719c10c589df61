"""The HTTP+SSE transport, against the MCP SDK's own server."""

import asyncio
from types import SimpleNamespace

import pytest
from mcp.server.mcpserver import Context, MCPServer

from orchestrator.domain.calls import NotSent, ResultLost
from orchestrator.infra.clients import http
from orchestrator.infra.clients.mcp import HttpServer, McpClients, sse_transport
from tests.infra.clients.mcp.calling import Conversation, call, text
from tests.infra.clients.test_addresses import rules
from tests.operations.retention.conftest import until
from tests.support.serving import serve_in_thread


@pytest.fixture
def old():
    old, server = SimpleNamespace(paid=[], refusal=None), MCPServer("old")

    @server.tool()
    async def pay(amount: int, context: Context) -> str:
        old.paid.append(amount)
        if amount < 0:
            await asyncio.Event().wait()
        return context.request_context.request.query_params["session_id"]

    inner = server.sse_app()

    async def app(scope, receive, send):
        if old.refusal and scope.get("method") == "POST":
            status, old.refusal = old.refusal, None
            await send({"type": "http.response.start", "status": status})
            await send({"type": "http.response.body"})
        else:
            await inner(scope, receive, send)

    with serve_in_thread(app) as url:
        old.url = f"{url}/sse"
        yield old


@pytest.mark.parametrize("is_declared", [True, False])
async def test_it_lists_and_calls_with_a_session_for_each_conversation(old, is_declared):
    server, other = HttpServer(old.url, sse=is_declared), Conversation("requester")
    other.id = 2
    async with McpClients() as clients:
        assert [tool.name for tool in await clients.list_tools(server)] == ["pay"]
        first, again = [text(await call(clients, server, "pay", {"amount": n})) for n in (1, 2)]
        second = text(await call(clients, server, "pay", {"amount": 3}, conversation=other))
    assert first == again != second
    assert old.paid == [1, 2, 3]


async def test_each_failure_says_whether_the_call_may_have_run(old):
    server = HttpServer(old.url, sse=True)
    async with McpClients() as clients:
        session = text(await call(clients, server, "pay", {"amount": 1}))
        with pytest.raises(NotSent, match="deadline"):
            await call(clients, server, "pay", {"amount": 2}, send_within=-1)
        for old.refusal, expected in ((429, NotSent), (502, ResultLost)):
            with pytest.raises(expected):
                await call(clients, server, "pay", {"amount": 3})
        with pytest.raises(ResultLost, match="did not answer"):
            await call(clients, server, "pay", {"amount": -1}, timeout=0.5)
        await asyncio.to_thread(until, lambda: -1 in old.paid)
        assert text(await call(clients, server, "pay", {"amount": 4})) == session
    assert old.paid == [1, -1, 4]


async def test_a_conversation_hears_that_its_stream_was_lost(old):
    server, conversation, losses = HttpServer(old.url, sse=True), Conversation("requester"), []
    conversation.note_loss = losses.append
    async with McpClients() as clients:
        await call(clients, server, "pay", {"amount": 1}, conversation=conversation)
        old.refusal = 404
        with pytest.raises(NotSent):
            await call(clients, server, "pay", {"amount": 2}, conversation=conversation)
        await call(clients, server, "pay", {"amount": 3}, conversation=conversation)
    assert [noticed_at is not None for noticed_at in losses] == [True]
    assert old.paid == [1, 3]


async def test_the_address_rules_apply(old, monkeypatch):
    monkeypatch.setattr(http, "_rules", rules(deny="127.0.0.1"))
    async with McpClients() as clients:
        with pytest.raises(NotSent, match="ORCHESTRATOR_OUTBOUND_DENY"):
            await call(clients, HttpServer(old.url, sse=True), "pay", {"amount": 1})
    assert old.paid == []


async def test_an_answer_past_the_size_limit_is_a_lost_result(old, monkeypatch):
    monkeypatch.setattr(sse_transport, "MAX_RESULT_BYTES", 2000)
    async with McpClients() as clients:
        with pytest.raises(ResultLost, match="larger than"):
            await call(clients, HttpServer(old.url, sse=True), "x" * 3000)
