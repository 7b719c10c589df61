"""The same small program in each framework, with a model that makes the calls that it is given."""

import asyncio
import json

import agents
import pydantic_ai
from agents.testing import ModelStep, ScriptedModel, assistant_message, function_call
from langchain.agents import create_agent
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import tools_condition
from pydantic_ai.messages import ModelResponse, TextPart, ToolCallPart, ToolReturnPart
from pydantic_ai.models.function import DeltaToolCall, FunctionModel

from agentic_sdk.integrations import langchain, langgraph, openai_agents
from agentic_sdk.integrations.pydantic_ai import Governance

agents.set_tracing_disabled(True)


def numbered(calls):
    """Every conversation starts at `call_1`, as with some real models."""
    return [(f"call_{n}", name, arguments) for n, (name, arguments) in enumerate(calls, 1)]


def openai_model(*calls):
    """Makes the calls, and then says their results, one to a line."""

    def respond(request):
        if results := [i for i in request.input if i.get("type") == "function_call_output"]:
            return [assistant_message("\n".join(str(item["output"]) for item in results))]
        return [function_call(name, args, call_id=id) for id, name, args in numbered(calls)]

    return ScriptedModel([ModelStep.respond(respond) for _ in range(8)])


class ChatModel(BaseChatModel):
    calls: list

    @property
    def _llm_type(self):
        return "scripted"

    def bind_tools(self, tools, **_):
        return self

    def _generate(self, messages, stop=None, run_manager=None, **_):
        if messages[-1].type == "tool":
            answer = AIMessage("\n".join(m.text for m in messages[-len(self.calls) :]))
        else:
            calls = [{"id": id, "name": n, "args": args} for id, n, args in numbered(self.calls)]
            answer = AIMessage("", tool_calls=calls)
        return ChatResult(generations=[ChatGeneration(message=answer)])


def chat_model(*calls):
    return ChatModel(calls=list(calls))


def pydantic_model(*calls):
    def said(messages):
        results = [part for part in messages[-1].parts if isinstance(part, ToolReturnPart)]
        return "\n".join(part.model_response_str(wrap_if_error=False) for part in results)

    def respond(messages, info):
        if text := said(messages):
            return ModelResponse([TextPart(text)])
        return ModelResponse([ToolCallPart(name, args, id) for id, name, args in numbered(calls)])

    async def stream(messages, info):
        yield said(messages) or {
            id: DeltaToolCall(name, json.dumps(args), tool_call_id=id)
            for id, name, args in numbered(calls)
        }

    return FunctionModel(respond, stream_function=stream)


def on_new_loop(run):
    """The frameworks' synchronous entry points leave their event loop open."""
    with asyncio.Runner():
        return run()


class OpenAIAgents:
    def __init__(self, functions, *calls, **options):
        tools = [agents.function_tool(function) for function in functions]
        self.agent = agents.Agent(name="Clerk", model=openai_model(*calls), tools=tools)
        openai_agents.govern(self.agent, **options)

    def run(self, prompt="Go", session=None, mode="sync"):
        options = {"run_config": agents.RunConfig(group_id=session)}

        async def streamed():
            result = agents.Runner.run_streamed(self.agent, prompt, **options)
            assert [event async for event in result.stream_events()]
            return result

        if mode == "sync":
            result = on_new_loop(lambda: agents.Runner.run_sync(self.agent, prompt, **options))
        elif mode == "async":
            result = asyncio.run(agents.Runner.run(self.agent, prompt, **options))
        else:
            result = asyncio.run(streamed())
        return result.final_output


class LangChain:
    def __init__(self, functions, *calls, **options):
        self.agent = self.build(chat_model(*calls), functions, options)

    def build(self, model, functions, options):
        return create_agent(model, functions, middleware=[langchain.Governance(**options)])

    def saving(self):
        self.agent.checkpointer = InMemorySaver()
        return self.agent

    def run(self, prompt="Go", session=None, mode="sync"):
        start = {"messages": [("user", prompt)]}
        config = {"configurable": {"thread_id": session}} if session else None
        if mode == "sync":
            state = self.agent.invoke(start, config)
        elif mode == "async":
            state = asyncio.run(self.agent.ainvoke(start, config))
        else:
            *_, state = self.agent.stream(start, config, stream_mode="values")
        return state["messages"][-1].text


class LangGraph(LangChain):
    def build(self, model, functions, options):
        graph = StateGraph(MessagesState)
        graph.add_node("model", lambda state: {"messages": [model.invoke(state["messages"])]})
        graph.add_node(langgraph.GovernedToolNode(functions, **options))
        graph.add_edge(START, "model").add_edge("tools", "model")
        return graph.add_conditional_edges("model", tools_condition).compile()


class PydanticAI:
    def __init__(self, functions, *calls, **options):
        self.agent = pydantic_ai.Agent(
            pydantic_model(*calls),
            tools=functions,
            output_type=[str, pydantic_ai.DeferredToolRequests],
            capabilities=[Governance(**options)],
        )

    def run(self, prompt="Go", session=None, mode="sync"):
        async def streamed():
            async with self.agent.run_stream(prompt, conversation_id=session) as result:
                return await result.get_output()

        if mode == "sync":
            return on_new_loop(lambda: self.agent.run_sync(prompt, conversation_id=session)).output
        if mode == "async":
            return asyncio.run(self.agent.run(prompt, conversation_id=session)).output
        return asyncio.run(streamed())


def statuses(admin):
    """How each call ended, as the audit trail has it."""
    return sorted(event["data"]["status"] for event in admin.audit(type="tool:result"))
