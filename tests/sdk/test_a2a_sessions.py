"""An SDK agent that users talk to over A2A keeps their conversation and gets their files."""

# ruff: noqa: F811

import pytest

from agentic_sdk import done, request_tools, tool_call
from tests.sdk.attachments import DOCUMENT, IMAGE, QUESTION
from tests.sdk.served import served  # noqa: F401


@pytest.fixture
def agent(admin, served):
    async def on_turn(request):
        if request.messages[-1].content == "Look":
            return request_tools(tool_calls=[tool_call("image")])
        return done("Noted")

    agent = served(on_turn)
    admin.post("/api/agents", {"name": "agent", "a2aUrl": agent.url})
    admin.tool("image")
    admin.grant("image")
    return agent


def test_the_conversation_and_its_files_outlive_a_restart(agent, user):
    session = user.run([QUESTION, IMAGE, DOCUMENT])["sessionId"]
    agent.restart()
    user.run("And?", sessionId=session)
    user.run("Thanks", sessionId=session)

    first, _, last = (request.messages for request in agent.requests)
    assert [each.content for each in last] == ["What is this?", "Noted", "And?", "Noted", "Thanks"]
    assert first[0].parts == last[0].parts == [QUESTION, IMAGE, DOCUMENT]


def test_a_process_that_remembers_the_session_keeps_its_tool_results(agent, user):
    user.run("And?", sessionId=user.run("Look")["sessionId"])

    (result,) = (each for each in agent.requests[-1].messages if each.role == "tool")
    assert (result.content, result.parts[1]) == ("a dot", IMAGE)
