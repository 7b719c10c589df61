"""Pydantic AI and LangGraph agents on the platform. Each is replaced by a new one in every wait."""

import operator
import subprocess
import sys
from dataclasses import dataclass
from typing import Annotated, TypedDict

import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition
from langgraph.types import interrupt
from pydantic import BaseModel
from pydantic_ai import Agent, DeferredToolRequests
from pydantic_ai.models import test as scripted

from agentic_sdk import AgentError, AgenticAgent, AgentTurnRequest, Skill, message, picker_surface
from agentic_sdk.adapters.langgraph import LangGraphAdapter, platform_tools
from agentic_sdk.adapters.pydantic_ai import PydanticAIAdapter
from tests.sdk.adapters.models import ChatModel, ask_for, pydantic_model
from tests.test_docs import examples

PATHS = ["ag-ui", "a2a"]


def documented(index, model):
    def build(prompts):
        scope = {"model": model(prompts)}
        exec(examples("docs/how-to/frameworks.md", "python")[index], scope)
        return scope["agent"]

    return build


def chat_model(prompts):
    return ChatModel(prompts=prompts)


def chain(state, *nodes, **options):
    graph = StateGraph(state).add_sequence(nodes).add_edge(START, nodes[0].__name__)
    return graph.compile(**options)


def tool_node_in_a_subgraph(prompts):
    async def think(state):
        model = chat_model(prompts).bind_tools(platform_tools())
        return {"messages": [await model.ainvoke(state["messages"])]}

    async def tools(state):
        return await ToolNode(platform_tools()).ainvoke(state)

    inner = StateGraph(MessagesState).add_node(think).add_node(tools).add_edge(START, "think")
    inner.add_conditional_edges("think", tools_condition).add_edge("tools", "think")
    outer = StateGraph(MessagesState).add_node("inner", inner.compile()).add_edge(START, "inner")
    return LangGraphAdapter(outer.compile(checkpointer=InMemorySaver()))


AGENTS = {
    "pydantic-ai": documented(0, pydantic_model),
    "create-agent": documented(1, chat_model),
    "bound-model": documented(2, chat_model),
    "tool-node": tool_node_in_a_subgraph,
}


def replies(user, run):
    return [m["content"] for m in user.messages(run, "assistant") if m.get("content")]


def answer_each(user, run, restart, *answers):
    for answer in answers:
        [surface] = user.pending(run)
        restart()
        user.answer(surface, **answer)
        run = user.wait(run)
    return user.ended(run)


@pytest.mark.parametrize("over", PATHS)
@pytest.mark.parametrize("kind", AGENTS)
def test_an_approved_call_runs_once_across_a_restart(kind, over, host, user, tools, mark):
    prompts = []
    restart = host(lambda: AGENTS[kind](prompts), over)
    run = user.run(asked := ask_for(("pay", {"amount": 5, "to": mark})))
    assert (run["status"], tools.calls(to=mark)) == ("awaiting_input", [])

    run = answer_each(user, run, restart, {"confirmed": True})

    assert run["status"] == "completed", run
    assert replies(user, run) == ["On it.", "Got: paid 5"]
    assert len(tools.calls(to=mark)) == 1
    assert len(prompts) == 2
    assert prompts[-1].count(asked) == 1
    tokens = run["usage"]["totalTokens"]
    assert tokens > 100 if kind == "pydantic-ai" else tokens == 20


class EveryKind(AgenticAgent):
    """The kind that the first line of the user's message names."""

    async def on_turn(self, request):
        return await AGENTS[request.messages[0].content.split()[0]]([]).on_turn(request)


def test_another_process_goes_on_from_each_pause(host, user, tools, mark):
    restart = host(EveryKind)
    runs = [user.run(f"{kind}\n" + ask_for(("pay", {"amount": 5, "to": mark}))) for kind in AGENTS]

    restart(in_a_new_process=True)
    for run in runs:
        user.approve(*user.pending(run))

    assert [replies(user, user.ended(run)) for run in runs] == [["On it.", "Got: paid 5"]] * 4
    assert len(tools.calls(to=mark)) == 4


@pytest.mark.parametrize("kind", ["pydantic-ai", "create-agent"])
def test_a_session_holds_each_message_once(kind, host, user, tools, mark):
    prompts = []
    host(lambda: AGENTS[kind](prompts))
    run = user.run(ask_for(*(("pay", {"amount": n, "to": mark}) for n in (1, 2))))
    for surface in user.pending(run):
        user.answer(surface, confirmed=surface["toolCall"]["arguments"]["amount"] == 1)
    assert "rejected" in user.ended(run)["output"]

    for _ in range(2):
        run = user.run("thanks", sessionId=run["sessionId"])
    assert replies(user, run)[2:] == ["Heard: thanks"] * 2
    assert [prompts[-1].count(text) for text in ("On it.", "paid 1", "thanks")] == [1, 1, 2]
    assert len(tools.calls(to=mark)) == 1

    user.run("another session")
    assert "thanks" not in prompts[-1]


@pytest.mark.anyio
@pytest.mark.parametrize("kind", AGENTS)
async def test_skills_reach_the_model_and_text_comes_in_pieces(kind):
    prompts, pieces = [], []
    skill = Skill(name="tone", version=1, instructions="Be brief.")
    request = AgentTurnRequest(messages=[message("user", "Hi")], skills=[skill])
    request._show = pieces.append

    response = await AGENTS[kind](prompts).on_turn(request)

    assert "Be brief." in prompts[0][0]
    assert ("You settle invoices." in prompts[0]) == (kind == "pydantic-ai")
    assert pieces == ["Heard: ", "Hi"]
    assert [each.content for each in response.messages] == ["Heard: Hi"]


def pydantic_with(own):
    inner = Agent(pydantic_model([]))
    inner.tool_plain(requires_approval=True)(own)

    class Wrapper(AgenticAgent):
        async def on_turn(self, request):
            return await PydanticAIAdapter(inner).handle_turn(request)

    return Wrapper()


def langgraph_with(own):
    asking = HumanInTheLoopMiddleware({"wipe": True})
    return LangGraphAdapter(
        lambda tools: create_agent(chat_model([]), [tool(own), *tools], middleware=[asking])
    )


@pytest.mark.parametrize(("over", "allowed"), [("ag-ui", True), ("a2a", False)])
@pytest.mark.parametrize("build", [pydantic_with, langgraph_with])
def test_the_frameworks_own_approval_beside_a_governed_call(build, over, allowed, host, user, mark):
    wiped = []

    def wipe(target: str) -> str:
        """Wipes it."""
        wiped.append(target)
        return "wiped"

    restart = host(lambda: build(wipe), over)
    run = user.run(ask_for(("wipe", {"target": "cache"}), ("pay", {"amount": 3, "to": mark})))

    run = answer_each(user, run, restart, {"confirmed": allowed}, {"confirmed": True})

    assert wiped == ["cache"] * allowed
    assert "paid 3" in run["output"]
    assert ("A person refused" in run["output"]) != allowed


class Plain(TypedDict):
    messages: list[dict]
    tool_calls: list[dict]
    tool_results: list[dict]
    next_action: str
    state_patch: dict
    hitl_response: dict
    _token_usage: dict
    steps: Annotated[list[str], operator.add]


@pytest.mark.parametrize("over", PATHS)
def test_a_graph_of_plain_dictionaries_asks_calls_and_carries_its_keys(over, host, user, mark):
    def step(state):
        if state["tool_results"]:
            name, update = state["tool_results"][0]["output"], {}
        elif answer := state.get("hitl_response"):
            amount = int(answer["action"]["context"]["value"])
            call = {"name": "pay", "arguments": {"amount": amount, "to": mark}}
            name, update = "pay", {"tool_calls": [call], "next_action": "await_tool_results"}
        else:
            asking = {"hitl_type": "user_input"}
            name, update = "ask", {"next_action": "await_approval", "state_patch": asking}
        state["messages"].append({"role": "assistant", "content": f"{state['steps']} {name}"})
        usage = {"prompt_tokens": 2, "completion_tokens": 1}
        return update | {"messages": state["messages"], "steps": [name], "_token_usage": usage}

    restart = host(lambda: LangGraphAdapter(chain(Plain, step, checkpointer=InMemorySaver())), over)

    run = answer_each(user, user.run(), restart, {"value": "4"}, {"confirmed": True})

    assert replies(user, run) == ["[] ask", "['ask'] pay", "['ask', 'pay'] paid 4"]
    assert run["usage"]["totalTokens"] == 9
    again = user.run(sessionId=run["sessionId"])
    assert replies(user, again)[3:] == ["['ask', 'pay', 'paid 4'] ask"]
    assert replies(user, user.run()) == ["[] ask"]


@dataclass
class Draft:
    title: str


class Report(MessagesState):
    draft: Draft
    report: str


@pytest.mark.parametrize("over", PATHS)
def test_interrupts_resume_where_they_stopped_and_the_output_key_replies(over, host, user):
    drafted = []

    def draft(_):
        drafted.append(True)
        return {"draft": Draft("Q3"), "messages": [("assistant", "thinking")]}

    def review(state):
        colour = interrupt(picker_surface("Colour?", ["red", "blue"]))["action"]["context"]
        public = interrupt("Publish?", response_schema=bool)
        return {"report": f"{state['draft'].title} {colour['selected']} {public}"}

    def build():
        graph = chain(Report, draft, review, interrupt_before=["review"])
        return LangGraphAdapter(graph, output_key="report")

    restart = host(build, over)
    answers = {"confirmed": True}, {"selected": ["red"]}, {"confirmed": False}

    run = answer_each(user, user.run(), restart, *answers)

    assert run["output"] == "Q3 ['red'] False"
    assert "thinking" not in replies(user, run)
    assert drafted == [True]


class Order(BaseModel):
    count: int
    discount: float | None = None


def test_an_answer_that_does_not_fit_is_asked_again_and_no_call_repeats(host, user, tools, mark):
    def ask(_):
        return {"report": repr(interrupt("How many?", response_schema=Order))}

    def spend(_):
        return {"messages": [("ai", platform_tools()[0].invoke({"amount": 2, "to": mark}))]}

    def build():
        graph = StateGraph(Report).add_node(ask).add_node(spend)
        graph.add_edge(START, "ask").add_edge(START, "spend")
        return LangGraphAdapter(graph.compile(), output_key="report")

    host(build)
    run = user.run()
    for answer in {"fields": {"count": 1.5, "discount": ""}}, {"confirmed": True}:
        user.answer(*user.pending(run), **answer)
        run = user.wait(run)

    [again] = user.pending(run)
    assert "did not fit. count: Input should be a valid integer" in again["title"]
    user.answer(again, fields={"count": 3, "discount": ""})
    assert user.ended(run)["output"] == "Order(count=3, discount=None)"
    assert len(tools.calls(to=mark)) == 1


@pytest.mark.anyio
async def test_a_validated_output_is_json_or_the_error_says_what_to_declare():
    async def take(output_type):
        inner = Agent(scripted.TestModel(custom_output_args={"count": 2}), output_type=output_type)
        inner.output_validator(lambda order: Order(count=order.count + 1))
        request = AgentTurnRequest(messages=[message("user", "Order")])
        return await PydanticAIAdapter(inner).handle_turn(request)

    [reply] = (await take([Order, DeferredToolRequests])).messages
    assert reply.content == '{"count":3,"discount":null}'
    with pytest.raises(AgentError, match="must list DeferredToolRequests"):
        await take(Order)


def test_a_node_that_changes_its_call_is_not_paid_twice(host, user, tools, mark):
    amounts = iter(range(1, 9))

    def spend(_):
        platform_tools()[0].invoke({"amount": next(amounts), "to": mark})

    restart = host(lambda: LangGraphAdapter(chain(MessagesState, spend)))

    run = answer_each(user, user.run(), restart, {"confirmed": True})

    assert "called pay differently" in run["error"]["message"]
    assert len(tools.calls(to=mark)) == 1


@pytest.mark.anyio
async def test_state_cannot_name_a_class_that_the_graph_does_not_declare():
    def idle(_):
        return {}

    context = {"draft": {"$kind": "pathlib.Path", "value": "x"}}
    with pytest.raises(AgentError, match="does not declare"):
        await LangGraphAdapter(chain(Report, idle)).handle_turn(AgentTurnRequest(context=context))


def test_a_missing_extra_is_named():
    script = """
import importlib, sys
sys.modules.update(langgraph=None, langchain_core=None, pydantic_ai=None)
for name in "langgraph", "pydantic_ai":
    try:
        importlib.import_module(f"agentic_sdk.adapters.{name}")
    except ImportError as error:
        print(error)
"""
    said = subprocess.check_output([sys.executable, "-c", script], text=True)
    assert "agentic-hub-sdk[langgraph]" in said
    assert "agentic-hub-sdk[pydantic-ai]" in said
