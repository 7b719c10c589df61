"""Runs an AutoGen AssistantAgent as an agent."""

import json
from collections.abc import AsyncIterator, Iterator, Mapping, Sequence
from contextlib import aclosing, asynccontextmanager
from copy import copy
from functools import partial
from inspect import signature
from typing import Any, cast

from pydantic import TypeAdapter, ValidationError

from agentic_sdk.adapters._attachments import (
    Attachment,
    UnsupportedFile,
    with_contents,
)
from agentic_sdk.adapters._common import (
    instructions,
    messages_before_run,
    outputs_of,
    requires_extra,
    schema_of,
    usage_by_model,
)
from agentic_sdk.adapters._model_input import as_model_input
from agentic_sdk.errors import AgentError, message_for_model
from agentic_sdk.replies import done, request_tools
from agentic_sdk.turns import (
    AgentMessage,
    AgentTurnRequest,
    AgentTurnResponse,
    TokenUsage,
    Tool,
    ToolCall,
)
from agentic_sdk.wire import JsonObject

with requires_extra("autogen"):
    from autogen_agentchat import messages as events
    from autogen_agentchat.agents import AssistantAgent
    from autogen_agentchat.base import Response
    from autogen_core import CancellationToken, FunctionCall, Image, models, tools
    from autogen_core.model_context import UnboundedChatCompletionContext

__all__ = ["AutoGenAdapter"]

_STATE_KEY = "_autogen"
_STEPS = TypeAdapter(list[models.LLMMessage])
_DEFAULTS: JsonObject = {"name": "assistant", "max_tool_iterations": 10}


class AutoGenAdapter:
    """Builds a new AssistantAgent in each turn, from the arguments in `agent_config`."""

    def __init__(self, agent_config: Mapping[str, Any]):
        if "model_client" not in agent_config:
            raise AgentError("`agent_config` needs a `model_client`, or its component config.")
        self._config = _DEFAULTS | dict(agent_config)

    async def handle_turn(self, request: AgentTurnRequest) -> AgentTurnResponse:
        request = as_model_input(request)
        platform, steps = _PlatformTools(request.tools), _steps_so_far(request)
        spent: list[events.BaseAgentEvent | events.BaseChatMessage] = []
        thought, streamed, reply = None, False, ""
        async with (
            self._agent(request, platform, steps) as agent,
            aclosing(agent.on_messages_stream([], CancellationToken())) as stream,
        ):
            async for event in stream:
                match event:
                    case events.ModelClientStreamingChunkEvent():
                        request.stream(event.content)
                        streamed = True
                    case events.ThoughtEvent():
                        thought = event.content
                    case events.ToolCallRequestEvent() if event.source == agent.name:
                        spent.append(event)
                        steps.append(
                            models.AssistantMessage(
                                content=event.content, thought=thought, source=agent.name
                            )
                        )
                        thought, streamed = None, False
                    case events.ToolCallExecutionEvent() if event.source == agent.name:
                        steps.append(models.FunctionExecutionResultMessage(content=event.content))
                        if platform.declared:
                            break
                    case Response():
                        spent.append(event.chat_message)
                        reply = "" if streamed else event.chat_message.to_text()
                    case _:
                        spent.append(event)

        names = _model_names(agent, self._config.get("tools") or ())
        usage = usage_by_model(
            TokenUsage(
                input_tokens=each.models_usage.prompt_tokens,
                output_tokens=each.models_usage.completion_tokens,
                model=names.get(each.source),
            )
            for each in spent
            if each.models_usage
        )
        if not platform.declared:
            return done(reply, token_usage=usage)
        state = {
            "steps": _STEPS.dump_python(steps, mode="json"),
            "awaited": [call.id for call in platform.declared],
        }
        return request_tools(
            tool_calls=platform.declared, state_patch={_STATE_KEY: state}, token_usage=usage
        )

    @asynccontextmanager
    async def _agent(
        self, request: AgentTurnRequest, platform: tools.Workbench, steps: list[models.LLMMessage]
    ) -> AsyncIterator[AssistantAgent]:
        config = dict(self._config)
        own = _own_workbenches(config.pop("tools", None) or (), config.get("workbench") or ())
        names = {tool["name"] for bench in own for tool in await bench.list_tools()}
        if both := names & {tool.name for tool in request.tools}:
            raise AgentError(f"The agent and the orchestrator both have {min(both)}. Remove one.")
        config["workbench"] = [platform, *own]

        config["system_message"] = instructions(request, config.get("system_message")) or None

        # All sessions share the configured context, so use an emptied copy of it.
        context = copy(config.get("model_context") or UnboundedChatCompletionContext())
        await context.clear()
        config["model_context"] = context

        client = config["model_client"]
        if loaded := isinstance(client, dict):
            client = models.ChatCompletionClient.load_component(client)
        config["model_client"] = _CountingClient(client)
        try:
            earlier = _history(messages_before_run(request), config["name"], client.model_info)
            for message in [*earlier, *steps]:
                await context.add_message(message)
            yield AssistantAgent(**config)
        finally:
            if loaded:
                await client.close()


class _CountingClient:
    """Asks for the token counts of a stream, which OpenAI sends only on request."""

    def __init__(self, client: Any):
        self.client = client

    def __getattr__(self, name: str) -> Any:
        return getattr(self.client, name)

    def create_stream(self, *arguments: Any, **options: Any) -> Any:
        inner = _unwrapped(self.client)
        can_ask = "include_usage" in signature(inner.create_stream).parameters
        if can_ask and not getattr(inner, "_create_args", {}).get("stream_options"):
            options["extra_create_args"] = {"stream_options": {"include_usage": True}}
        return self.client.create_stream(*arguments, **options)


def _unwrapped(client: Any) -> Any:
    """Returns the provider's client from within wrappers, such as ChatCompletionCache."""
    while isinstance(getattr(client, "client", None), models.ChatCompletionClient):
        client = client.client
    return client


def _model_names(agent: AssistantAgent, own_tools: Sequence[Any]) -> dict[str, str | None]:
    """Returns the model of the agent, and of each agent that it uses as a tool, by agent name.

    AutoGen's usage names no model, and its clients have no public way to tell theirs.
    """
    agents: list[Any] = []
    for tool in own_tools:
        agents += getattr(getattr(tool, "_team", None), "_participants", ())
        agents += filter(None, [getattr(tool, "_agent", None)])
    clients = {a.name: _unwrapped(getattr(a, "_model_client", None)) for a in [*agents, agent]}
    return {name: getattr(c, "_create_args", {}).get("model") for name, c in clients.items()}


class _PlatformTools(tools.StaticWorkbench):
    """Records each call instead of running it.

    Its id is a placeholder result until the next turn.
    """

    def __init__(self, offered: Sequence[Tool]):
        super().__init__([])
        self._offered = offered
        self.declared: list[ToolCall] = []

    async def list_tools(self) -> list[tools.ToolSchema]:
        return [
            tools.ToolSchema(
                name=tool.name,
                description=tool.description,
                parameters=cast(tools.ParametersSchema, schema_of(tool)),
            )
            for tool in self._offered
        ]

    async def call_tool(
        self,
        name: str,
        arguments: Mapping[str, Any] | None = None,
        cancellation_token: CancellationToken | None = None,
        call_id: str | None = None,
    ) -> tools.ToolResult:
        # If this raised, AutoGen would wait forever.
        text = "The arguments must be a JSON object."
        if usable := isinstance(arguments, dict | None):
            self.declared.append(call := ToolCall(name=name, arguments=dict(arguments or {})))
            text = call.id
        content = tools.TextResultContent(content=text)
        return tools.ToolResult(name=name, result=[content], is_error=not usable)


class _OwnTools(tools.StaticStreamWorkbench):
    def _format_errors(self, error: Exception) -> str:
        # AutoGen validates the model's arguments against a class named after the tool.
        titles = {tool.args_type().__name__ for tool in self._tools}
        if isinstance(error, ValidationError) and error.title in titles:
            return str(error)
        return message_for_model(error)


def _own_workbenches(
    functions: Sequence[Any], benches: tools.Workbench | Sequence[tools.Workbench]
) -> list[tools.Workbench]:
    """Wraps the agent's own tools in a workbench, because AssistantAgent cannot take both."""
    own = [
        each if isinstance(each, tools.BaseTool) else tools.FunctionTool(each, each.__doc__ or "")
        for each in functions
    ]
    others = benches if isinstance(benches, Sequence) else [benches]
    return [_OwnTools(own), *others]


def _steps_so_far(request: AgentTurnRequest) -> list[models.LLMMessage]:
    """Returns this run's calls and results, including the local ones that the transcript lacks."""
    stored = request.context.get(_STATE_KEY, {}) if request.turn_number else {}
    if not (outputs := outputs_of(stored.get("awaited", ()), request)):
        return []
    failed = {result.tool_call_id for result in request.tool_results if result.error}
    steps = _STEPS.validate_python(stored["steps"])
    for result in cast(models.FunctionExecutionResultMessage, steps[-1]).content:
        if (id := result.content) in outputs:
            result.content, result.is_error = outputs[id], id in failed
    return steps


def _image(model: models.ModelInfo, file: Attachment) -> Image:
    if file.kind != "image" or file.url:
        raise UnsupportedFile("AutoGen takes only the content of images and text files.")
    if not model["vision"]:
        raise UnsupportedFile("The `model_info` of its client says that it has no `vision`.")
    try:
        return Image.from_base64(file.base64)
    except (OSError, ValueError):
        raise UnsupportedFile("It is not a readable image.") from None


def _history(
    messages: list[AgentMessage], name: str, model: models.ModelInfo
) -> Iterator[models.LLMMessage]:
    """Converts the transcript, leaving out calls with no result because providers reject them."""
    outputs = {message.tool_call_id: message.content for message in messages}
    for message, content in with_contents(messages, partial(_image, model)):
        if calls := [call for call in message.tool_calls if call.id in outputs]:
            yield models.AssistantMessage(
                content=[FunctionCall(c.id, json.dumps(c.arguments), c.name) for c in calls],
                thought=message.content or None,
                source=name,
            )
            yield models.FunctionExecutionResultMessage(
                content=[
                    models.FunctionExecutionResult(call_id=c.id, name=c.name, content=outputs[c.id])
                    for c in calls
                ]
            )
        elif message.role == "user":
            yield models.UserMessage(content=content, source="user")
        elif message.role == "assistant" and message.content:
            yield models.AssistantMessage(content=message.content, source=name)
        elif message.role in ("system", "developer"):
            yield models.SystemMessage(content=message.content)
