"""A result or a failure in an odd shape keeps all that the server said."""

import pytest

from tests.infra.clients.mcp.calling import call
from tests.infra.clients.mcp.test_http_faults import answer, scripted

INVALID = {"code": -32602, "message": "Invalid", "data": {"field": "to"}}


@pytest.mark.parametrize(
    ("fields", "texts", "is_error"),
    [
        ({"result": {"content": "paid"}}, ["paid"], False),
        ({"result": {"content": {"type": "text", "text": "paid"}}}, ["paid"], False),
        ({"result": {"content": ["a", None, {"text": "b"}, 1]}}, ["a", "b", "1"], False),
        ({"result": {"content": None, "resultType": None}}, [], False),
        ({"result": {"toolResult": "paid"}}, ["paid"], False),
        ({"result": {"content": [], "toolResult": "paid"}}, ["paid"], False),
        ({"result": {"content": "paid", "isError": "0"}}, ["paid"], False),
        ({"result": {"receipt": 7}}, ['{"receipt":7}'], False),
        ({"result": {"content": "paid", "isError": "false"}}, ["paid"], False),
        ({"result": {"structuredContent": {"why": 1}, "isError": True}}, ['{"why":1}'], True),
        ({"error": INVALID}, ['Invalid {"field":"to"}'], True),
    ],
)
async def test_what_the_server_said_is_kept(fields, texts, is_error):
    async with scripted(lambda request: answer(request, **fields)) as (clients, server, _):
        result = await call(clients, server, "pay")

    assert ([block["text"] for block in result.content], result.is_error) == (texts, is_error)
