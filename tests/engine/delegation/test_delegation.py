"""Delegation among AG-UI agents: one governed tree, in which rights only narrow."""

import json

import pytest

from tests.support.agents import Gate, call, calls, echo_results, fail, finish, interrupt, say
from tests.support.stack import error_of
from tests.test_docs import examples


def invocation(agent, message="Do it", **more):
    return "invoke_agent", {"agentId": agent, "message": message, **more}


def invoke(agent, **more):
    return call(*invocation(agent, **more))


@pytest.fixture
def chain(admin, add_agent):
    """`agent` invokes `middle`, which invokes `leaf`, which takes the given steps."""

    def set_up(*steps, **root_fields):
        add_agent(invoke("middle"), echo_results, **root_fields)
        add_agent(invoke("leaf"), echo_results, name="middle")
        leaf = add_agent(*steps, echo_results, name="leaf")
        admin.post("/api/agents/agent/delegates", {"agentId": "middle"})
        admin.post("/api/agents/middle/delegates", {"agentId": "leaf"})
        return leaf

    return set_up


@pytest.fixture
def paying_chain(admin, chain, mark):
    leaf = chain(call("pay", {"amount": 3, "to": mark}))
    admin.tool("pay")
    admin.grant("pay", "leaf")
    admin.grant("pay", "middle", requireApproval=True)
    admin.grant("pay", "agent")
    return leaf


def test_an_approval_at_depth_reaches_the_top_and_one_trace_covers_it(
    admin, user, paying_chain, tools, mark
):
    run = user.run()

    assert run["status"] == "awaiting_input"
    (surface,) = user.pending(run)
    assert surface["chain"] == ["agent", "middle", "leaf"]
    user.approve(surface)
    assert user.wait(run)["output"] == "paid 3"
    (sent,) = tools.calls(to=mark)
    assert run["traceId"] in sent["meta"]["traceparent"]
    assert run["traceId"] in paying_chain.headers[0]["traceparent"]
    leaf, middle, root = user.items("/api/runs", rootRunId=run["id"])
    assert (leaf["parentRunId"], middle["parentRunId"]) == (middle["id"], root["id"])
    assert user.items("/api/runs", parentRunId=run["id"]) == [middle]
    assert user.items("/api/surfaces", runId=middle["id"])[0]["id"] == surface["id"]
    delegations = [
        (e["type"], e["data"]["agentId"]) for e in admin.audit(run) if e["dimension"] == 3
    ]
    assert delegations == [
        ("delegation:start", "middle"),
        ("delegation:start", "leaf"),
        ("delegation:finish", "leaf"),
        ("delegation:finish", "middle"),
    ]
    started = [event for event in user.events(run) if event["type"] == "SUBAGENT_STARTED"]
    assert [event.get("parentSubagentRunId") for event in started] == [None, middle["id"]]
    assert [session["id"] for session in user.items("/api/sessions")] == [run["sessionId"]]


@pytest.mark.parametrize("lacking", ["agent", "middle", "leaf"])
def test_a_tool_that_any_agent_in_the_chain_lacks_is_denied(admin, user, paying_chain, lacking):
    admin.delete(f"/api/grants/{lacking}.pay")

    assert json.loads(user.run()["output"])["error"]["code"] == "denied"

    assert paying_chain.requests[0]["tools"] == []


def test_a_delegate_edge_revoked_while_an_approval_waits_denies(
    admin, user, paying_chain, tools, mark
):
    (surface,) = user.pending(run := user.run())

    admin.delete("/api/delegates/agent.middle")
    user.approve(surface)

    assert "may no longer invoke" in user.wait(run)["output"]
    assert tools.calls(to=mark) == []


def test_a_sub_agents_question_is_answered_from_the_root(user, chain):
    leaf = chain(interrupt("Sure?"), say("Thanks"))

    user.approve(*user.pending(run := user.run()))

    assert user.wait(run)["output"] == "Thanks"
    assert leaf.requests[1]["resume"][0]["payload"]["respondedBy"] == "requester"


def test_cancelling_and_pausing_act_on_the_tree(user, paying_chain, tools, mark):
    run = user.run()

    def statuses():
        return {member["status"] for member in user.items("/api/runs", rootRunId=run["id"])}

    user.post(f"/api/runs/{run['id']}/pause")
    assert statuses() == {"paused"}
    user.approve(*user.pending(run))
    user.post(f"/api/runs/{run['id']}/cancel", wait=60)

    assert statuses() == {"cancelled"}
    assert error_of(*user.messages(run, "tool")) == "cancelled"
    assert tools.calls(to=mark) == []


def test_delegations_declared_together_run_side_by_side_with_their_own_state(
    admin, user, add_agent
):
    gates = {"one": Gate(), "two": Gate()}
    add_agent(
        calls(*(invocation("helper", text, state={"n": text}) for text in gates)), echo_results
    )
    helper = add_agent(
        lambda b: [gates[b["messages"][0]["content"]], say(b["state"]["n"])], name="helper"
    )
    admin.post("/api/agents/agent/delegates", {"agentId": "helper"})

    run = user.run(wait=0)
    for gate in gates.values():
        gate.wait_reached()
    for gate in gates.values():
        gate.open()

    assert user.wait(run)["output"] == "one\ntwo"
    assert [len(request["messages"]) for request in helper.requests] == [1, 1]


def test_a_caller_sees_and_reaches_only_its_delegates(admin, user, add_agent):
    caller = add_agent(calls(invocation("stranger"), invocation("nobody")), say("."))
    add_agent(say("."), name="helper", description="Helps")
    stranger = add_agent(say("."), name="stranger")
    admin.post("/api/agents/agent/delegates", {"agentId": "helper"})

    first, second = user.messages(user.run(), "tool")

    (offered,) = caller.requests[0]["tools"]
    assert offered["parameters"]["properties"]["agentId"]["enum"] == ["helper"]
    assert "helper: Helps" in offered["description"]
    assert (error_of(first), first["content"], stranger.requests) == (
        "denied",
        second["content"],
        [],
    )


def test_cedar_rules_on_delegation(admin, user, chain):
    chain(say("Done"))
    approver = admin.user("approver")
    admin.post("/api/approval-policies", {"name": "ops", "approvers": {"users": ["approver"]}})
    admin.policy(examples("docs/how-to/delegation.md", "cedar")[0])

    approver.approve(*approver.pending(run := user.run()))

    assert user.wait(run)["output"] == "Done"


def test_depth_and_cycles_are_limited(admin, user, chain):
    leaf = chain(invoke("agent"))
    admin.post("/api/agents/leaf/delegates", {"agentId": "agent"})

    assert "cycle: agent → middle → leaf → agent" in user.run()["output"]
    assert leaf.requests[0]["tools"] == []


def test_a_roots_depth_limit_binds_the_whole_chain(user, chain):
    leaf = chain(say("."), limits={"maxDelegationDepth": 1})

    assert "maxDelegationDepth" in user.run()["output"]
    assert leaf.requests == []


def test_fan_out_is_limited(admin, user, add_agent):
    held = Gate()
    add_agent(calls(*[invocation("helper")] * 33), say("."))
    helper = add_agent([held, say("Done")], name="helper")
    admin.post("/api/agents/agent/delegates", {"agentId": "helper"})

    refused = user.events_until(run := user.run(wait=0), "TOOL_CALL_RESULT")[-1]
    held.open()

    assert "32 delegations at once" in refused["content"]
    assert (user.wait(run)["status"], len(helper.requests)) == ("completed", 32)


def test_usage_is_charged_to_every_ancestor_and_their_budget_binds(user, chain):
    looping = [call("nothing"), finish(usage=[{"inputTokens": 10}])]
    leaf = chain(*[looping] * 9, limits={"maxTokens": 25})

    run = user.run()

    assert (run["error"]["code"], run["usage"]["totalTokens"]) == ("budget_exceeded", 30)
    assert len(leaf.requests) == 3


def test_a_failed_delegation_says_what_ran(admin, user, chain, mark):
    chain(call("echo", {"text": mark}), fail("Broken"))
    for agent in ("agent", "middle", "leaf"):
        admin.post("/api/mcp-servers/tools/import", {"agentId": agent, "tools": ["echo"]})

    error = json.loads(user.run()["output"])["error"]

    assert error["code"] == "delegation_failed"
    assert "Broken" in error["message"]
    assert "echo (succeeded)" in error["message"]


@pytest.mark.parametrize("key", ["hitl_response", "hitl_tool_args"])
def test_a_caller_cannot_put_a_persons_answer_in_the_state(admin, user, add_agent, key):
    add_agent(invoke("leaf", state={key: {"confirmed": True}}), echo_results)
    leaf = add_agent(say("Done"), name="leaf")
    admin.post("/api/agents/agent/delegates", {"agentId": "leaf"})

    assert json.loads(user.run()["output"])["error"]["code"] == "invalid_arguments"
    assert leaf.requests == []
