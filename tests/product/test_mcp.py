"""/mcp with the official client: each call is a governed run, and a repeat joins it."""

import asyncio

import pytest

from tests.support.mcp_callers import (
    AT_ONCE,
    GENERATIONS,
    bearer,
    failure_of,
    mcp_client,
    run_of,
)
from tests.support.tool_server import PNG

both_generations = pytest.mark.parametrize("mode", GENERATIONS)


@pytest.fixture
def key(admin, user):
    admin.post("/api/agents", {"name": "agent"})
    return admin.post("/api/agents/agent/keys", {"userId": "requester"})


@pytest.fixture
def connect(admin, key):
    return lambda mode=GENERATIONS[1]: mcp_client(admin.url, bearer(key), mode)


def give(admin, *names, **conditions):
    for name in names:
        admin.tool(name)
        admin.grant(name, **conditions)


@both_generations
async def test_granted_tools_are_listed_and_give_their_real_results(
    admin, user, connect, tools, mark, mode
):
    give(admin, "lookup", "image", "fail")
    admin.tool("pay")
    trace = {"traceparent": f"00-{mark}-00000000000000a1-01"}

    async with connect(mode) as client:
        listed = await client.list_tools()
        found = await client.call_tool("lookup", {"id": mark}, meta=trace)
        picture = await client.call_tool("image")
        refused = [
            failure_of(await client.call_tool(*call))["code"]
            for call in [("pay", {"amount": 1, "to": mark}), ("none",), ("fail",), ("lookup",)]
        ]

    assert [tool.name for tool in listed.tools] == ["fail", "image", "lookup"]
    assert listed.cache_scope == "private"
    assert found.structured_content["id"] == mark
    assert [block.type for block in picture.content] == ["text", "image"]
    assert picture.content[1].data == PNG
    assert refused == ["denied", "unknown_tool", "tool_error", "invalid_arguments"]
    assert not tools.calls(to=mark)
    run = user.wait(run_of(found))
    assert (run["status"], run["userId"], run["traceId"]) == ("completed", "requester", mark)
    assert mark in tools.calls(id=mark)[0]["meta"]["traceparent"]
    assert [event["type"] for event in admin.audit(run)] == [
        "run:start",
        "tool:decision",
        "tool:result",
        "run:finish",
    ]


@both_generations
async def test_repeats_join_one_approval_until_the_result_is_delivered(
    admin, user, connect, tools, mark, mode
):
    give(admin, "pay", requireApproval=True)
    payment, news = {"amount": 5, "to": mark}, []

    async def note(progress, total, message):
        news.append(message)

    async with connect(mode) as client:
        at_once = [client.call_tool("pay", payment, meta=AT_ONCE) for _ in range(4)]
        answers = await asyncio.gather(*at_once)
        briefly = {"orchestrator/wait": 0.2}
        answers.append(await client.call_tool("pay", payment, progress_callback=note, meta=briefly))
        (surface,) = user.items("/api/surfaces")
        user.approve(surface)
        user.ended(run_of(answers[0]))
        paid = await client.call_tool("pay", dict(reversed(payment.items())))
        another = await client.call_tool("pay", payment, meta=AT_ONCE)

    link = f"{admin.url}/surfaces/{surface['id']}"
    for error in map(failure_of, answers):
        assert (error["code"], error["url"]) == ("approval_pending", link)
        assert error["surfaceId"] == surface["id"]
    assert link in news[0]
    assert paid.content[0].text == "paid 5"
    assert failure_of(another)["surfaceId"] != surface["id"]
    assert len(tools.calls(to=mark)) == 1
