"""Files, A2UI, and the habits of servers that are not built on the A2A SDK."""

import json

import pytest
from starlette.applications import Starlette
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from orchestrator.engine.surfaces import a2ui
from tests.support.a2a_agents import artifact, done, echo, status
from tests.support.agents import GOVERNANCE
from tests.support.agui_client import by_hand, official_client, said
from tests.support.serving import serve_in_thread

DRAWN = a2ui.confirmation("receipt", "Paid")
A2UI_PARTS = [{"data": each, "metadata": {"mimeType": a2ui.MEDIA_TYPE}} for each in DRAWN]


def test_files_and_the_pages_context_reach_the_agent(user, add_remote, dialect):
    remote = add_remote(echo, **dialect)
    pdf = {"type": "binary", "mimeType": "application/pdf", "data": "JVBERg==", "filename": "a.pdf"}
    image = {"type": "image", "source": {"type": "url", "value": "https://example.com/a.png"}}
    message = said([pdf, {"type": "text", "text": "Read"}, image])

    by_hand(user, message, context=[{"description": "Order", "value": "A-17"}])

    *parts, context = remote.turns[0].message["parts"]
    assert parts == [
        {"text": "Read"},
        {"raw": "JVBERg==", "mediaType": "application/pdf", "filename": "a.pdf"},
        {"url": "https://example.com/a.png"},
    ]
    assert context["text"] == "Context from the user's application:\nOrder: A-17"
    assert "history" not in remote.turns[0].governance


@pytest.mark.parametrize(
    "step", [done("Paid", *A2UI_PARTS), [artifact("Paid", *A2UI_PARTS), done()]]
)
def test_a2ui_in_the_final_answer_is_an_activity(user, add_remote, step):
    add_remote(step)

    turn = by_hand(user, said("Pay"))

    (shown,) = turn.of_type("ACTIVITY_SNAPSHOT")
    assert (turn.text, shown["activityType"]) == ("Paid", "a2ui-surface")
    assert shown["content"] == {"a2ui_operations": DRAWN}


def test_an_answer_of_a2ui_alone_is_the_output(user, add_remote):
    add_remote(done(*A2UI_PARTS))

    assert json.loads(user.run()["output"]) == DRAWN


def test_an_adk_agents_thoughts_are_reasoning_and_its_answer_comes_once(user, add_remote):
    call = {"data": {"name": "look"}, "metadata": {"adk_type": "function_call"}}
    parts = [{"text": "Hmm.", "metadata": {"adk_thought": True}}, "Yes"]
    add_remote([status("WORKING", call), status("WORKING", *parts), artifact(*parts), done()])

    with official_client(user) as turn:
        answered = turn(said("Go"))

    expected = [("user", "Go"), ("reasoning", '{"name":"look"}\nHmm.'), ("assistant", "Yes")]
    for messages in (answered.messages, user.messages(answered.session)):
        assert [(each["role"], each["content"]) for each in messages] == expected


@pytest.fixture
def queueing_agent(admin):
    """Like fasta2a 0.6: its card names a default address, and a send only queues the task."""
    messages = []
    card = {"url": "http://localhost:8000", "capabilities": {"extensions": [{"uri": GOVERNANCE}]}}

    async def answer(request):
        call = await request.json()
        task = {"kind": "task", "id": str(len(messages)), "contextId": "context"}
        if call["method"] == "tasks/get":
            reply = {"artifactId": "a", "parts": [{"kind": "text", "text": "Done"}]}
            task |= {"status": {"state": "completed"}, "artifacts": [reply]}
        elif "acceptedOutputModes" in call["params"]["configuration"]:
            messages.append(call["params"]["message"])
            task |= {"id": str(len(messages)), "status": {"state": "submitted"}}
        else:
            return Response(status_code=500)
        return JSONResponse({"jsonrpc": "2.0", "id": call["id"], "result": task})

    routes = [
        Route("/.well-known/agent-card.json", JSONResponse(card)),
        Route("/", answer, methods=["POST"]),
    ]
    with serve_in_thread(Starlette(routes=routes)) as url:
        admin.post("/api/agents", {"name": "agent", "a2aUrl": url})
        yield messages


def test_a_queued_task_is_polled_and_a_governed_agent_gets_the_history(user, queueing_agent):
    assert [user.run(text, sessionId="s")["output"] for text in ("One", "Two")] == ["Done"] * 2

    histories = [json.loads(each["metadata"][GOVERNANCE]["history"]) for each in queueing_agent]
    assert [[m["content"] for m in history] for history in histories] == [[], ["One", "Done"]]
