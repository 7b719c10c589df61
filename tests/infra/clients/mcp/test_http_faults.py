"""What each HTTP answer proves. A script stands in for the proxies and servers that send them."""

import asyncio
import json
import logging
from contextlib import asynccontextmanager, suppress

import pytest

from orchestrator.domain.calls import NotSent, ResultLost, ResultTooLarge
from orchestrator.infra.clients.mcp import HttpServer, McpClients
from tests.infra.clients.mcp.calling import call, text

STREAM = {"content-type": "text/event-stream"}
DONE = {"content": [{"type": "text", "text": "done"}]}
CACHING = {"resultType": "complete", "ttlMs": 0, "cacheScope": "private"}


def answer(request, status=200, **fields):
    return status, {}, json.dumps({"jsonrpc": "2.0", "id": request["id"], **fields})


def negotiate(request, stateless):
    if request.get("method") == "server/discover":
        versions = {"supportedVersions": ["2026-07-28"], "capabilities": {}}
        return answer(request, result=versions | CACHING) if stateless else (400, {}, "")
    if request.get("method") == "initialize":
        info = {"name": "scripted", "version": "1"}
        result = {"protocolVersion": "2025-11-25", "capabilities": {}, "serverInfo": info}
        return 200, {"mcp-session-id": "s1"}, answer(request, result=result)[2]
    return None if "id" in request or request["verb"] == "GET" else (202, {}, "")


@asynccontextmanager
async def scripted(script, *, stateless=True):
    """Yields clients, a server at /mcp/ whose URL lacks the slash, and what `script` was asked."""
    seen, handlers = [], []

    async def serve(reader, writer):
        handlers.append(asyncio.current_task())
        with suppress(asyncio.IncompleteReadError, ConnectionError):
            while reply := await respond(reader, writer):
                status, headers, body = reply
                lines = [f"HTTP/1.1 {status} X", f"content-length: {len(body)}"]
                lines += [f"{name}: {value}" for name, value in headers.items()]
                writer.write("\r\n".join([*lines, "", body]).encode())
        writer.close()

    async def respond(reader, writer):
        first, *lines = (await reader.readuntil(b"\r\n\r\n")).decode().strip().split("\r\n")
        headers = {k.lower(): v for k, v in (line.split(": ", 1) for line in lines)}
        body = await reader.readexactly(int(headers.get("content-length", 0)))
        verb, target, _ = first.split()
        if not target.startswith("/mcp/"):
            return 307, {"location": target.replace("/mcp", "/mcp/")}, ""
        request = json.loads(body or "{}") | {"verb": verb, "headers": headers, "socket": writer}
        if reply := negotiate(request, stateless):
            return reply
        seen.append(request)
        return script(request)

    async with await asyncio.start_server(serve, "127.0.0.1", 0) as listener:
        port = listener.sockets[0].getsockname()[1]
        url = f"http://name:SECRET@127.0.0.1:{port}/mcp?key=SECRET"
        async with McpClients() as clients:
            yield clients, HttpServer(url, (("X-Key", "SECRET"),)), seen
        await asyncio.gather(*handlers)


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        *[((status, {}, "SECRET"), NotSent) for status in (400, 401, 403, 404, 413, 429)],
        *[((status, {}, "SECRET"), ResultLost) for status in (200, 202, 408, 500, 502, 503, 504)],
        ((307, {"location": "/mcp/?key=SECRET"}, ""), NotSent),
        ((303, {"location": "/mcp/?key=SECRET"}, ""), ResultLost),
        ((200, STREAM, "data: {broken\n\n"), ResultLost),
        ((200, STREAM, ": nothing\n\n"), ResultLost),
        ((200, {}, '{"id": 999, "result": {"content": []}}'), ResultLost),
        (None, ResultLost),
    ],
)
@pytest.mark.parametrize("stateless", [True, False])
async def test_a_failure_is_classified_sent_once_and_keeps_secrets(
    reply, expected, stateless, caplog
):
    caplog.set_level(logging.INFO)
    async with scripted(lambda _: reply, stateless=stateless) as (clients, server, seen):
        with pytest.raises(expected) as raised:
            await call(clients, server, "pay")
    # A call that a session provably refused is tried once more, in a new session.
    is_forgotten = not stateless and reply and reply[0] in (400, 404)
    assert [request["method"] for request in seen].count("tools/call") == (2 if is_forgotten else 1)
    assert "SECRET" not in f"{raised.value} {server!r} {caplog.text}"


@pytest.mark.parametrize(
    ("url", "header", "cause"),
    [
        ("{url}", "SECRET", "could not connect to 127.0.0.1:.*refused"),
        ("{url}", "SECRET\nx: y", "header"),
        ("http://127.0.0.1:SECRET", "", "URL"),
    ],
)
async def test_an_unreachable_server_is_not_sent_to(url, header, cause):
    async with scripted(None) as (_, closed, _):
        server = HttpServer(url.format(url=closed.url), (("X-Key", header),))
    async with McpClients() as clients:
        for attempt in (call(clients, server, "pay"), clients.list_tools(server)):
            with pytest.raises(NotSent, match=cause) as raised:
                await attempt
            assert "SECRET" not in str(raised.value)


@pytest.mark.parametrize(
    ("status", "fields", "expected"),
    [
        (200, {"result": {"resultType": "input_required"}}, "more input"),
        (400, {"error": {"code": -32602, "message": "bad amount"}}, "bad amount"),
        (200, {"error": {"code": -32020, "message": "from further on"}}, "further on"),
    ],
)
async def test_errors_and_empty_requests_for_input_are_error_results(status, fields, expected):
    async with scripted(lambda r: answer(r, status, **fields)) as (clients, server, seen):
        result = await call(clients, server, "pay")
    assert result.is_error
    assert expected in text(result)
    assert len(seen) == 1


async def test_content_of_an_unknown_kind_is_kept():
    content = [{"type": "video", "frames": 3}]
    async with scripted(lambda r: answer(r, result={"content": content})) as (clients, server, _):
        assert (await call(clients, server, "film")).content == content


async def test_a_result_nested_too_deeply_is_too_large():
    deep = DONE | {"structuredContent": json.loads("[" * 100 + "]" * 100)}
    async with scripted(lambda r: answer(r, result=deep)) as (clients, server, _):
        with pytest.raises(ResultTooLarge, match="nests"):
            await call(clients, server, "pay")


async def test_warm_calls_take_one_request_each_on_one_socket():
    def script(request):
        return 200, STREAM, f"data: {answer(request, result=DONE)[2]}\n\n"

    async with scripted(script, stateless=False) as (clients, server, seen):
        for _ in range(3):
            await call(clients, server, "pay")
    assert [request["socket"] for request in seen] == [seen[0]["socket"]] * 3


async def test_a_stream_that_the_server_ends_early_is_resumed_without_a_second_call():
    def script(request):
        if request["verb"] == "POST":
            return 200, STREAM, "id: e1\nretry: 1\ndata:\n\n"
        return 200, STREAM, f"data: {answer(seen[0], result=DONE)[2]}\n\n"

    async with scripted(script, stateless=False) as (clients, server, seen):
        assert text(await call(clients, server, "pay")) == "done"
    assert [r["headers"].get("last-event-id") for r in seen] == [None, "e1"]


async def test_a_call_that_lacks_a_parameter_header_has_it_on_the_callers_retry():
    region = {"type": "string", "x-mcp-header": "Region"}
    tool = {"name": "pay", "inputSchema": {"type": "object", "properties": {"region": region}}}

    def script(request):
        if request["method"] == "tools/list":
            return answer(request, result={"tools": [tool]} | CACHING)
        if request["headers"].get("mcp-param-region") == "eu":
            return answer(request, result=DONE)
        return answer(request, 400, error={"code": -32020, "message": "mismatch"})

    async with scripted(script) as (clients, server, seen):
        with pytest.raises(NotSent):
            await call(clients, server, "pay", {"region": "eu"})
        assert [request["method"] for request in seen] == ["tools/call", "tools/list"]
        assert text(await call(clients, server, "pay", {"region": "eu"})) == "done"


async def test_a_list_that_never_ends_is_refused():
    def script(request):
        return answer(request, result={"tools": [], "nextCursor": str(request["id"])} | CACHING)

    async with scripted(script) as (clients, server, _):
        with pytest.raises(NotSent, match="1000 pages"):
            await clients.list_tools(server)


@pytest.mark.parametrize("streamed", [False, True])
async def test_a_result_with_too_many_values_is_too_large(streamed):
    def script(request):
        whole = answer(request, result=DONE | {"structuredContent": {"rows": [{}] * 1_000_000}})
        return (200, STREAM, f"data: {whole[2]}\n\n") if streamed else whole

    async with scripted(script) as (clients, server, _):
        with pytest.raises(ResultTooLarge, match="1,000,000 JSON values"):
            await call(clients, server, "pay")
