"""/mcp with the official client: each call is a governed run, and a repeat joins it."""

import asyncio
from collections import Counter
from datetime import datetime

import pytest

from tests.support.agents import call, echo_results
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
            failure_of(await client.call_tool(*bad))["code"]
            for bad in [("pay", {"amount": 1, "to": mark}), ("none",), ("fail",), ("lookup",)]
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


@both_generations
async def test_a_disconnect_only_detaches(admin, user, connect, tools, mark, mode):
    give(admin, "hold")
    async with connect(mode) as client:
        calling = asyncio.create_task(client.call_tool("hold", {"key": mark}))
        await asyncio.to_thread(tools.wait_for_call, "hold", key=mark)
        calling.cancel()
    (run,) = user.items("/api/runs")
    tools.release(mark)
    assert user.ended(run)["status"] == "completed"

    async with connect(mode) as client:
        results = [await client.call_tool("hold", {"key": mark}) for _ in range(3)]

    assert run_of(results[0])["id"] == run["id"]
    assert len({run_of(result)["id"] for result in results}) == len(tools.calls(key=mark)) == 3


async def test_an_idempotency_key_joins_for_good_and_only_the_same_call(
    admin, connect, tools, mark
):
    give(admin, "pay")

    async with connect() as client:

        def pay(amount, key):
            meta = {"orchestrator/idempotencyKey": key}
            return client.call_tool("pay", {"amount": amount, "to": mark}, meta=meta)

        first, repeat, twin = await asyncio.gather(pay(1, "a"), pay(1, "a"), pay(1, "b"))
        late, other = await pay(1, "a"), await pay(2, "a")

    assert run_of(first) == run_of(repeat) == run_of(late) != run_of(twin)
    assert failure_of(other)["code"] == "idempotency_conflict"
    assert len(tools.calls(to=mark)) == 2


async def test_a_waiting_call_gets_the_result_and_is_told_of_an_edit(admin, connect, mark):
    boss = admin.user("boss")
    policy = {"name": "boss", "approvers": {"users": ["boss"]}, "allowEdit": True}
    admin.post("/api/approval-policies", policy)
    give(admin, "pay", approvalPolicy="boss")

    async def approve(progress, total, message):
        for surface in boss.items("/api/surfaces", status="pending"):
            boss.approve(surface, editedArgs={"amount": 2})

    async with connect() as client:
        result = await client.call_tool("pay", {"amount": 9}, progress_callback=approve)

    notice, paid = (block.text for block in result.content)
    assert 'replaced your arguments with {"amount":2}' in notice
    assert paid == "paid 2"


async def test_a_standing_approval_covers_one_key_for_a_day(admin, user, connect):
    boss = admin.user("boss")
    policy = {"name": "boss", "approvers": {"users": ["boss"]}, "allowStanding": True}
    admin.post("/api/approval-policies", policy)
    give(admin, "pay", approvalPolicy="boss")
    second_key = admin.post("/api/agents/agent/keys", {"userId": "requester"})

    async with connect() as client, mcp_client(admin.url, bearer(second_key)) as second:
        asked = failure_of(await client.call_tool("pay", {"amount": 1}, meta=AT_ONCE))
        boss.approve({"id": asked["surfaceId"]}, standing=True)
        covered = await client.call_tool("pay", {"amount": 2}, meta=AT_ONCE)
        apart = await second.call_tool("pay", {"amount": 1}, meta=AT_ONCE)

    assert covered.content[0].text == "paid 2"
    assert failure_of(apart)["code"] == "approval_pending"
    (standing,) = boss.items("/api/standing-approvals")
    start, end = (datetime.fromisoformat(standing[at]) for at in ("createdAt", "expiresAt"))
    assert round((end - start).total_seconds()) == 24 * 3600


async def test_an_unknown_write_is_not_repeated_unasked(admin, user, connect, tools, mark):
    admin.tool("hold", timeoutSeconds=0.5)
    admin.grant("hold")

    async with connect() as client:
        lost = await client.call_tool("hold", {"key": mark}, meta=AT_ONCE)
        user.post(f"/api/runs/{run_of(lost)['id']}/cancel")
        tools.release(mark)
        ended = await client.call_tool("hold", {"key": mark})
        again = await client.call_tool("hold", {"key": mark}, meta=AT_ONCE)

    codes = [failure_of(result)["code"] for result in (lost, ended, again)]
    assert codes == ["approval_pending", "outcome_unknown", "approval_pending"]
    assert len(tools.calls(key=mark)) == 1


async def test_a_key_invokes_delegates_and_learns_of_their_approvals(
    admin, user, connect, add_agent
):
    add_agent(call("pay", {"amount": 3}), echo_results, name="helper")
    admin.post("/api/agents/agent/delegates", {"agentId": "helper"})
    give(admin, "pay", requireApproval=True)
    admin.grant("pay", "helper")
    task = {"agentId": "helper", "message": "Pay"}

    async with connect() as client:
        assert "invoke_agent" in [tool.name for tool in (await client.list_tools()).tools]
        asked = failure_of(await client.call_tool("invoke_agent", task, meta=AT_ONCE))
        assert user.approve({"id": asked["surfaceId"]})["chain"] == ["agent", "helper"]
        assert (await client.call_tool("invoke_agent", task)).content[0].text == "paid 3"


async def test_waiting_calls_hold_up_no_read_and_end_with_their_key(
    admin, user, key, connect, tools, mark
):
    give(admin, "pay", requireApproval=True)
    give(admin, "lookup")

    async with connect() as client:
        results = []
        for amounts in (range(33), range(33, 66)):
            results += await asyncio.gather(
                *(client.call_tool("pay", {"amount": n, "to": mark}, meta=AT_ONCE) for n in amounts)
            )
        assert not (await client.call_tool("lookup", {"id": "a"})).is_error
    user.delete(f"/api/agents/agent/keys/{key['id']}")

    codes = Counter(failure_of(result)["code"] for result in results)
    assert codes == {"approval_pending": 66}
    assert {user.ended(run)["status"] for run in user.items("/api/runs")} == {
        "cancelled",
        "completed",
    }
    assert not user.items("/api/surfaces", status="pending")
    assert not tools.calls(to=mark)
