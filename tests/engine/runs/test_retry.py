"""A failed run goes on from where it stopped."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.engine.delegation.test_delegation import invoke
from tests.engine.turns.drivers.a2a.conftest import add_remote  # noqa: F401
from tests.operations.overview.test_overview import spending
from tests.operations.retention.conftest import until
from tests.support import a2a_agents
from tests.support.agents import Gate, call, echo_results, fail, interrupt, say, state, status
from tests.support.agui_client import official_client, said
from tests.support.manifests import flow, llm, load, mcp, tool
from tests.support.model_server import calls, model_server
from tests.support.stack import WAIT


def retry(caller, run, **options):
    return caller.post(f"/api/runs/{run['id']}/retry", **{"wait": WAIT} | options)


def refusal(caller, run, code="not_retryable", status=409):
    problem = retry(caller, run, expect=status)
    assert problem["code"] == code, problem
    assert caller.wait(run)["retriedAs"] is None
    return problem["detail"]


@pytest.fixture(scope="module")
def models():
    with model_server() as server:
        yield server


@pytest.fixture
def pay(admin, mark):
    """The arguments of a payment."""
    admin.tool("pay")
    return {"amount": 5, "to": mark}


def test_an_agent_goes_on_with_its_messages_and_state(admin, user, add_agent, tools, pay):
    down = fail("down")
    agent = add_agent([state({"n": 1}), call("pay", pay)], down, down, echo_results, say("Next"))
    admin.grant("pay")
    admin.post("/api/memory-settings", {"agentId": "agent", "windowMessages": 0})
    first = user.run("Pay")
    first_events = user.events(first)

    second = retry(user, first)
    assert "these writes were sent: pay (succeeded)" in second["error"]["message"]
    third = retry(admin, second)

    assert (third["output"], third["input"], third["userId"]) == ("paid 5", "Pay", "requester")
    assert len(tools.calls(**pay)) == 1
    for sent in ("messages", "state", "threadId"):
        assert agent.requests[3][sent] == agent.requests[1][sent]
    assert [m["role"] for m in user.messages(third)] == ["user", "assistant", "tool", "assistant"]
    assert (user.wait(first)["retriedAs"], third["retryOf"]) == (second["id"], second["id"])
    assert retry(user, first)["id"] == second["id"]

    assert user.events(first) == first_events
    events = user.events(third)
    assert (events[0]["runId"], events[-1]["type"]) == (third["id"], "RUN_FINISHED")
    asked = admin.audit(second)[-1]
    assert (asked["type"], asked["actor"]) == ("run:control", "admin")
    assert asked["data"] == {"action": "retry", "retriedAs": third["id"]}
    assert admin.audit(third)[0]["data"]["retryOf"] == second["id"]

    user.run("More", sessionId=third["sessionId"])
    assert agent.requests[-1]["state"] == {"n": 1}


def test_rules_and_approvers_see_what_came_before_the_failure(admin, user, add_agent, pay):
    add_agent(call("pay", pay), fail("down"), call("pay", pay | {"amount": 6}), echo_results)
    admin.grant("pay")
    admin.post("/api/totals", {"name": "paid", "tools": ["pay"], "per": ["session"]})
    admin.post("/api/approval-policies", {"name": "finance", "approvers": {"users": ["admin"]}})
    paying = 'forbid (principal, action == Action::"pay", resource)'
    admin.policy(f'{paying} when {{ context.untrustedArgs.contains("to") }};', "origins")
    admin.policy(f'@approval("finance") {paying} when {{ context.totals.paid > 1 }};', "second")

    (surface,) = admin.pending(retry(user, user.run(f"Pay {pay['to']} twice")))

    briefing = admin.get(f"/api/surfaces/{surface['id']}/briefing")
    assert briefing["surface"]["request"].endswith("twice")
    assert [(c["tool"], c["status"]) for c in briefing["story"]["earlierCalls"]] == [
        ("pay", "succeeded")
    ]


def test_an_ag_ui_thread_goes_on_after_a_retry(user, add_agent):
    agent = add_agent(fail("down"), say("Recovered"), say("Next"))
    with official_client(user) as turn:
        turn(said("One"))
        assert retry(user, *user.items("/api/runs"))["output"] == "Recovered"
        shown = turn(said("Two")).messages
    assert [m["content"] for m in agent.requests[-1]["messages"]] == ["One", "Recovered", "Two"]
    # The client adds its own message first, and then catches up on the reply that it missed.
    assert [m["content"] for m in shown] == ["One", "Two", "Recovered", "Next"]


def test_retries_at_once_start_one_run(user, add_agent):
    agent = add_agent(fail("down"), say("Done"))
    failed = user.run()
    with ThreadPoolExecutor() as pool:
        answers = list(pool.map(lambda _: retry(user, failed), range(6)))
    assert len({run["id"] for run in answers}) == 1
    assert (answers[0]["output"], len(agent.requests)) == ("Done", 2)


def test_an_answer_is_delivered_without_asking_again(user, add_agent):
    agent = add_agent(interrupt(), fail("down"), say("Done"))
    run = user.run()
    user.approve(*user.pending(run))

    assert retry(user, user.ended(run))["output"] == "Done"
    assert agent.requests[2]["resume"] == agent.requests[1]["resume"]


def test_a_session_that_is_busy_or_has_moved_on(user, add_agent):
    add_agent(fail("down"), say("Hi", gate := Gate()))
    failed = user.run()
    later = user.run(sessionId=failed["sessionId"], wait=0)
    gate.wait_reached()
    refusal(user, failed, "session_moved_on")
    gate.open()
    assert "is completed" in refusal(user, user.ended(later), "run_not_failed")
    refusal(user, failed, "session_moved_on")


@pytest.mark.parametrize("limit", [{"maxTokens": 100}, {"maxSteps": 2}])
def test_what_was_spent_counts_until_the_limit_is_raised(admin, user, add_agent, limit):
    step = [call("lookup", {"id": "1"}), spending(60)]
    add_agent(step, fail("down"), step, [say("Done"), spending(7)], limits=limit)

    spent = retry(user, user.run())
    assert spent["error"]["code"] == "budget_exceeded"
    assert next(iter(limit)) in refusal(user, spent, "budget_exceeded")

    admin.patch("/api/agents/agent", {"limits": dict.fromkeys(limit, 1000)})
    done = retry(user, spent)
    assert (done["output"], done["usage"]["totalTokens"]) == ("Done", 7)


def test_access_and_stops_are_read_now(admin, user, add_agent, agents):
    add_agent(fail("down"))
    failed = user.run()
    retry(admin.user("other"), failed, expect=404)
    retry(admin.user("reader", "auditor"), failed, expect=403)

    stop = admin.post("/api/stops", {"agentId": "agent"})
    assert "emergency stop" in refusal(user, failed)
    admin.delete(f"/api/stops/{stop['id']}")

    admin.patch("/api/agents/agent", {"allowedUsers": {"users": ["other"]}})
    assert "allowedUsers" in refusal(admin, failed, "forbidden", 403)

    moved = {"allowedUsers": None, "agUiUrl": agents.add(say("Moved"), fail("down")).url}
    admin.patch("/api/agents/agent", moved)
    assert retry(user, failed)["output"] == "Moved"

    failed = user.run()
    admin.delete("/api/users/requester")
    assert "was deleted" in refusal(admin, failed, "forbidden", 403)


def test_erased_and_blocked_runs_stay_failed(admin, user, add_agent):
    add_agent(fail("down"))
    failed = user.run()
    admin.delete("/api/users/requester/content")
    assert "erased" in refusal(user, failed)

    guard = {"name": "g", "detector": "personal-data", "action": "block", "stages": ["input"]}
    admin.post("/api/guardrails", guard)
    assert "guardrail" in refusal(user, user.run("Write to ada@example.com"))


def test_a_parent_keeps_the_result_of_its_failed_child(admin, user, add_agent):
    add_agent(invoke("leaf"), fail("gave up"), echo_results)
    leaf = add_agent(fail("down"), name="leaf")
    admin.post("/api/agents/agent/delegates", {"agentId": "leaf"})
    parent = user.run()

    (child,) = user.items("/api/runs", parentRunId=parent["id"])
    assert parent["id"] in refusal(user, child)
    assert "delegation_failed" in retry(user, parent)["output"]
    assert len(leaf.requests) == 1


def test_an_a2a_agent_never_gets_a_message_twice(admin, user, add_remote):  # noqa: F811
    remote = add_remote(a2a_agents.echo, a2a_agents.status("FAILED", "broke"))
    admin.patch("/api/agents/agent", {"headers": {"X-Key": "{{secrets.KEY}}"}})
    unsent = user.run("Hello")
    assert unsent["error"]["code"] == "agent_auth_required"
    admin.post("/api/credentials", {"key": "KEY", "value": "the-agents-key"})
    assert retry(user, unsent)["output"] == "Hello"

    assert "may have received" in refusal(user, user.run())
    assert len(remote.turns) == 2


def test_a_model_goes_on_after_its_call_and_after_an_unusable_reply(
    admin, user, models, tools, pay
):
    model = models.add(calls("pay", pay), status(400), "no", "no", '{"n": 1}')
    load(admin, llm(model, tools=[mcp("pay")], outputSchema={"n": "integer"}))
    admin.patch("/api/grants/agent.pay", {"conditions": {"requireApproval": False}})

    unusable = retry(user, user.run())
    assert unusable["error"]["code"] == "invalid_output"
    assert model.said(2) == model.said(1)
    assert retry(user, unusable)["structuredOutput"] == {"n": 1}
    assert model.said(4) == model.said(3)
    assert len(tools.calls(**pay)) == 1


def through_approvals(user, admin, run):
    while (run := user.wait(run))["status"] == "awaiting_input":
        for surface in admin.pending(run):
            admin.approve(surface)
    return run


def test_a_flow_keeps_its_finished_steps_at_every_depth(admin, user, models, add_agent, tools, pay):
    add_agent(call("pay", pay), fail("down"), echo_results, name="payer")
    admin.grant("pay", "payer")
    first, last = models.add("first"), models.add(status(400))
    inner = flow(
        "sequential", tool("pay", "early", **pay | {"amount": 1}), {"ref": "payer"}, id="in"
    )

    def define(model):
        steps = llm(first, "one"), inner, llm(model, "last")
        load(admin, flow("sequential", *steps, output=["{{one}}", "{{in}}", "{{last}}"]))

    define(last)
    run = through_approvals(user, admin, user.run())
    assert "down" in run["error"]["message"]
    run = through_approvals(user, admin, retry(user, run))
    assert "In the step 'last'" in run["error"]["message"]

    load(admin, flow("sequential", llm(first, "one"), llm(last, "last")))
    assert "steps of the agent" in refusal(user, run)
    define(fixed := models.add("fixed"))

    assert retry(user, run)["structuredOutput"] == ["first", "paid 5", "fixed"]
    assert [c["arguments"]["amount"] for c in tools.calls(to=pay["to"])] == [1, 5]
    assert len(first.requests) == 1
    assert fixed.said() == last.said()


def test_branches_that_were_waiting_ask_again(admin, user, add_agent):
    add_agent([gate := Gate(), fail("down")], say("Up"), name="shaky")
    asker = add_agent(interrupt(), say("Asked"), name="asker")
    approval = {"id": "gate", "kind": "approval", "prompt": "Go?"}
    load(admin, flow("parallel", {"ref": "shaky"}, {"ref": "asker"}, approval))

    def both_questions(run):
        with user.follow(run) as events:
            return next(found for _ in events if len(found := user.pending(run)) == 2)

    run = user.run(wait=0)
    both_questions(run)
    gate.open()

    again = retry(user, user.ended(run), wait=0)
    for surface in both_questions(again):
        user.approve(surface)
    assert user.ended(again)["structuredOutput"] == {"shaky": "Up", "asker": "Asked", "gate": "Go"}
    assert len(asker.requests) == 2


def test_a_tool_step_is_sent_only_if_it_changed_nothing(admin, user, tools, pay):
    load(admin, flow("sequential", tool("pay", **pay), tool("fail")))
    rule = admin.policy('forbid (principal, action == Action::"pay", resource);')
    denied = user.run()
    assert denied["error"]["code"] == "denied"
    admin.delete(f"/api/policies/{rule['id']}")

    failed = through_approvals(user, admin, retry(user, denied))
    assert "'fail' was sent and ended with tool_error" in refusal(user, failed)
    assert len(tools.calls(**pay)) == 1


def test_a_rejection_stands(admin, user):
    load(admin, flow("sequential", {"id": "gate", "kind": "approval", "prompt": "Go?"}))
    run = user.run()
    user.answer(*user.pending(run), confirmed=False)
    assert "rejected" in refusal(user, user.ended(run))


def test_writes_under_way_in_other_branches_are_not_sent_again(
    admin, user, models, add_agent, tools, mark
):
    keys = [f"{mark}-{branch}" for branch in ("step", "agent", "model")]
    admin.tool("hold")
    add_agent([gate := Gate(), fail("down")], say("Up"), name="shaky")
    add_agent(call("hold", {"key": keys[1]}), echo_results, name="holder")
    model = models.add(calls("hold", {"key": keys[2]}), "Held")
    branches = tool("hold", key=keys[0]), {"ref": "holder"}, llm(model, "m", tools=[mcp("hold")])
    load(admin, flow("parallel", {"ref": "shaky"}, *branches))
    admin.grant("hold", "holder")
    admin.patch("/api/grants/agent.hold", {"conditions": {"requireApproval": False}})

    run = user.run(wait=0)
    for key in keys:
        tools.wait_for_call("hold", key=key)
    gate.open()
    until(lambda: any(r["finishedAt"] for r in user.items("/api/runs", parentRunId=run["id"])))
    for key in keys:
        tools.release(key)

    done = retry(user, user.ended(run))
    assert done["status"] == "completed", done["error"]
    assert [len(tools.calls(key=key)) for key in keys] == [1, 1, 1]
    assert done["structuredOutput"]["holder"] == f"released {keys[1]}"
    assert model.said()[-1][0] == "tool"
