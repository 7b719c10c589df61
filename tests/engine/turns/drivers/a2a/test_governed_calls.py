"""A remote agent, three deep, makes its tool calls through /mcp."""

import json

import pytest

from tests.support.a2a_agents import artifact, ask, done
from tests.support.agents import Gate
from tests.support.mcp_callers import AT_ONCE, failure_of, mcp_client
from tests.support.processes import Program
from tests.support.stack import connected

CHAIN = ["agent", "middle", "leaf"]


async def use(turn, tool, arguments, **edited_headers):
    headers = {name: value for name, value in turn.headers.items() if name.startswith("x-")}
    url = turn.governance["mcpUrl"].removesuffix("/mcp")
    async with mcp_client(url, headers | edited_headers) as client:
        meta = AT_ONCE | {"orchestrator/idempotencyKey": tool}
        return await client.call_tool(tool, arguments, meta=meta)


def paying(mark):
    """Pauses while its call waits, and asks again when it is continued."""

    async def step(turn):
        result = await use(turn, "pay", {"amount": 3, "to": mark})
        if not result.is_error:
            return await done(result.content[0].text)(turn)
        assert failure_of(result)["code"] == "approval_pending"
        return await ask(awaiting="tool_calls", continuation="paying", state="1")(turn)

    return step


def grant_pay(admin):
    admin.tool("pay")
    for agent in CHAIN:
        admin.grant("pay", agent, requireApproval=agent == "middle")


def test_a_tool_that_only_the_sub_agent_holds_is_denied_whatever_its_headers_claim(
    admin, user, remote_leaf, tools, mark
):
    claims = {"x-effective-tool-grants": '["pay"]', "x-delegation-chain": '["leaf"]'}

    async def step(turn):
        for edited in ({}, claims):
            result = await use(turn, "pay", {"amount": 3, "to": mark}, **edited)
            await artifact(failure_of(result)["code"], id=str(len(edited)))(turn)

    leaf = remote_leaf([step, done()])
    admin.tool("pay")
    admin.grant("pay", "leaf")

    assert user.run()["output"].split() == ["denied", "denied"]

    headers = leaf.turns[0].headers
    assert json.loads(headers["x-effective-tool-grants"]) == []
    assert json.loads(headers["x-delegation-chain"]) == CHAIN
    assert tools.calls(to=mark) == []


def test_pausing_the_root_holds_a_remote_agents_call(admin, user, remote_leaf, tools, mark):
    before, after = Gate(), Gate()
    remote_leaf([before, paying(mark), after], paying(mark))
    admin.tool("pay")
    for agent in CHAIN:
        admin.grant("pay", agent)
    run = user.run(wait=0)
    before.wait_reached()

    user.post(f"/api/runs/{run['id']}/pause")
    before.open()
    after.wait_reached()
    assert tools.calls(to=mark) == []
    after.open()
    user.post(f"/api/runs/{run['id']}/resume")

    assert (user.ended(run)["output"], len(tools.calls(to=mark))) == ("paid 3", 1)


def test_the_token_dies_with_its_delegation(user, remote_leaf):
    leaf = remote_leaf(ask("Sure?"), done("Done"))
    run = user.run()

    def ping():
        headers = {
            "X-Delegation-Token": leaf.turns[0].headers["x-delegation-token"],
            "Accept": "application/json, text/event-stream",
        }
        body = {"jsonrpc": "2.0", "id": 1, "method": "ping"}
        return user.http.post("/mcp", json=body, headers=headers).status_code

    assert ping() == 200
    user.answer(*user.pending(run), value="Yes")
    assert (user.wait(run)["output"], ping()) == ("Done", 401)


class TestAfterKill9:
    @pytest.fixture
    def own_serve(self, tmp_path):
        with Program("serve", "--data-dir", tmp_path / "data") as program:
            yield program

    @pytest.fixture
    def operator(self, own_serve):
        with connected(own_serve.url, own_serve.token) as caller:
            yield caller

    def test_an_approval_from_the_root_runs_the_tool_once_and_no_task_starts_twice(
        self, own_serve, admin, user, remote_leaf, add_remote, tools, mark
    ):
        leaf = remote_leaf(paying(mark))
        grant_pay(admin)
        gate = Gate()
        busy = add_remote([artifact("Busy"), gate, done("Done")], name="busy")
        (surface,) = user.pending(run := user.run())
        paused = user.items("/api/runs", rootRunId=run["id"], agentId="leaf")[-1]
        user.events_until(paused, "STATE_SNAPSHOT")
        user.events_until(streaming := user.run(agent="busy", wait=0), "TEXT_MESSAGE_CONTENT")

        own_serve.kill()
        gate.open()
        own_serve.start()
        user.approve(surface)

        assert surface["chain"] == CHAIN
        assert user.ended(run)["output"] == "paid 3"
        (sent,) = tools.calls(to=mark)
        assert [turn.governance.get("continuation") for turn in leaf.turns] == [None, "paying"]
        received = [turn.headers for turn in leaf.turns] + [sent["meta"]]
        received += [headers for caller in leaf.callers for headers in caller.headers]
        assert {each["traceparent"].split("-")[1] for each in received} == {run["traceId"]}
        assert (user.ended(streaming)["output"], len(busy.turns)) == ("Busy\n\nDone", 1)
