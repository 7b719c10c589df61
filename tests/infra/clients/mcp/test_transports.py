"""The same behaviour over both transports, in the handshake and the stateless versions."""

import asyncio
from functools import partial
from types import SimpleNamespace

import pytest

from orchestrator.domain.calls import MAX_RESULT_BYTES, NotSent, ResultLost, ResultTooLarge
from orchestrator.infra.clients.mcp import McpClients
from tests.infra.clients.mcp.calling import address, call, text
from tests.support.tool_server import ODD_TEXT, PNG, TOOLS, ToolServer


@pytest.fixture(scope="module")
def anyio_backend():
    return "asyncio"


@pytest.fixture(
    scope="module",
    params=["http-stateless", "http-handshake", "stdio-stateless", "stdio-handshake"],
)
async def link(request, anyio_backend):
    stdio, handshake = "stdio" in request.param, "handshake" in request.param
    with ToolServer(stdio=stdio, handshake_only=handshake) as tools:
        server = address(tools, stdio)
        async with McpClients() as clients:
            yield SimpleNamespace(
                tools=tools,
                handshake=handshake,
                list=partial(clients.list_tools, server),
                call=partial(call, clients, server),
            )
        assert not (stdio and tools.pids()), "closing left a process behind"


async def test_the_list_covers_every_page(link):
    listed = await link.list()
    assert [tool.dump() for tool in listed] == [{"annotations": {}} | tool for tool in TOOLS]


async def test_arguments_and_meta_arrive_exactly(link):
    arguments = {"amount": 2**70 + 1, "to": None, "note": ["\x00\U0001f600", 1.0, {"a": None}]}
    await link.call("pay", arguments, meta={"example/key": "k1"})
    [seen] = link.tools.calls("pay", amount=2**70 + 1)
    assert repr(seen["arguments"]) == repr(arguments)
    assert seen["meta"]["example/key"] == "k1"
    capabilities = seen["meta"].get("io.modelcontextprotocol/clientCapabilities")
    assert capabilities == (None if link.handshake else {"elicitation": {"form": {}}})


async def test_results_keep_structure_images_and_errors(link):
    assert (await link.call("lookup", {"id": "7"})).structured == {"id": "7", "status": "shipped"}
    assert (await link.call("image")).content == [
        {"type": "text", "text": "a dot"},
        {"type": "image", "data": PNG, "mimeType": "image/png"},
    ]
    failed, unknown = await link.call("fail"), await link.call("absent")
    assert (failed.is_error, text(failed)) == (True, "the tool failed")
    assert (unknown.is_error, text(unknown)) == (True, "Unknown tool: absent")


async def test_odd_text_comes_back_well_formed(link):
    result = await link.call("odd_text")
    assert text(result) == ODD_TEXT
    assert result.structured == {"text": ODD_TEXT, "number": None}


async def test_five_megabytes_come_back_twice_over(link):
    result = await link.call("big", {"bytes": 5 * 2**20})
    assert len(text(result)) == len(result.structured["text"]) == 5 * 2**20


async def test_a_call_in_flight_survives_the_failures_of_others(link):
    held = asyncio.create_task(link.call("hold", {"key": "survivor"}))
    await asyncio.to_thread(link.tools.wait_for_call, "hold", key="survivor")
    with pytest.raises(ResultTooLarge):
        await link.call("big", {"bytes": MAX_RESULT_BYTES // 2})
    with pytest.raises(ResultLost) as lost:
        await link.call("hold", {"key": "never"}, timeout=0.3)
    assert lost.value.timed_out
    cancelled = asyncio.create_task(link.call("hold", {"key": "cancelled"}))
    await asyncio.to_thread(link.tools.wait_for_call, "hold", key="cancelled")
    cancelled.cancel()
    assert text(await link.call("echo", {"text": "meanwhile"})) == "meanwhile"
    link.tools.release("survivor")
    assert text(await held) == "released survivor"


async def test_nothing_is_sent_past_the_deadline(link):
    await link.call("echo", {"text": "warm"})
    with pytest.raises(NotSent, match="deadline"):
        await link.call("pay", {"amount": 13}, send_within=-1)
    await link.call("echo", {"text": "after"})
    assert not link.tools.calls("pay", amount=13)


async def test_users_share_a_connection_only_if_it_is_stateless(link):
    users = ["requester", "approver"] * 3
    await asyncio.gather(*(link.call("echo", {"text": user}, user=user) for user in users))
    first, second = (
        {(c["pid"], c["headers"].get("mcp-session-id")) for c in link.tools.calls(text=user)}
        for user in users[:2]
    )
    assert len(first) == len(second) == 1
    assert (first != second) == link.handshake


async def test_a_restart_between_calls_loses_nothing(link):
    await link.call("echo", {"text": "warm"})
    link.tools.kill()
    link.tools.start()
    try:
        await link.call("pay", {"amount": 21})
    except NotSent:
        await link.call("pay", {"amount": 21})
    assert len(link.tools.calls("pay", amount=21)) == 1


async def test_a_server_that_dies_during_a_call_loses_the_result(link):
    with pytest.raises(ResultLost) as lost:
        await link.call("die")
    assert not lost.value.timed_out
    assert len(link.tools.calls("die")) == 1
