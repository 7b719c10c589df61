"""What passes between the orchestrator and an A2A agent, when nothing breaks."""

import json

import pytest
from starlette.responses import JSONResponse
from starlette.routing import Route

from orchestrator.engine.surfaces import a2ui
from orchestrator.engine.surfaces.a2ui.components import envelope, text
from tests.support.a2a_agents import (
    AnyTaskStore,
    artifact,
    ask,
    done,
    echo,
    reply_directly,
    status,
)
from tests.support.agents import Gate, interrupt, say

SURFACE = a2ui.confirmation("sure", "Really?")
NO_BUTTONS = [
    envelope("createSurface", "summary"),
    envelope("updateComponents", "summary", components=[text("root", "Order 7")]),
    envelope("updateDataModel", "summary", value={"action": "refund"}),
]
BIG = 2**53 + 1


def test_a_session_keeps_its_context_and_its_exact_state(user, add_remote, dialect):
    usage = [{"inputTokens": 3, "outputTokens": 4}]
    first = [artifact("Hel"), artifact("lo", append=True), done(state=f"[{BIG}]", usage=usage)]
    remote = add_remote(first, reply_directly, **dialect)

    run = user.run()
    again = user.run("And now?", sessionId=run["sessionId"])
    user.run()

    assert (run["output"], run["usage"]["totalTokens"]) == ("Hello", 7)
    assert again["output"] == "And now?"
    one, two, other = remote.turns
    assert one.task.context_id == two.task.context_id != other.task.context_id
    assert one.task.task_id != two.task.task_id
    assert two.governance == {
        "mcpUrl": f"{user.url}/mcp",
        "runId": again["id"],
        "sessionId": run["sessionId"],
        "state": f"[{BIG}]",
    }
    assert one.headers["x-key"] == "the-agents-key"
    assert ("/" in remote.methods[0]) == (dialect["version"] == "0.3")


def test_text_is_shown_as_it_comes(user, add_remote):
    gate = Gate()
    working = [status("WORKING", "Looking"), artifact("One"), gate, artifact(" two", append=True)]
    add_remote([*working, artifact({"data": {"n": "3"}}, id="data"), done("Done")])

    user.events_until(run := user.run(wait=0), "TEXT_MESSAGE_CONTENT", delta="One")
    gate.open()

    result = 'One two\n\n{"n":"3"}\n\nDone'
    assert user.wait(run)["output"] == result
    assert [m["content"] for m in user.messages(run, "assistant")] == ["Looking", result]
    assert "".join(event.get("delta", "") for event in user.events(run)) == f"Looking{result}"


def test_the_result_holds_every_artifact_as_it_stood_last(user, add_remote, dialect):
    before = [artifact("Plan", id="plan"), artifact("Draft"), ask("Go on?")]
    add_remote(before, [artifact("Final"), done()], **dialect)

    user.answer(*user.pending(run := user.run()), value="Yes")

    assert user.wait(run)["output"] == "Plan\n\nFinal"


def test_a_question_at_depth_is_answered_from_the_root_after_the_agent_restarts(
    user, remote_leaf, dialect
):
    leaf = remote_leaf(ask("Which city?"), ask("Which city?"), echo, **dialect)
    (surface,) = user.pending(run := user.run())

    leaf.stop()
    user.answer(surface, value="Springfield")
    leaf.start()
    user.answer(*user.pending(user.wait(run)), value="Oslo")

    assert surface["chain"] == ["agent", "middle", "leaf"]
    assert user.wait(run)["output"] == "Oslo"
    assert [turn.text for turn in leaf.turns] == ["Do it", "Springfield", "Oslo"]
    assert len({(turn.task.task_id, turn.task.context_id) for turn in leaf.turns}) == 1


@pytest.mark.parametrize(
    "parts",
    [
        [{"data": SURFACE, "metadata": {"mimeType": "application/json+a2ui"}}],
        [{"data": each, "mediaType": "application/a2ui+json"} for each in SURFACE],
        [{"data": {"value": SURFACE}, "metadata": {"mimeType": "application/a2ui+json"}}],
    ],
    ids=["list", "one-each", "wrapped"],
)
def test_an_agent_that_keeps_nothing_gets_its_surface_answered(user, add_remote, parts):
    remote = add_remote(ask(*parts, continuation="step-2"), echo)
    (surface,) = user.pending(run := user.run())

    remote.stop()
    remote.store = AnyTaskStore(remote.turns)
    remote.start()
    user.approve(surface)

    assert user.wait(run)["output"] == "Approve"
    answer = remote.turns[1]
    action = answer.message["parts"][1]["data"]["action"]
    assert (action["surfaceId"], action["context"]) == ("sure", {"confirmed": True})
    assert answer.governance["continuation"] == "step-2"
    assert json.loads(answer.governance["hitlResponse"])["respondedBy"] == "requester"


def test_only_a_surface_with_a_button_is_taken_for_the_question(user, add_remote):
    shown = [{"data": each, "mediaType": a2ui.MEDIA_TYPE} for each in (NO_BUTTONS, SURFACE)]
    remote = add_remote(ask("Why?", shown[0]), ask(*shown), done())

    (why,) = user.pending(run := user.run())
    assert "TextField" in json.dumps(why["envelopes"])
    user.answer(why, value="Broken")
    user.approve(*user.pending(user.wait(run)))

    assert user.ended(run)["status"] == "completed"
    assert remote.turns[2].message["parts"][1]["data"]["action"]["surfaceId"] == "sure"


def test_agents_at_one_address_each_get_the_card_that_their_headers_earn(admin, user, add_remote):
    remote = add_remote(echo)
    admin.post("/api/agents", {"name": "other", "a2aUrl": remote.url, "headers": {"X-Key": "b"}})

    def card(request):
        rpc = {"url": "/rpc", "protocolBinding": "JSONRPC", "protocolVersion": "1.0"}
        streams = request.headers["x-key"] != "b"
        return JSONResponse({"supportedInterfaces": [rpc], "capabilities": {"streaming": streams}})

    remote.routes.insert(0, Route("/.well-known/agent-card.json", card))
    user.run()
    user.run(agent="other")

    assert remote.methods == ["SendStreamingMessage", "SendMessage"]


@pytest.mark.parametrize("version", ["1.0", "0.3"])
def test_cancelling_the_root_reaches_the_remote_task(user, remote_leaf, version):
    leaf = remote_leaf([artifact("Busy"), Gate()], version=version)
    started = user.events_until(run := user.run(wait=0), "SUBAGENT_STARTED", name="leaf")[-1]
    user.events_until({"id": started["subagentRunId"]}, "TEXT_MESSAGE_CONTENT")

    assert user.post(f"/api/runs/{run['id']}/cancel", wait=60)["status"] == "cancelled"

    leaf.cancelled.wait_reached()


def test_an_agent_behind_our_own_a2a_entrance_can_be_called(admin, user, add_agent):
    add_agent(interrupt("Sure?"), say("Thanks"), name="inner")
    address = {"a2aUrl": f"{user.url}/a2a/inner", "headers": admin.user("gateway").headers}
    admin.post("/api/agents", {"name": "agent", **address})

    user.approve(*user.pending(run := user.run()))

    assert user.wait(run)["output"] == "Thanks"
