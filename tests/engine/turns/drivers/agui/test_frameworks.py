import pytest

from orchestrator.engine.turns.drivers.agui import AgUiDriver
from tests.engine.turns.drivers.agui.conversation import Conversation
from tests.support.frameworks import langgraph_agent, pydantic_ai_agent, tolerates_langgraph_adapter
from tests.support.serving import serve_in_thread

pytestmark = tolerates_langgraph_adapter

FRAMEWORKS = {
    "pydantic-ai": pydantic_ai_agent,
    "langgraph": langgraph_agent,
    "langgraph-outcomes": lambda: langgraph_agent(emit_interrupt_outcome=True),
}


@pytest.fixture(scope="module", params=FRAMEWORKS)
def served(request):
    agent = FRAMEWORKS[request.param]()
    with serve_in_thread(agent.app) as url:
        yield url, agent


@pytest.fixture
def chat(served, http):
    served[1].wiped.clear()
    return Conversation(AgUiDriver(http), *served)


async def test_a_tool_call_and_a_second_turn_leave_each_message_once_on_both_sides(chat):
    [call] = (await chat.say('call lookup {"order": 7}')).calls
    assert (call.function.name, call.function.arguments) == ("lookup", '{"order": 7}')
    await chat.give_results("shipped")
    await chat.say("thanks")
    await chat.say("thanks")
    thanks = ["thanks", "Heard: thanks"]
    assert chat.texts[1:] == ["", "shipped", "Result: shipped", *thanks, *thanks]
    assert len(chat.agent.prompts[-1]) == 7
    assert not chat.state


@pytest.mark.parametrize("confirmed", [True, False])
async def test_the_agents_own_tool_runs_only_once_approved(chat, confirmed):
    paused = await chat.say('call wipe {"target": "cache"}')
    [question] = paused.questions
    assert "cache" in question.prompt
    assert question.tool_call_id == paused.messages[-1].tool_calls[0].id
    assert (paused.calls, chat.agent.wiped) == ([], [])

    result, reply = (await chat.answer({"confirmed": confirmed, "reason": ""})).messages
    assert chat.agent.wiped == ["cache"] * confirmed
    assert (result.role, result.tool_call_id) == ("tool", question.tool_call_id)
    assert reply.text == f"Result: {result.text}"

    assert [message.text for message in (await chat.say("next")).messages] == ["Heard: next"]
    assert len(chat.agent.prompts[-1]) == 5


@pytest.mark.parametrize("served", ["langgraph", "langgraph-outcomes"], indirect=True)
async def test_a_graph_node_that_streams_nothing_pauses_and_replies(chat):
    [question] = (await chat.say("ask Which colour?")).questions
    assert question.prompt == "Which colour?"
    await chat.answer({"value": "red"})
    await chat.say("next")
    assert chat.texts[1:] == ['Answered: {"value": "red"}', "next", "Heard: next"]
    assert len(chat.agent.prompts[-1]) == 3
