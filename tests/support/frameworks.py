"""Real agents of two frameworks behind their stock AG-UI adapters. Only the model is scripted.

Both obey the latest user message. `call NAME {JSON}` calls that tool, and the reply then quotes
its result. Anything else gets `Heard: TEXT`. Each has a tool of its own, `wipe(target)`, that asks
a person first. The LangGraph agent also pauses on `ask QUESTION`, in a node that streams nothing.
"""

import json
from dataclasses import dataclass, field
from uuid import uuid4

import pytest
from ag_ui_langgraph import LangGraphAgent, add_langgraph_fastapi_endpoint
from fastapi import FastAPI, Request
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, AIMessageChunk
from langchain_core.outputs import ChatGenerationChunk
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import END, START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode
from langgraph.types import interrupt
from pydantic_ai import Agent, DeferredToolRequests
from pydantic_ai.models.function import DeltaToolCall, FunctionModel
from pydantic_ai.ui.ag_ui import AGUIAdapter

# Mark each test of the LangGraph agent with this: its adapter calls deprecated parts of LangGraph.
tolerates_langgraph_adapter = pytest.mark.filterwarnings(
    "ignore::langgraph.warnings.LangGraphDeprecationWarning"
)


@dataclass
class FrameworkAgent:
    app: FastAPI = field(default_factory=FastAPI)
    """Serve it with `serve_in_thread`; the endpoint is its root."""
    prompts: list = field(default_factory=list)
    """The framework's own messages, for each call of the model."""
    wiped: list = field(default_factory=list)


def _command(text):
    word, _, rest = text.partition(" ")
    name, _, arguments = rest.partition(" ")
    return (name, arguments or "{}") if word == "call" else None


def pydantic_ai_agent():
    made = FrameworkAgent()

    async def model(messages, _info):
        made.prompts.append(messages)
        latest = messages[-1].parts[-1]
        if latest.part_kind != "user-prompt":
            yield "Result: "
            yield str(latest.content)
        elif command := _command(latest.content):
            yield {0: DeltaToolCall(*command, tool_call_id=f"call_{uuid4().hex}")}
        else:
            yield "Heard: "
            yield latest.content

    agent = Agent(FunctionModel(stream_function=model), output_type=[str, DeferredToolRequests])

    @agent.tool_plain(requires_approval=True)
    async def wipe(target: str) -> str:
        made.wiped.append(target)
        return f"wiped {target}"

    @made.app.post("/")
    async def run(request: Request):
        return await AGUIAdapter.dispatch_request(request, agent=agent)

    return made


class _ScriptedChat(BaseChatModel):
    @property
    def _llm_type(self):
        return "scripted"

    def _generate(self, *_args, **_options):
        raise NotImplementedError("the adapter always streams")

    async def _astream(self, messages, *_args, **_options):
        latest = messages[-1]
        if latest.type == "human" and (command := _command(latest.text)):
            start = {"name": command[0], "args": "", "id": f"call_{uuid4().hex}", "index": 0}
            pieces = [start, {"args": command[1], "index": 0}]
            chunks = [AIMessageChunk("", tool_call_chunks=[piece]) for piece in pieces]
        else:
            opening = "Result: " if latest.type == "tool" else "Heard: "
            chunks = [AIMessageChunk(opening), AIMessageChunk(latest.text)]
        for chunk in chunks:
            yield ChatGenerationChunk(message=chunk)


class _GraphState(MessagesState):
    tools: list


def langgraph_agent(**adapter_options):
    made = FrameworkAgent()

    @tool
    async def wipe(target: str) -> str:
        """Wipes the target, if a person agrees."""
        answer = interrupt({"reason": "confirmation", "message": f"Wipe {target}?"})
        if not answer["action"]["context"]["confirmed"]:
            return f"kept {target}"
        made.wiped.append(target)
        return f"wiped {target}"

    async def chat(state):
        made.prompts.append(state["messages"])
        return {"messages": [await _ScriptedChat().ainvoke(state["messages"])]}

    async def ask(state):
        answer = interrupt(state["messages"][-1].text.removeprefix("ask "))
        return {"messages": [AIMessage(f"Answered: {json.dumps(answer['action']['context'])}")]}

    async def first(state):
        return "ask" if state["messages"][-1].text.startswith("ask ") else "chat"

    async def after_chat(state):
        names = [call["name"] for call in state["messages"][-1].tool_calls]
        return "own_tools" if names == ["wipe"] else END

    graph = StateGraph(_GraphState)
    graph.add_node(chat).add_node(ask).add_node("own_tools", ToolNode([wipe]))
    graph.add_conditional_edges(START, first).add_conditional_edges("chat", after_chat)
    graph.add_edge("own_tools", "chat")
    compiled = graph.compile(checkpointer=InMemorySaver())
    agent = LangGraphAgent(name="scripted", graph=compiled, **adapter_options)
    add_langgraph_fastapi_endpoint(made.app, agent)
    return made
