"""Runs a Pydantic AI agent, with the orchestrator's tools as its deferred tools."""

from collections.abc import AsyncIterable, Iterator, Sequence
from dataclasses import replace
from typing import Any, get_args

from pydantic_core import to_json

from agentic_sdk.adapters._attachments import (
    Attachment,
    UnsupportedFile,
    with_contents,
)
from agentic_sdk.adapters._common import (
    Pause,
    ReplyStream,
    instructions,
    is_confirmed,
    rejection_message,
    requires_extra,
    usage_by_model,
)
from agentic_sdk.adapters._model_input import as_model_input
from agentic_sdk.errors import AgentError
from agentic_sdk.replies import done, tool_call
from agentic_sdk.surfaces.questions import confirmation_surface
from agentic_sdk.turns import AgentMessage, AgentTurnRequest, AgentTurnResponse, TokenUsage
from agentic_sdk.wire import JsonObject

with requires_extra("pydantic-ai"):
    import pydantic_ai as ai
    from pydantic_ai.capabilities import ReinjectSystemPrompt
    from pydantic_ai.models.function import FunctionModel

__all__ = ["PydanticAIAdapter"]


class PydanticAIAdapter:
    """Keeps nothing between turns, so you may create a new adapter in each turn."""

    def __init__(self, agent: ai.Agent[Any, Any], *, deps: Any = None):
        self._agent = agent
        self._deps = deps

    async def handle_turn(self, request: AgentTurnRequest) -> AgentTurnResponse:
        request = as_model_input(request)
        pause = Pause.of(request)
        if pause and pause.waiting:
            return pause.response()
        start = pause.start if pause else len(request.messages)
        # The transcript lacks the agent's own tool calls and its model's signed reasoning.
        so_far = ai.ModelMessagesTypeAdapter.validate_python(pause.saved if pause else [])
        reply = ReplyStream(request)
        result = await self._agent.run(
            message_history=[*_history(request.messages[:start]), *so_far],
            deferred_tool_results=_outcomes(pause, request) if pause else None,
            output_type=self._output_type(),
            instructions=_instructions(request) or None,
            toolsets=[_toolset(request)],
            capabilities=[ReinjectSystemPrompt()],
            deps=self._deps,
            event_stream_handler=_streaming_to(reply) if self._can_stream() else None,
        )

        new, output = result.new_messages(), result.output
        said = [part.content for m in new for part in m.parts if isinstance(part, ai.TextPart)]
        usage = usage_by_model(_spent(result))
        if not isinstance(output, ai.DeferredToolRequests):
            final = output if isinstance(output, str) else to_json(output).decode()
            texts = said if final == "".join(said) else dict.fromkeys([*said, final])
            return done(*reply.with_rest(*texts), token_usage=usage)
        return Pause(
            start=start,
            saved=_saved([*so_far, *new]),
            questions=[(call.tool_call_id, _question(call)) for call in output.approvals],
            calls=[tool_call(c.tool_name, c.args_as_dict(), c.tool_call_id) for c in output.calls],
        ).response(*reply.with_rest(*said), usage=usage)

    def _output_type(self) -> Any:
        """Adds deferred requests to the output type, or returns None to keep the agent's own.

        An agent with output validators does not allow its output type to be overridden.
        """
        own = self._agent.output_type
        if isinstance(own, Sequence) and ai.DeferredToolRequests in own:
            return None
        if self._agent._output_validators:
            raise AgentError(
                "An agent with output validators must list DeferredToolRequests in its output_type."
            )
        return [own, ai.DeferredToolRequests]

    def _can_stream(self) -> bool:
        model = self._agent.model
        return not isinstance(model, FunctionModel) or model.stream_function is not None


def _toolset(request: AgentTurnRequest) -> ai.ExternalToolset[Any]:
    return ai.ExternalToolset(
        [
            ai.ToolDefinition(
                name=tool.name, description=tool.description, parameters_json_schema=tool.parameters
            )
            for tool in request.tools
        ]
    )


def _instructions(request: AgentTurnRequest) -> str:
    """Moves system messages to the instructions, where they do not replace the system prompt."""
    told = [m.content for m in request.messages if m.role in ("system", "developer")]
    return instructions(request, *told)


def _history(messages: list[AgentMessage]) -> Iterator[ai.ModelMessage]:
    names: dict[str, str] = {}
    for message, content in with_contents(messages, _user_content):
        if message.role == "user":
            yield ai.ModelRequest([ai.UserPromptPart(content)])
        elif message.role == "assistant":
            names |= {call.id: call.name for call in message.tool_calls}
            text = [ai.TextPart(message.content)] if message.content else []
            calls = [ai.ToolCallPart(c.name, c.arguments, c.id) for c in message.tool_calls]
            yield ai.ModelResponse([*text, *calls])
        elif (id := message.tool_call_id) and id in names:
            yield ai.ModelRequest([ai.ToolReturnPart(names[id], message.content, id)])


def _user_content(file: Attachment) -> ai.UserContent:
    content: ai.BinaryContent | ai.ImageUrl | ai.AudioUrl | ai.VideoUrl | ai.DocumentUrl
    if not file.url:
        content = ai.BinaryContent(file.data, media_type=file.media_type)
    elif file.kind == "image":
        return ai.ImageUrl(file.url, media_type=file.media_type or None)
    elif file.kind == "audio":
        content = ai.AudioUrl(file.url, media_type=file.media_type or None)
    elif file.kind == "video":
        content = ai.VideoUrl(file.url, media_type=file.media_type or None)
    else:
        content = ai.DocumentUrl(file.url, media_type=file.media_type or None)
    try:
        extension = content.format
    except (KeyError, ValueError):
        raise UnsupportedFile("Pydantic AI does not know this type of file.") from None
    if file.kind == "document" and extension not in get_args(ai.DocumentFormat):
        raise UnsupportedFile("Models take documents as PDF, Word, Excel or text.")
    return content


def _spent(result: ai.AgentRunResult[Any]) -> Iterator[TokenUsage]:
    """Yields the usage of each response, since a fallback model may have given some of them."""
    responses = [m for m in result.new_messages() if isinstance(m, ai.ModelResponse)]
    for response in responses:
        yield TokenUsage(
            input_tokens=response.usage.input_tokens,
            output_tokens=response.usage.output_tokens,
            cached_input_tokens=response.usage.cache_read_tokens,
            cache_write_input_tokens=response.usage.cache_write_tokens,
            provider=response.provider_name,
            model=response.model_name,
        )
    # An agent that a tool runs adds to the total without naming its model.
    yield TokenUsage(
        input_tokens=result.usage.input_tokens - sum(r.usage.input_tokens for r in responses),
        output_tokens=result.usage.output_tokens - sum(r.usage.output_tokens for r in responses),
        provider=result.response.provider_name,
        model=result.response.model_name,
    )


def _saved(messages: list[ai.ModelMessage]) -> Any:
    """Serialises the messages without their instructions, because the run's user can read state."""
    first = next(n for n, m in enumerate(messages) if isinstance(m, ai.ModelResponse))
    bare = [
        replace(m, instructions=None) if isinstance(m, ai.ModelRequest) else m
        for m in messages[first:]
    ]
    return ai.ModelMessagesTypeAdapter.dump_python(bare, mode="json")


def _question(call: ai.ToolCallPart) -> JsonObject:
    return confirmation_surface(f"Allow {call.tool_name}?", facts=call.args_as_dict()).state_patch


def _outcomes(pause: Pause, request: AgentTurnRequest) -> ai.DeferredToolResults:
    return ai.DeferredToolResults(
        calls={
            result.tool_call_id: ai.ToolFailed(result.output) if result.error else result.output
            for result in request.tool_results
        },
        approvals={
            id: is_confirmed(answer) or ai.ToolDenied(rejection_message(answer))
            for id, answer in pause.answers.items()
        },
    )


def _streaming_to(reply: ReplyStream) -> Any:
    async def handle(_: object, events: AsyncIterable[ai.AgentStreamEvent]) -> None:
        response = object()
        async for event in events:
            match event:
                case ai.PartStartEvent(part=ai.TextPart(content=text)):
                    reply.stream((response, event.index), text)
                case ai.PartDeltaEvent(delta=ai.TextPartDelta(content_delta=text)):
                    reply.stream((response, event.index), text)

    return handle
