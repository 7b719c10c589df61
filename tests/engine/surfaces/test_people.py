"""Approvals, and the questions that agents ask."""

import json

import pytest

from orchestrator.engine.surfaces import a2ui
from tests.support import frameworks
from tests.support.agents import await_approval, call, calls, echo_results, interrupt, say
from tests.support.serving import serve_in_thread
from tests.support.stack import error_of, submission


@pytest.fixture
def paying(admin, add_agent):
    def set_up(*steps):
        agent = add_agent(*steps, echo_results)
        admin.tool("pay")
        admin.grant("pay", requireApproval=True)
        return agent

    return set_up


def test_two_calls_in_a_step_get_a_surface_each(user, paying, tools, mark):
    paying(calls(("pay", {"amount": 1, "to": mark}), ("pay", {"amount": 2, "to": mark})))
    run = user.run()
    one, two = sorted(user.pending(run), key=lambda s: s["toolCall"]["arguments"]["amount"])

    user.approve(two)
    user.events_until(run, "TOOL_CALL_RESULT", toolCallId="call_2")

    assert user.pending(run) == [one]
    assert user.wait(run)["status"] == "awaiting_input"
    user.answer(one, confirmed=False, reason="Not that one")
    rejected, paid = user.messages(user.wait(run), "tool")
    assert error_of(rejected) == "rejected"
    assert "Not that one" in rejected["content"]
    assert paid["content"] == "paid 2"
    assert len(tools.calls(to=mark)) == 1


def test_an_answer_to_a_settled_surface_does_not_settle_a_newer_one(user, paying, tools, mark):
    pay = call("pay", {"amount": 1, "to": mark})
    paying(pay, pay)
    (old,) = user.pending(run := user.run())
    user.approve(old)
    (new,) = user.pending(user.wait(run))

    assert user.approve(old)["status"] == "resolved"
    assert user.answer(old, confirmed=False, expect=409)["code"] == "surface_resolved"
    stale = submission(confirmed=True)
    stale["action"]["surfaceId"] = old["id"]
    user.post(f"/api/surfaces/{new['id']}/resolve", stale, expect=422)

    assert user.pending(run) == [new]
    assert len(tools.calls(to=mark)) == 1


def test_arguments_smuggled_in_an_answer_change_nothing(user, paying, tools, mark):
    declared, other = {"amount": 1, "to": mark}, {"amount": 9999, "to": mark}
    paying(call("pay", declared))
    (surface,) = user.pending(run := user.run())

    assert user.approve(surface, editedArgs=other, expect=422)["code"] == "edit_not_allowed"
    smuggled = submission(confirmed=True, arguments=other, toolCall={"arguments": other}, **other)
    user.post(f"/api/surfaces/{surface['id']}/resolve", smuggled | {"dataModel": other})
    user.wait(run)

    assert [sent["arguments"] for sent in tools.calls(to=mark)] == [declared]


@pytest.mark.parametrize("context", [{}, {"confirmed": "false"}, {"confirmed": 1}])
def test_an_unclear_answer_is_refused(user, paying, context):
    paying(call("pay", {"amount": 1}))
    (surface,) = user.pending(run := user.run())

    assert "confirmed" in user.answer(surface, expect=422, **context)["detail"]

    assert user.pending(run) == [surface]


@pytest.mark.parametrize("path", ["/api/surfaces/{}/resolve", "/api/hitl/{}/respond"])
def test_the_card_is_valid_a2ui_and_its_button_approves(user, paying, path):
    paying(call("pay", {"amount": 1, "to": "<b>[x](y)</b>"}))
    (surface,) = user.pending(run := user.run())
    assert a2ui.normalise(surface["envelopes"]) == surface["envelopes"]
    components = [
        component
        for envelope in surface["envelopes"]
        for component in envelope.get("updateComponents", {}).get("components", [])
    ]
    button = next(c for c in components if c["component"] == "Button")
    action = {
        "name": button["action"]["event"]["name"],
        "surfaceId": surface["envelopes"][0]["createSurface"]["surfaceId"],
        "sourceComponentId": button["id"],
        "timestamp": "2030-01-01T00:00:00Z",
        "context": button["action"]["event"]["context"] | {"reason": ""},
    }

    user.post(path.format(surface["id"]), {"version": "v0.9", "action": action})

    assert user.wait(run)["output"] == "paid 1"


def test_an_agents_own_surface_gets_the_envelope_verbatim(admin, user, add_agent):
    options = [{"label": "Plan A", "value": "0"}, {"label": "Plan B", "value": "1"}]
    picker = a2ui.picker("plans", "Which plan?", [(o["value"], o["label"]) for o in options])
    agent = add_agent([say("Choose."), await_approval(*picker)], say("Chosen."))
    (surface,) = user.pending(run := user.run())
    assert (surface["kind"], surface["envelopes"]) == ("agent", picker)
    envelope = submission(selected=["1"], private="unseen") | {"dataModel": {"a": 1}}

    user.post(f"/api/surfaces/{surface['id']}/resolve", envelope)

    assert user.wait(run)["output"] == "Chosen."
    response = agent.requests[1]["forwardedProps"]["hitl_response"]
    assert response == envelope | {
        "respondedBy": "requester",
        "respondedAt": response["respondedAt"],
    }
    assert "Plan B" in user.messages(run, "user")[-1]["content"]
    assert agent.requests[1]["messages"][-1] == user.messages(run, "user")[-1]
    (resolved,) = admin.audit(run, type="surface:resolve")
    assert resolved["data"]["context_keys"] == ["private", "selected"]
    assert "unseen" not in json.dumps(resolved)


def test_an_interrupt_is_answered_only_in_the_form_it_asks_for(user, add_agent):
    schema = {"type": "object", "properties": {"n": {"type": "integer"}}, "required": ["n"]}
    agent = add_agent(interrupt(reason="input_required", responseSchema=schema), say("Thanks"))
    (surface,) = user.pending(run := user.run())

    user.answer(surface, fields={"n": "many"}, expect=422)
    user.answer(surface, fields={"n": "3"})

    assert user.wait(run)["output"] == "Thanks"
    (resume,) = agent.requests[1]["resume"]
    assert (resume["interruptId"], resume["payload"]) == ("int_1", {"n": 3})


def test_a_question_that_expires_ends_the_run(user, add_agent):
    add_agent(interrupt(expiresAt="2020-01-01T00:00:00Z"))

    run = user.ended(user.run())

    assert (run["status"], run["error"]["code"]) == ("failed", "expired")


@frameworks.tolerates_langgraph_adapter
@pytest.mark.parametrize("build", [frameworks.pydantic_ai_agent, frameworks.langgraph_agent])
def test_a_stock_framework_pauses_for_its_own_tool_and_talks_on(admin, user, build):
    agent = build()
    with serve_in_thread(agent.app) as url:
        admin.post("/api/agents", {"name": "agent", "agUiUrl": f"{url}/"})
        (surface,) = user.pending(run := user.run('call wipe {"target": "x"}', sessionId="s"))
        assert agent.wiped == []
        user.approve(surface)
        assert user.wait(run)["output"] == "Result: wiped x"
        assert user.run("Hello", sessionId="s")["output"] == "Heard: Hello"

    assert agent.wiped == ["x"]
    roles = [message["role"] for message in user.messages(run)]
    assert roles == ["user", "assistant", "tool", "user", "assistant", "user", "assistant"]


def test_an_agents_own_call_gets_a_result_when_its_run_is_cancelled(admin, user):
    with serve_in_thread(frameworks.pydantic_ai_agent().app) as url:
        admin.post("/api/agents", {"name": "agent", "agUiUrl": f"{url}/"})
        run = user.run('call wipe {"target": "x"}', sessionId="s")

        assert user.run("Hello", sessionId="s", ifBusy="interrupt")["output"] == "Heard: Hello"

    assert [error_of(message) for message in user.messages(run, "tool")] == ["cancelled"]
