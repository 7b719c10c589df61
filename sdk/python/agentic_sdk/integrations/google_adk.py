"""Governs the tools of a Google ADK app: `App(..., plugins=[Governance()])`."""

import hashlib
import inspect
import json
from collections import Counter
from collections.abc import Awaitable, Callable, Iterable, Iterator
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import partial
from typing import Any
from weakref import WeakKeyDictionary, WeakValueDictionary

from google.adk.agents import BaseAgent, InvocationContext, LlmAgent
from google.adk.agents.callback_context import CallbackContext
from google.adk.apps import App
from google.adk.models.llm_request import LlmRequest
from google.adk.plugins import BasePlugin
from google.adk.runners import Runner
from google.adk.tools.agent_tool import AgentTool
from google.adk.tools.base_tool import BaseTool
from google.adk.tools.base_toolset import BaseToolset
from google.adk.tools.tool_context import ToolContext
from google.adk.workflow import BaseNode, Workflow

from agentic_sdk.calls import Call, CallClient, error_for_model, idempotency_key
from agentic_sdk.errors import CallPendingError, UnreportedError
from agentic_sdk.integrations._common import (
    declaration,
    governed_name,
    refuse_hosted,
    run_apart,
    with_defaults,
)
from agentic_sdk.integrations._interceptor import HandledFailure, Interceptor, Pause, ToolCall

__all__ = ["Governance"]

# ADK's own tools that only steer the conversation.
_CONTROL_TOOLS = {
    "adk_request_input",
    "exit_loop",
    "finish_task",
    "get_user_choice",
    "set_model_response",
    "stop_streaming",
    "task_completed",
    "transfer_to_agent",
}
# ADK's other agents, such as RemoteA2aAgent, run tools where no plugin sees them.
_LOCAL_AGENTS = {"BaseAgent", "LlmAgent", "LoopAgent", "ParallelAgent", "SequentialAgent"}
_MAX_SESSION_ID = 256

_Run = Callable[..., Awaitable[Any]]


@dataclass
class _Scope:
    """A running call, as the calls made inside it see it."""

    adk_session: str
    call_id: str
    inner_calls: Counter[str] = field(default_factory=Counter)


class _Paused(Exception):
    """Carries the interim result of a tool that asked for a credential or a confirmation."""


_outer_call: ContextVar[_Scope | None] = ContextVar("outer_call", default=None)
_announced: WeakKeyDictionary[ToolContext, Callable[[_Run, dict[str, Any]], Awaitable[Any]]]
_announced = WeakKeyDictionary()


class Governance(BasePlugin):
    """Asks the orchestrator before each tool of an app runs, and reports the result.

    `exempt` names the tools and agents to leave ungoverned. `wait` is how many seconds a call
    waits for a person, without limit by default.
    """

    def __init__(
        self,
        *,
        exempt: Iterable[str] = (),
        wait: float | None = None,
        on_waiting: Callable[[Call], Any] | None = None,
        client: CallClient | None = None,
    ) -> None:
        super().__init__(name="agentic_governance")
        self._interceptor = Interceptor(exempt, wait, on_waiting, client)
        self._invocations: WeakValueDictionary[str, InvocationContext] = WeakValueDictionary()

    async def before_run_callback(self, *, invocation_context: InvocationContext) -> None:
        # Only this context is sure to hold the user's message. A sub-agent's holds a model's.
        self._invocations[invocation_context.invocation_id] = invocation_context

    async def before_agent_callback(
        self, *, agent: BaseAgent, callback_context: CallbackContext
    ) -> None:
        refuse_hosted(list(_unseen_in(agent)), self._interceptor.exempt)

    async def before_model_callback(
        self, *, callback_context: CallbackContext, llm_request: LlmRequest
    ) -> None:
        refuse_hosted(list(_unseen_in_request(llm_request)), self._interceptor.exempt)

    async def before_tool_callback(
        self, *, tool: BaseTool, tool_args: dict[str, Any], tool_context: ToolContext
    ) -> None:
        # The agent's callbacks and ADK's confirmation come after this one, and may change or
        # stop the call. So the question is put when the tool itself is about to run.
        if not isinstance(tool.run_async, _WrappedRun):
            tool.run_async = _WrappedRun(tool.run_async)  # type: ignore[method-assign]
        _announced[tool_context] = partial(self._call, tool, tool_context)

    async def _call(
        self, tool: BaseTool, context: ToolContext, run: _Run, arguments: dict[str, Any]
    ) -> Any:
        name = governed_name(tool.name, getattr(tool, "func", None))
        scope = _scope(context, name, arguments)
        token = _outer_call.set(scope)
        try:
            with self._interceptor.conversation(_session_id(context), self._user_message(context)):
                if {name, tool.name} & self._interceptor.exempt or _only_steers(tool):
                    return await run(args=arguments, tool_context=context)
                if _streams_live(tool, context):
                    refuse_hosted([name], ())
                call = ToolCall(name, with_defaults(arguments, _schema(tool) or {}), scope.call_id)
                reply = await self._interceptor.arun(call, partial(_execute, run, context))
        except _Paused as pause:
            return pause.args[0]
        except (CallPendingError, UnreportedError) as error:
            # ADK forgets a call that raised, so its model would not learn what became of it.
            return _error(error_for_model(error))
        finally:
            _outer_call.reset(token)
        if reply.is_error and not reply.is_original:
            return _error(reply.value)
        return {"notice": reply.notice, "result": reply.value} if reply.notice else reply.value

    def _user_message(self, context: ToolContext) -> str:
        invocation = self._invocations.get(context.invocation_id)
        parts = invocation.user_content.parts if invocation and invocation.user_content else None
        return "\n".join(part.text for part in parts or () if part.text)


class _WrappedRun:
    """A tool's `run_async`. Calls that no plugin announced, as in another app, pass through."""

    def __init__(self, run: _Run) -> None:
        self._run = run

    async def __call__(self, *, args: dict[str, Any], tool_context: ToolContext) -> Any:
        if call := _announced.pop(tool_context, None):
            return await call(self._run, args)
        return await self._run(args=args, tool_context=tool_context)


def _session_id(context: ToolContext) -> str:
    """ADK's session ids are unique only within an app and a user."""
    session = context.session
    whole = f"{session.app_name}/{session.user_id}/{session.id}"
    return whole if len(whole) <= _MAX_SESSION_ID else hashlib.sha256(whole.encode()).hexdigest()


def _scope(context: ToolContext, tool: str, arguments: dict[str, Any]) -> _Scope:
    outer = _outer_call.get()
    if outer is None or outer.adk_session == context.session.id:
        call_id = context.function_call_id or f"{context.invocation_id}/{context.node_path}"
        return _Scope(context.session.id, call_id)
    # An AgentTool starts afresh when its caller resumes, with another session and other call
    # ids. Its calls are therefore known by their content and by how often that has occurred.
    content = idempotency_key(None, outer.call_id, tool, arguments)
    outer.inner_calls[content] += 1
    return _Scope(outer.adk_session, f"{content}/{outer.inner_calls[content]}")


async def _execute(run: _Run, context: ToolContext, arguments: dict[str, Any]) -> Any:
    try:
        result = await run(args=arguments, tool_context=context)
    except BaseException as error:
        if type(error).__name__ == "NodeInterruptedError":  # which ADK does not export
            return Pause(error)
        raise
    if context.actions.requested_auth_configs or context.actions.requested_tool_confirmations:
        return Pause(_Paused(result))
    # These are how ADK and MCP say that a tool failed.
    if isinstance(result, dict) and (
        result.get("isError") or (result.get("error") and len(result) == 1)
    ):
        raise HandledFailure(json.dumps(result, ensure_ascii=False, default=str), result)
    return result


def _error(text: str) -> Any:
    """ADK takes a dictionary with the key `error` for a failure."""
    try:
        return {"error": json.loads(text)["error"]}
    except (ValueError, LookupError, TypeError):
        return {"error": text}


def _is_adks(thing: object) -> bool:
    return str(getattr(thing, "__module__", "")).startswith("google.adk.")


def _only_steers(tool: BaseTool) -> bool:
    """Handing work to an agent has no effect in itself. That agent's calls are governed."""
    if isinstance(tool, AgentTool):
        return tool.include_plugins
    return tool.name in _CONTROL_TOOLS and _is_adks(getattr(tool, "func", type(tool)))


def _streams_live(tool: BaseTool, context: ToolContext) -> bool:
    live = context.get_invocation_context().live_request_queue is not None
    return live and inspect.isasyncgenfunction(getattr(tool, "func", None))


def _unseen_in(agent: BaseAgent) -> Iterator[str]:
    kind = next(each for each in type(agent).__mro__ if _is_adks(each))
    if kind.__name__ not in _LOCAL_AGENTS:
        yield agent.name
    if isinstance(agent, LlmAgent) and agent.code_executor:
        yield "code_execution"


def _unseen_in_request(request: LlmRequest) -> Iterator[str]:
    for offered in request.config.tools or ():
        # Besides functions, each field of Gemini's Tool is something that Google runs.
        fields = vars(offered).items()
        yield from (
            name
            for name, value in fields
            if value is not None and name not in ("function_declarations", "computer_use")
        )
    for tool in request.tools_dict.values():
        if isinstance(tool, AgentTool) and not tool.include_plugins:
            yield tool.name


def tools_of(thing: object) -> list[dict[str, Any]] | None:
    """Declares the tools of a runner, an app, a workflow or an agent, and of all agents below."""
    if isinstance(thing, Runner):
        thing = thing.agent
    elif isinstance(thing, App):
        thing = thing.root_agent
    if not isinstance(thing, BaseAgent | Workflow):
        return None
    tools = run_apart(_tools_below(thing, set()))
    return [
        declaration(tool.name, tool.description, schema, getattr(tool, "func", None))
        for tool in tools
        if not _only_steers(tool) and (schema := _schema(tool))
    ]


async def _tools_below(node: BaseNode, seen: set[int]) -> list[BaseTool]:
    if id(node) in seen:
        return []
    seen.add(id(node))
    tools: list[BaseTool] = []
    below: list[BaseNode] = list(getattr(node, "sub_agents", ()))
    if isinstance(node, LlmAgent):
        tools = await _own_tools(node)
        below += [tool.agent for tool in tools if isinstance(tool, AgentTool)]
        below += [inner for tool in tools if (inner := getattr(tool, "node", None))]
    elif isinstance(node, Workflow) and node.graph:
        below += node.graph.nodes
    elif isinstance(tool := getattr(node, "tool", None), BaseTool):
        tools = [tool]
    for child in below:
        tools = tools + await _tools_below(child, seen)
    return tools


async def _own_tools(agent: LlmAgent) -> list[BaseTool]:
    toolsets = [each for each in agent.tools if isinstance(each, BaseToolset)]
    try:
        for toolset in toolsets:
            # ADK would go on without the tools of one that fails.
            try:
                await toolset.get_tools_with_prefix()
            except Exception as error:
                raise ValueError(
                    f"A {type(toolset).__name__} of the agent {agent.name!r} did not list its "
                    "tools. Check its settings, and that its server is running."
                ) from error
        return await agent.canonical_tools()
    finally:
        for toolset in toolsets:
            await toolset.close()


def _schema(tool: BaseTool) -> dict[str, Any] | None:
    """What the model is told of the tool's arguments, or None if the model cannot call it."""
    request = LlmRequest()
    request.append_tools([tool])
    for offered in request.config.tools or ():
        for function in getattr(offered, "function_declarations", ()):
            if function.parameters:
                schema = function.parameters.json_schema
                return dict(schema.model_dump(mode="json", by_alias=True, exclude_none=True))
            return function.parameters_json_schema or {"type": "object"}
    return None
