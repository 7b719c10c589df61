"""Pydantic AI: `Agent(model, capabilities=[Governance()])`."""

import inspect
import json
from collections.abc import Awaitable, Callable, Iterable
from contextvars import ContextVar
from copy import copy
from dataclasses import dataclass, field, replace
from typing import Any

from pydantic import ValidationError
from pydantic_ai import FunctionToolset, RunContext, Tool, ToolDefinition
from pydantic_ai.agent import AbstractAgent
from pydantic_ai.capabilities import AbstractCapability, CapabilityOrdering
from pydantic_ai.exceptions import (
    ApprovalRequired,
    CallDeferred,
    ModelRetry,
    SkipToolExecution,
    ToolFailed,
    ToolFailedError,
    ToolRetryError,
)
from pydantic_ai.messages import (
    ModelRequest,
    ModelResponse,
    TextContent,
    ToolCallPart,
    ToolReturn,
    ToolReturnPart,
    UserPromptPart,
)
from pydantic_ai.models import ModelRequestContext
from pydantic_ai.models.test import TestModel
from pydantic_ai.toolsets import AbstractToolset, ToolsetTool
from pydantic_ai.usage import RunUsage
from pydantic_core import to_jsonable_python

from agentic_sdk.calls import Call, CallClient
from agentic_sdk.calls.json_values import result_json
from agentic_sdk.errors import CallPendingError, PlatformError
from agentic_sdk.integrations._common import (
    declaration,
    governed_name,
    refuse_hosted,
    run_apart,
    with_defaults,
)
from agentic_sdk.integrations._interceptor import (
    Arguments,
    HandledFailure,
    Interceptor,
    Pause,
    Reply,
    ToolCall,
)

__all__ = ["Governance"]

# The framework's own tools, which only show other tools to the model.
_DISCOVERY = {"tool-search", "capability-load"}
_CHANGED = (
    "A capability repeated or changed this call after it was approved, and was stopped. "
    "Change arguments in `after_tool_validate`, which comes before the decision."
)


@dataclass
class _Admission:
    call: ToolCallPart
    arguments: Any
    """As JSON, because a hook may change them in place."""
    checked_by: set[int] = field(default_factory=set)


class _TimedOut(BaseException):
    """Like a cancellation, it leaves the call unreported: the tool may have had its effect."""


_admitted: ContextVar[_Admission | None] = ContextVar("admitted", default=None)


class Governance(AbstractCapability[Any]):
    """Sends each tool call through the gateway.

    Tools named in `exempt` run unchecked. After `wait` seconds without a person's decision, the
    run ends with `DeferredToolRequests`.
    """

    def __init__(
        self,
        *,
        exempt: Iterable[str] = (),
        wait: float | None = None,
        on_waiting: Callable[[Call], Any] | None = None,
        client: CallClient | None = None,
    ):
        super().__init__()
        self._interceptor = Interceptor(exempt, wait, on_waiting, client)

    def get_ordering(self) -> CapabilityOrdering:
        return CapabilityOrdering(position="innermost")

    async def before_model_request(
        self, ctx: RunContext[Any], request_context: ModelRequestContext
    ) -> ModelRequestContext:
        offered = request_context.model_request_parameters
        hosted = [tool.unique_id for tool in offered.native_tools if tool.kind != "tool_search"]
        external = [tool.name for tool in offered.function_tools if tool.kind == "external"]
        refuse_hosted([*hosted, *external], self._interceptor.exempt)
        return request_context

    async def before_tool_execute(
        self,
        ctx: RunContext[Any],
        *,
        call: ToolCallPart,
        tool_def: ToolDefinition,
        args: dict[str, Any],
    ) -> dict[str, Any]:
        # These hooks run after the decision, and this one after those of other capabilities.
        if admission := _admission(call):
            if id(self) in admission.checked_by or result_json(args) != admission.arguments:
                raise ToolFailed(_CHANGED)
            admission.checked_by.add(id(self))
        return args

    async def wrap_tool_execute(
        self,
        ctx: RunContext[Any],
        *,
        call: ToolCallPart,
        tool_def: ToolDefinition,
        args: dict[str, Any],
        handler: Callable[[dict[str, Any]], Awaitable[Any]],
    ) -> Any:
        if _admission(call):
            return await handler(args)  # Both the agent and its run have this capability.
        session_id = ctx.conversation_id or ctx.run_id or ""
        with self._interceptor.conversation(session_id, _user_message(ctx)):
            if call.tool_name in self._interceptor.exempt or tool_def.tool_kind in _DISCOVERY:
                return await handler(args)
            assert ctx.tool_manager
            assert ctx.tool_manager.tools
            tool = ctx.tool_manager.tools[call.tool_name]
            asked = ToolCall(
                governed_name(call.tool_name, _function(tool)),
                _arguments(ctx, tool, call, args),
                _call_id(ctx, call),
            )

            async def execute(approved: Arguments) -> Any:
                token = _admitted.set(None)
                try:
                    is_edited = approved != asked.arguments
                    final = await _validated(ctx, tool, approved) if is_edited else args
                    _admitted.set(_Admission(call, result_json(final)))
                    return await handler(final)
                except (ApprovalRequired, CallDeferred) as signal:
                    return Pause(signal)
                except SkipToolExecution as skipped:
                    return skipped.result
                except (ModelRetry, ToolFailed, ToolRetryError, ToolFailedError) as error:
                    if _is_timeout(error):
                        raise _TimedOut(error) from None
                    raise HandledFailure(str(error), error) from error
                finally:
                    _admitted.reset(token)

            try:
                return _output(await self._interceptor.arun(asked, execute, _to_json))
            except CallPendingError as pending:
                raise ApprovalRequired({"tool": pending.tool, "url": pending.url}) from None
            except _TimedOut as timed_out:
                raise timed_out.args[0] from None


def _admission(call: ToolCallPart) -> _Admission | None:
    admission = _admitted.get()
    return admission if admission and admission.call is call else None


def _is_timeout(error: BaseException | None) -> bool:
    """The framework turns a tool's timeout into a request to retry."""
    while error and not isinstance(error, ModelRetry):
        error = error.__cause__ or error.__context__
    return error is not None and isinstance(error.__context__, TimeoutError)


def _user_message(ctx: RunContext[Any]) -> str:
    # Beside a tool's result, a prompt is content that the tool returned.
    earlier = (
        part.content
        for message in reversed(ctx.messages)
        if isinstance(message, ModelRequest)
        and not any(isinstance(part, ToolReturnPart) for part in message.parts)
        for part in reversed(message.parts)
        if isinstance(part, UserPromptPart)
    )
    prompt = ctx.prompt or next(earlier, "")
    if isinstance(prompt, str):
        return prompt
    texts = (item.content if isinstance(item, TextContent) else item for item in prompt)
    return "\n".join(text for text in texts if isinstance(text, str))


def _call_id(ctx: RunContext[Any], call: ToolCallPart) -> str:
    """Models reuse call ids. The response's time tells them apart, and is saved with it."""
    responses = (m for m in reversed(ctx.messages) if isinstance(m, ModelResponse))
    response = next(responses, None)
    return f"{response.timestamp.timestamp() if response else ctx.run_id}/{call.tool_call_id}"


def _function(tool: ToolsetTool[Any]) -> Any:
    if isinstance(tool.toolset, FunctionToolset):
        source = tool.toolset.tools.get(tool.tool_def.name)
        return source and source.function
    return None


def _parse(ctx: RunContext[Any], tool: ToolsetTool[Any], arguments: Arguments) -> Arguments:
    text = json.dumps(arguments)
    return dict(tool.args_validator.validate_json(text, context=ctx.validation_context))


def _arguments(
    ctx: RunContext[Any], tool: ToolsetTool[Any], call: ToolCallPart, args: Arguments
) -> Arguments:
    """The arguments as the tool's schema describes them."""
    schema = tool.tool_def.parameters_json_schema
    sent = call.args_as_dict()
    try:
        first = _parse(ctx, tool, sent)
        if first == args or _agrees(*map(result_json, (args, first, _parse(ctx, tool, sent)))):
            return with_defaults(sent, schema)
    except ValidationError:
        pass
    # Another capability has changed them.
    changed: Arguments = to_jsonable_python(args, by_alias=True)
    if len(changed) == 1 and not changed.keys() & schema.get("properties", {}).keys():
        # The schema of a function whose one parameter is a model is that model's.
        (only,) = changed.values()
        return only if isinstance(only, dict) else changed
    return changed


def _agrees(value: Any, first: Any, second: Any) -> bool:
    """Skips what differs between two parses: generated defaults, which would change the key."""
    if first == second:
        return bool(value == first)
    if isinstance(first, dict) and isinstance(second, dict):
        same_keys = isinstance(value, dict) and value.keys() == first.keys()
        return same_keys and all(_agrees(value[key], first[key], second.get(key)) for key in first)
    if isinstance(first, list) and isinstance(second, list):
        same_length = isinstance(value, list) and len(value) == len(first)
        return same_length and all(map(_agrees, value, first, second))
    return True


async def _validated(ctx: RunContext[Any], tool: ToolsetTool[Any], edited: Arguments) -> Arguments:
    try:
        args = _parse(ctx, tool, edited)
    except ValidationError as error:
        raise ToolFailed(f"The approved arguments do not fit the tool: {error}") from error
    if tool.args_validator_func:
        checked = tool.args_validator_func(ctx, **args)
        if inspect.isawaitable(checked):
            await checked
    return args


def _to_json(value: Any) -> Any:
    if isinstance(value, ToolReturn):
        # The model reads both, so the guardrails must too.
        return [value.return_value, value.content] if value.content else value.return_value
    return value


def _output(reply: Reply) -> Any:
    value = reply.value
    if reply.is_error:
        raise value if reply.is_original else ToolFailed(value)
    if not reply.notice:
        return value
    if isinstance(value, ToolReturn):
        return replace(value, return_value=[reply.notice, value.return_value])
    return [reply.notice, value]


def tools_of(agent: object) -> list[dict[str, Any]] | None:
    """The tools of an agent's toolsets, under the names that its model sees."""
    if not isinstance(agent, AbstractAgent):
        return None
    return run_apart(_declarations(agent.toolsets))


async def _declarations(toolsets: Iterable[AbstractToolset[Any]]) -> list[dict[str, Any]]:
    # Listing needs a run's context. Its model is never called.
    ctx = RunContext(deps=None, model=TestModel(), usage=RunUsage())
    found = []
    for toolset in toolsets:
        tools = await _listed(toolset, ctx)
        for name, tool in tools.items():
            described = tool.tool_def
            if described.kind != "external" and described.tool_kind not in _DISCOVERY:
                schema = described.parameters_json_schema
                found.append(declaration(name, described.description, schema, _function(tool)))
    return found


async def _listed(
    toolset: AbstractToolset[Any], ctx: RunContext[Any]
) -> dict[str, ToolsetTool[Any]]:
    if isinstance(toolset, FunctionToolset):
        # Without each tool's `prepare`, which may need the run's dependencies or hide the tool.
        toolset = FunctionToolset([_unprepared(tool) for tool in toolset.tools.values()])
    try:
        async with await toolset.for_run(ctx) as opened:
            return await (await opened.for_run_step(ctx)).get_tools(ctx)
    except Exception as error:
        raise PlatformError(
            f"Could not list the tools of {toolset.label} outside a run ({type(error).__name__}). "
            "Start its server, or register the functions that it offers one by one.",
            code="tools_unavailable",
        ) from error


def _unprepared(tool: Tool[Any]) -> Tool[Any]:
    tool = copy(tool)
    tool.prepare = None
    return tool
