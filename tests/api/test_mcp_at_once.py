"""Calls through /mcp that arrive together, and what is stored by the time that one is answered."""

import asyncio

import pytest

from tests.support.mcp_callers import AT_ONCE, bearer, failure_of, mcp_client, run_of
from tests.support.mcp_requests import STATELESS, RawClient


@pytest.fixture
def key(admin, user):
    admin.post("/api/agents", {"name": "agent"})
    for tool, risk in (("echo", "low"), ("pay", "high")):
        admin.tool(tool, riskLevel=risk)
        admin.grant(tool)
    return admin.post("/api/agents/agent/keys", {"userId": "requester"})


def url_of(client):
    return str(client.http.base_url).rstrip("/")


async def test_identical_calls_that_arrive_together_are_one_call(user, key, mark):
    async with mcp_client(url_of(user), bearer(key)) as client:
        await client.call_tool("echo", {"text": "so that the configuration is loaded"})
        for amount in range(1, 4):
            payment = {"amount": amount, "to": mark}
            results = await asyncio.gather(
                *(client.call_tool("pay", payment, meta=AT_ONCE) for _ in range(8))
            )

            assert len({failure_of(result)["surfaceId"] for result in results}) == 1

    assert len(user.items("/api/surfaces", status="pending")) == 3


async def test_a_run_has_completed_when_its_call_is_answered(admin, user, key):
    async with mcp_client(url_of(user), bearer(key)) as client:
        results = await asyncio.gather(
            *(client.call_tool("echo", {"text": str(number)}) for number in range(8))
        )

    assert [result.content[0].text for result in results] == [str(n) for n in range(8)]
    for result in results:
        id = run_of(result)["id"]
        assert user.get(f"/api/runs/{id}")["status"] == "completed"
        events = sorted(event["type"] for event in admin.items("/api/audit", runId=id))
        assert events == ["run:finish", "run:start", "tool:decision", "tool:result"]


def test_late_cancellations_of_identical_calls_both_hold(admin, user, key, tools, mark):
    admin.tool("hold")
    admin.grant("hold")
    client, other = RawClient(user.http, key), RawClient(user.http, key)
    tools.release(mark)
    first = client.call("hold", {"key": mark}, id=1)
    second = other.call("hold", {"key": mark}, id=1)

    client.cancel(1)
    other.cancel(1)

    assert first["_meta"] != second["_meta"]
    assert client.call("hold", {"key": mark})["_meta"] == second["_meta"]
    assert len(tools.calls(key=mark)) == 2


def test_an_argument_must_agree_with_its_header(admin, user, key):
    text = {"type": "string", "x-mcp-header": "Text"}
    admin.tool("lookup", inputSchema={"type": "object", "properties": {"text": text}})
    admin.grant("lookup")
    client = RawClient(user.http, key, STATELESS)

    with pytest.raises(AssertionError, match="Mcp-Param-Text header is missing"):
        client.call("lookup", {"text": "x"})

    assert not user.items("/api/runs")
