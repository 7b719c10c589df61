"""OpenAI Agents SDK: `govern(agent)`."""

import asyncio
import inspect
import json
from collections.abc import Callable, Iterable
from contextvars import ContextVar
from copy import copy
from typing import Any, TypeVar
from uuid import uuid4

from agents import (
    Agent,
    FunctionTool,
    Handoff,
    RunContextWrapper,
    Tool,
    ToolOriginType,
    ToolSearchTool,
    ToolTimeoutError,
    get_current_trace,
)
from agents.tool import (
    default_tool_timeout_error_message,
    get_function_tool_origin,
    invoke_function_tool,
    maybe_invoke_function_tool_failure_error_function,
    set_function_tool_failure_error_function,
)
from agents.tool_context import ToolContext

from agentic_sdk.calls import Call, CallClient, error_for_model
from agentic_sdk.calls.json_values import result_json
from agentic_sdk.errors import CallPendingError, PlatformError
from agentic_sdk.integrations._common import (
    UngovernedToolError,
    declaration,
    governed_name,
    refuse_hosted,
    with_defaults,
)
from agentic_sdk.integrations._interceptor import (
    Arguments,
    HandledFailure,
    Interceptor,
    Reply,
    ToolCall,
)

__all__ = ["govern", "mcp_tools_of"]

AgentT = TypeVar("AgentT", bound=Agent[Any])

_CONTENT = ("text", "image", "file")
_RUN_ID = "agenticRunId"
_outer_call: ContextVar[str] = ContextVar("outer_call", default="")


def govern(
    agent: AgentT,
    *others: Agent[Any],
    exempt: Iterable[str] = (),
    on_waiting: Callable[[Call], Any] | None = None,
    client: CallClient | None = None,
) -> AgentT:
    """Sends each tool call of the agent, and of those it hands off to, through the gateway.

    `others` are the agents behind `handoff()` and `as_tool()`, which the SDK does not reveal.
    Tools named in `exempt` run unchecked. The agents are changed in place.
    """
    team = _Team(Interceptor(exempt, None, on_waiting, client))
    team.add(_reachable([agent, *others]))
    return agent


class _Team:
    """The agents that one `govern` covers."""

    def __init__(self, interceptor: Interceptor):
        self.interceptor = interceptor
        self.members: list[Agent[Any]] = []

    def add(self, new: list[Agent[Any]]) -> None:
        self.members += new
        for agent in new:
            self._intercept(agent)
        for agent in new:
            self._check(agent, agent.tools)

    def _intercept(self, agent: Agent[Any]) -> None:
        # The runner asks for the tools at each turn, those of MCP servers included. A subclass
        # also covers the agent's clones, such as the one that a sandbox runs.
        base: Any = type(agent)
        if hasattr(agent, "agentic_team"):
            base = base.__base__  # Governing it again replaces the options.

        async def get_all_tools(member: Agent[Any], context: RunContextWrapper[Any]) -> list[Tool]:
            tools: list[Tool] = await base.get_all_tools(member, context)
            self.add([a for a in _reachable([member]) if not hasattr(a, "agentic_team")])
            self._check(member, tools)
            if context.tool_input is None:
                # Nothing else identifies a run to its tools and is saved in its `RunState`.
                context.tool_input = {_RUN_ID: uuid4().hex}
            return [self._governed(tool) for tool in tools]

        fields = {"get_all_tools": get_all_tools, "agentic_team": self}
        agent.__class__ = type(base.__name__, (base,), {**fields, "__module__": base.__module__})

    def _check(self, agent: Agent[Any], tools: list[Tool]) -> None:
        exempt = self.interceptor.exempt
        hosted = (
            tool.name for tool in tools if not isinstance(tool, FunctionTool | ToolSearchTool)
        )
        refuse_hosted(hosted, exempt)
        targets = {h.tool_name: h.agent_name for h in agent.handoffs if isinstance(h, Handoff)}
        targets |= {tool.name: name for tool in tools if (name := _agent_behind(tool))}
        known = {member.name for member in self.members}
        for tool, target in targets.items():
            if target not in known and tool not in exempt:
                raise UngovernedToolError(
                    f"{tool} leads to the agent {target!r}, whose tools would run unchecked. Pass "
                    f"that agent too, as in govern(agent, other), or pass exempt=[{tool!r}]."
                )

    def _governed(self, tool: Tool) -> Tool:
        if not isinstance(tool, FunctionTool):
            return tool
        # The call of an agent is not itself checked, because each call of that agent's tools is.
        unchecked = bool({tool.name, tool.qualified_name} & self.interceptor.exempt)
        unchecked = unchecked or _agent_behind(tool) is not None

        async def invoke(context: ToolContext[Any], text: str) -> Any:
            marker = context.tool_input
            run_id = marker.get(_RUN_ID) if isinstance(marker, dict) else None
            run_id = run_id or _outer_call.get() or uuid4().hex
            call_id = f"{run_id}/{context.tool_call_id}"
            token = _outer_call.set(call_id)
            try:
                with self.interceptor.conversation(_group(context) or run_id, _asked(context)):
                    if unchecked:
                        return await invoke_function_tool(
                            function_tool=_untimed(tool), context=context, arguments=text
                        )
                    return await _Invocation(tool, context).run(self.interceptor, call_id, text)
            finally:
                _outer_call.reset(token)

        # A tool's timeout must not count the time that an approver takes.
        governed = copy(tool) if unchecked else _untimed(tool)
        governed.on_invoke_tool = invoke
        return governed


class _Invocation:
    def __init__(self, tool: FunctionTool, context: ToolContext[Any]):
        self._tool = tool
        self._context = context
        self._timer = asyncio.timeout(None)

    async def run(self, interceptor: Interceptor, call_id: str, text: str) -> Any:
        tool = self._tool
        try:
            arguments = json.loads(text or "{}")
        except ValueError:
            arguments = None
        if not isinstance(arguments, dict):
            problem = PlatformError(
                "Send the arguments as a JSON object.", code="invalid_arguments"
            )
            return await self._error(error_for_model(problem))
        name = governed_name(tool.qualified_name, _function(tool))
        call = ToolCall(name, with_defaults(arguments, tool.params_json_schema), call_id)
        try:
            async with self._timer:
                reply = await interceptor.arun(call, self._execute)
        except CallPendingError as pending:
            return await self._error(error_for_model(pending))
        except TimeoutError:
            if not self._timer.expired():
                raise
            return await self._timed_out()
        return await self._output(reply)

    async def _execute(self, arguments: Arguments) -> Any:
        tool, context = self._tool, self._context
        context.tool_arguments = json.dumps(arguments, ensure_ascii=False)
        if tool.timeout_seconds:
            # It cancels the whole call, which is left unreported: the tool may have had its effect.
            self._timer.reschedule(asyncio.get_running_loop().time() + tool.timeout_seconds)
        # The SDK would turn an exception into a text that looks like a result.
        raising = set_function_tool_failure_error_function(_untimed(tool), None)
        try:
            return await invoke_function_tool(
                function_tool=raising, context=context, arguments=context.tool_arguments
            )
        except Exception as error:
            message = await maybe_invoke_function_tool_failure_error_function(
                function_tool=tool, context=context, error=error
            )
            if message is None:
                raise
            raise HandledFailure(message, message) from error
        finally:
            if not self._timer.expired():
                self._timer.reschedule(None)

    async def _output(self, reply: Reply) -> Any:
        value = reply.value
        if reply.is_error:
            return await self._error(value)
        if not reply.notice or self._tool.output_json_schema:
            return value
        parts = value if isinstance(value, list) else [value]
        if all(isinstance(p, dict) and p.get("type") in _CONTENT for p in result_json(parts)):
            return [{"type": "text", "text": reply.notice}, *parts]
        return f"{reply.notice}\n{value}"

    async def _error(self, message: str) -> str:
        if self._tool.output_json_schema:
            # Only after the SDK's default handler may an output differ from the tool's schema.
            await maybe_invoke_function_tool_failure_error_function(
                function_tool=set_function_tool_failure_error_function(copy(self._tool)),
                context=self._context,
                error=RuntimeError(message),
            )
        return message

    async def _timed_out(self) -> Any:
        tool, seconds = self._tool, self._tool.timeout_seconds or 0
        error = ToolTimeoutError(tool_name=tool.name, timeout_seconds=seconds)
        if tool.timeout_behavior == "raise_exception":
            raise error
        if tool.timeout_error_function is None:
            return await self._error(
                default_tool_timeout_error_message(tool_name=tool.name, timeout_seconds=seconds)
            )
        message = tool.timeout_error_function(self._context, error)
        return await message if inspect.isawaitable(message) else message


def _untimed(tool: FunctionTool) -> FunctionTool:
    tool = copy(tool)
    tool.timeout_seconds = None
    return tool


def _function(tool: FunctionTool) -> Any:
    return getattr(tool, "__wrapped__", None)


def _agent_behind(tool: Tool) -> str | None:
    origin = get_function_tool_origin(tool) if isinstance(tool, FunctionTool) else None
    return origin.agent_name if origin and origin.type is ToolOriginType.AGENT_AS_TOOL else None


def _reachable(agents: Iterable[Agent[Any]]) -> list[Agent[Any]]:
    found: dict[int, Agent[Any]] = {}
    queue = list(agents)
    for agent in queue:
        if not isinstance(agent, Agent):
            raise TypeError(f"govern takes agents of the OpenAI Agents SDK, not {type(agent)}.")
        if id(agent) not in found:
            found[id(agent)] = agent
            queue += [target for target in agent.handoffs if isinstance(target, Agent)]
    return list(found.values())


def _group(context: ToolContext[Any]) -> str | None:
    configured = context.run_config.group_id if context.run_config else None
    return configured or getattr(get_current_trace(), "group_id", None)


def _asked(context: ToolContext[Any]) -> str:
    items: list[Any] = context.turn_input
    content = next((item["content"] for item in reversed(items) if item.get("role") == "user"), "")
    if isinstance(content, str):
        return content
    return "\n".join(part["text"] for part in content if part.get("type") == "input_text")


def tools_of(agent: object) -> list[dict[str, Any]] | None:
    """The function tools of an agent, and of those that were governed with it."""
    if not isinstance(agent, Agent):
        return None
    team: _Team | None = getattr(agent, "agentic_team", None)
    members = _reachable([agent, *(team.members if team else [])])
    return _declarations(tool for member in members for tool in member.tools)


async def mcp_tools_of(agent: Agent[Any]) -> list[dict[str, Any]]:
    """Declarations of the tools of an agent's MCP servers, which must be connected."""
    return _declarations(await agent.get_mcp_tools(RunContextWrapper(None)))


def _declarations(tools: Iterable[Tool]) -> list[dict[str, Any]]:
    return [
        declaration(tool.qualified_name, tool.description, tool.params_json_schema, _function(tool))
        for tool in tools
        if isinstance(tool, FunctionTool) and not _agent_behind(tool)
    ]
