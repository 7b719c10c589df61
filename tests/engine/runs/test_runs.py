"""Starting, following and steering runs."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.agents import (
    Gate,
    call,
    each_run,
    fail,
    finish,
    say,
    status,
    truncated,
)
from tests.support.stack import error_of
from tests.support.windows import windows


def text_as_a_reader_has_it(events):
    texts = {}
    for event in events:
        if event["type"] == "TEXT_MESSAGE_CONTENT":
            texts[event["messageId"]] = texts.get(event["messageId"], "") + event["delta"]
        elif event["type"] == "MESSAGES_SNAPSHOT":
            texts = {m["id"]: m["content"] for m in event["messages"] if m["role"] == "assistant"}
    return list(texts.values())


def count(events, type):
    return sum(event["type"] == type for event in events)


@pytest.fixture
def waiting_run(admin, user, add_agent, mark):
    def step(body):
        latest = body["messages"][-1]
        if latest["content"] == "Pay":
            return call("pay", {"amount": 1, "to": mark})
        return say(f"After {latest['content']}")

    add_agent(step)
    admin.tool("pay")
    admin.grant("pay", requireApproval=True)
    return user.run("Pay", sessionId="s")


def test_a_busy_session_rejects_by_default(user, waiting_run):
    assert user.run("More", sessionId="s", expect=409)["code"] == "session_busy"

    user.approve(*user.pending(waiting_run))

    transcript = user.messages(user.wait(waiting_run))
    assert [m["role"] for m in transcript] == ["user", "assistant", "tool", "system", "assistant"]


def test_queued_runs_follow_in_order(user, waiting_run):
    second, dropped, third = (
        user.run(text, sessionId="s", ifBusy="enqueue", wait=0) for text in ("2", "x", "3")
    )
    assert second["status"] == "queued"
    assert user.post(f"/api/runs/{dropped['id']}/cancel")["status"] == "cancelled"

    user.approve(*user.pending(waiting_run))

    assert [m.get("content") for m in user.messages(user.wait(third))] == [
        *("Pay", None, "paid 1", "requester approved pay.", "After paid 1"),
        *("2", "After 2", "3", "After 3"),
    ]


def test_interrupting_settles_the_pending_call_first(user, waiting_run, tools, mark):
    (surface,) = user.pending(waiting_run)
    queued = user.run("Queued", sessionId="s", ifBusy="enqueue", wait=0)

    run = user.run("Instead", sessionId="s", ifBusy="interrupt")

    assert run["output"] == "After Instead"
    assert user.wait(waiting_run)["status"] == user.wait(queued)["status"] == "cancelled"
    transcript = user.messages(run)
    assert [m["role"] for m in transcript] == ["user", "assistant", "tool", "user", "assistant"]
    assert error_of(transcript[2]) == "cancelled"
    assert user.approve(surface, expect=409)["code"] == "surface_cancelled"
    assert tools.calls(to=mark) == []


def test_a_reader_that_reconnects_gets_exactly_what_it_missed(user, waiting_run):
    seen = user.events_until(waiting_run, "ACTIVITY_SNAPSHOT")
    (surface,) = user.pending(waiting_run)
    assert seen[-1]["content"]["surface"]["id"] == surface["id"]
    assert seen[-1]["content"]["a2ui_operations"] == surface["envelopes"]

    with user.follow(waiting_run, after=seen[-1]["#"]) as events:
        user.approve(surface)
        missed = list(events)

    everything = user.events(waiting_run)
    assert seen + missed == everything
    assert [event["#"] for event in everything] == list(range(1, len(everything) + 1))
    assert everything[-1]["type"] == "RUN_FINISHED"
    assert user.events(waiting_run, after=len(everything)) == []


def test_a_paused_run_starts_no_call_until_it_is_resumed(user, waiting_run, tools, mark):
    path = f"/api/runs/{waiting_run['id']}"
    assert user.post(f"{path}/pause")["status"] == "paused"
    user.approve(*user.pending(waiting_run))
    # A whole other turn is time enough for the approved call to have gone, were it going to.
    assert user.run("Other")["status"] == "completed"
    assert (user.get(path)["status"], tools.calls(to=mark)) == ("paused", [])

    assert user.post(f"{path}/resume", wait=60)["output"] == "After paid 1"
    assert user.post(f"{path}/pause", expect=409)["code"] == "run_ended"


def test_text_that_was_cut_off_and_sent_again_stands_once(user, add_agent):
    shown = Gate()
    half = [
        {"type": "TEXT_MESSAGE_START", "messageId": "m", "role": "assistant"},
        {"type": "TEXT_MESSAGE_CONTENT", "messageId": "m", "delta": "Hello, "},
    ]
    add_agent(truncated(half, shown), say("Hello, ", "world", id="m"))
    run = user.run(wait=0)
    user.events_until(run, "TEXT_MESSAGE_CONTENT")
    shown.open()

    events = user.events(run)

    assert text_as_a_reader_has_it(events) == ["Hello, world"]
    assert count(events, "TEXT_MESSAGE_START") == count(events, "TEXT_MESSAGE_END") == 2
    assert [m["content"] for m in user.messages(run)] == ["Go", "Hello, world"]


@pytest.mark.parametrize(
    ("step", "code", "requests"),
    [
        (truncated(say("Half"), call("pay")[:2]), "agent_protocol_error", 3),
        ([say("Half"), b"data: {not json\n\n"], "agent_protocol_error", 3),
        ([say("Half"), fail("The model is down")], "agent_error", 1),
        (status(404), "agent_error", 1),
        (status(503), "agent_unreachable", 2),
    ],
)
def test_a_broken_agent_is_a_named_error_and_leaves_no_half_message(
    user, add_agent, step, code, requests
):
    agent = add_agent(step, limits={"retrySeconds": 0.3})

    run = user.run()

    assert (run["status"], run["error"]["code"], len(agent.requests)) == ("failed", code, requests)
    assert [m["role"] for m in user.messages(run)] == ["user"]
    events = user.events(run)
    assert (events[-1]["type"], events[-1]["code"]) == ("RUN_ERROR", code)
    assert text_as_a_reader_has_it(events) == []


def test_stopping_a_run_keeps_the_text_shown_and_no_half_declared_call(user, add_agent):
    held = Gate()
    agent = add_agent([call("pay")[:2], say("So far", held, " and more")], say("Next"))
    run = user.run(sessionId="s", wait=0)
    user.events_until(run, "TEXT_MESSAGE_CONTENT")

    assert user.post(f"/api/runs/{run['id']}/cancel", wait=60)["status"] == "cancelled"

    held.wait_abandoned()
    events = user.events(run)
    assert [event["type"] for event in events[-2:]] == ["TEXT_MESSAGE_END", "RUN_FINISHED"]
    assert count(events, "TOOL_CALL_START") == 0
    assert user.run("Again", sessionId="s")["output"] == "Next"
    history = agent.requests[1]["messages"]
    assert [m["content"] for m in history] == ["Go", "So far", "Again"]
    assert not any(message.get("toolCalls") for message in history)


def test_an_idempotency_key_starts_one_run_for_each_user(admin, user, add_agent):
    agent = add_agent(say("Once"))
    key = {"Idempotency-Key": "k"}

    with ThreadPoolExecutor(6) as pool:
        runs = list(pool.map(lambda _: user.run(headers=key), range(6)))

    assert len({run["id"] for run in runs}) == len(agent.requests) == 1
    assert user.run("Other", headers=key, expect=409)["code"] == "idempotency_conflict"
    assert admin.run(headers=key)["id"] != runs[0]["id"]


def test_an_agent_has_fifty_steps_by_default(admin, add_agent):
    add_agent(say("Done"))

    assert admin.get("/api/agents/agent")["limits"]["maxSteps"] == 50


@pytest.mark.parametrize(
    ("limits", "steps", "results"), [({"maxSteps": 3}, 3, 3), ({"maxTokens": 15}, 2, 1)]
)
def test_a_looping_agent_is_stopped(user, add_agent, limits, steps, results):
    agent = add_agent([call("nothing"), finish(usage=[{"inputTokens": 10}])], limits=limits)

    run = user.run()

    assert (run["error"]["code"], len(agent.requests)) == ("budget_exceeded", steps)
    assert len(user.messages(run, "tool")) == results


def test_an_agent_that_never_finishes_runs_out_of_time(user, add_agent):
    add_agent(say("Thinking", Gate()), limits={"timeoutSeconds": 0.5})

    error = user.run()["error"]

    assert error["code"] == "budget_exceeded"
    assert "timeoutSeconds" in error["message"]


def test_waiting_for_a_person_does_not_count_as_time(admin, user, add_agent):
    add_agent(each_run(call("pay", {"amount": 1})))
    admin.user("approver")
    admin.post("/api/approval-policies", {"name": "brief", "approvers": {"users": ["approver"]}})
    admin.tool("pay")
    admin.grant("pay", approvalPolicy="brief")
    for window in windows(2):
        waited = window.seconds + 0.5
        admin.patch("/api/agents/agent", {"limits": {"timeoutSeconds": window.seconds}})
        admin.patch("/api/approval-policies/brief", {"expiresInSeconds": waited})
        with window:
            window.leave_out(waited)

            run = user.ended(user.run())

            assert run["status"] == "completed"
            assert error_of(*user.messages(run, "tool")) == "expired"


def test_a_run_keeps_the_agent_version_that_it_began_with(admin, user, agents, waiting_run):
    admin.patch("/api/agents/agent", {"agUiUrl": agents.add(say("New")).url})
    assert admin.delete("/api/agents/agent", expect=409)["code"] == "agent_in_use"

    user.approve(*user.pending(waiting_run))

    assert user.wait(waiting_run)["output"] == "After paid 1"
    assert (user.run()["output"], user.run()["agentVersion"]) == ("New", 2)


def test_runs_are_listed_newest_first_by_page_and_filter(user, waiting_run):
    later = [user.run(str(number))["id"] for number in range(3)]

    assert [r["id"] for r in user.items("/api/runs", limit=2)] == [*later[::-1], waiting_run["id"]]
    assert user.items("/api/runs", status="awaiting_input") == [waiting_run]
    assert user.items("/api/runs", sessionId="s") == [waiting_run]
