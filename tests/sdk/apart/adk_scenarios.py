"""Google ADK agents with a scripted model. See scenarios.py."""

import asyncio
import runpy

from google.adk.agents import Agent
from google.adk.agents.remote_a2a_agent import RemoteA2aAgent
from google.adk.apps import App, ResumabilityConfig
from google.adk.code_executors import UnsafeLocalCodeExecutor
from google.adk.models import BaseLlm, LLMRegistry, LlmResponse
from google.adk.runners import InMemoryRunner
from google.adk.tools import AgentTool, FunctionTool, ToolContext, google_search
from google.adk.tools.mcp_tool import McpToolset, StreamableHTTPConnectionParams
from google.genai import types

import agentic_sdk
from agentic_sdk.integrations import tools_of
from agentic_sdk.integrations.google_adk import Governance

ran, script, seen = [], [], []


class ScriptedGemini(BaseLlm):
    """An answer is a text, or a list of (tool, arguments) or (tool, arguments, call id)."""

    @classmethod
    def supported_models(cls):
        return [r"gemini-.*"]

    async def generate_content_async(self, llm_request, stream=False):
        last = llm_request.contents[-1].parts
        seen.extend(part.function_response.response for part in last if part.function_response)
        answer = script.pop(0)
        parts = (
            [types.Part(text=answer)] if isinstance(answer, str) else [_call(*c) for c in answer]
        )
        yield LlmResponse(content=types.Content(role="model", parts=parts))


LLMRegistry.register(ScriptedGemini)


def _call(name, args, id=None):
    return types.Part(function_call=types.FunctionCall(name=name, args=args, id=id))


def pay(to: str, amount: int) -> str:
    """Pays someone."""
    ran.append([to, amount])
    if amount == 0:
        raise ValueError("Nothing to pay.")
    return f"Paid {amount} to {to}"


def _agent(name="clerk", **fields):
    return Agent(name=name, model="gemini-2.5-flash", **fields)


def _doubled(tool, args, tool_context):
    args["amount"] *= 2


def _asking():
    def pay(to: str, amount: int, tool_context: ToolContext) -> str:
        if not tool_context.tool_confirmation:
            tool_context.request_confirmation(hint="Sure?")
            tool_context.actions.skip_summarization = True
            return "Asked"
        ran.append([to, amount])
        return "Paid"

    return _agent(tools=[pay])


def _mcp(url):
    connection = StreamableHTTPConnectionParams(url=url)
    return _agent(tools=[McpToolset(connection_params=connection, tool_filter=["lookup"])])


AGENTS = {
    "plain": lambda: _agent(tools=[pay]),
    "decorated": lambda: _agent(tools=[agentic_sdk.governed(pay)]),
    "callback": lambda: _agent(tools=[pay], before_tool_callback=_doubled),
    "confirmed": lambda: _agent(tools=[FunctionTool(pay, require_confirmation=True)]),
    "asking": _asking,
    "transfer": lambda: _agent(sub_agents=[_agent("payer", tools=[pay])]),
    "single_turn": lambda: _agent(sub_agents=[_agent("payer", tools=[pay], mode="single_turn")]),
    "agent_tool": lambda: _agent(tools=[AgentTool(_agent("payer", tools=[pay]))]),
    "isolated": lambda: _agent(tools=[AgentTool(_agent("payer"), include_plugins=False)]),
    "search": lambda: _agent(tools=[google_search]),
    "code": lambda: _agent(code_executor=UnsafeLocalCodeExecutor()),
    "remote": lambda: RemoteA2aAgent(name="far", agent_card="card.json"),
    "mcp": _mcp,
}


def _app(agent, url=None, **options):
    root = AGENTS[agent](url) if url else AGENTS[agent]()
    return App(name="shop", root_agent=root, plugins=[Governance(**options)])


async def declare(agent="plain", url=None):
    return tools_of(_app(agent, url))


async def run(answers, agent="plain", **options):
    """Returns the results that the model was sent. ADK's own confirmations are given."""
    script[:], seen[:] = answers, []
    async with InMemoryRunner(app=_app(agent, **options)) as runner:
        await runner.session_service.create_session(app_name="shop", user_id="u", session_id="s")
        parts = [types.Part(text="Pay ann@example.com")]
        while parts:
            message, parts = types.Content(role="user", parts=parts), []
            async for event in runner.run_async(user_id="u", session_id="s", new_message=message):
                parts += [
                    _confirmation(call)
                    for call in event.get_function_calls()
                    if call.name == "adk_request_confirmation"
                ]
    return seen


async def resume(answers):
    """Runs to the end, and again from a session that was saved just before the tool ran."""
    script[:], seen[:] = answers, []
    app, ids = _app("plain"), {"user_id": "u", "session_id": "s"}
    app.resumability_config = ResumabilityConfig(is_resumable=True)
    first, second = InMemoryRunner(app=app), InMemoryRunner(app=app)
    await first.session_service.create_session(app_name="shop", **ids)
    async for event in first.run_async(new_message=types.UserContent("Pay"), **ids):
        if event.get_function_calls():
            saved = await first.session_service.get_session(app_name="shop", **ids)
    restored = await second.session_service.create_session(app_name="shop", **ids)
    for event in saved.events:
        await second.session_service.append_event(restored, event)
    async for _ in second.run_async(invocation_id=event.invocation_id, **ids):
        pass
    return seen


def _confirmation(call):
    answer = types.FunctionResponse(id=call.id, name=call.name, response={"confirmed": True})
    return types.Part(function_response=answer)


async def program(path, answers):
    script[:], seen[:] = answers, []
    await asyncio.to_thread(runpy.run_path, path, run_name="__main__")
    return seen
