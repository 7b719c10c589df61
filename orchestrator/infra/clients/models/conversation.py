"""Converts transcripts to Pydantic AI messages, and its responses back to our messages."""

import base64
import binascii
from collections.abc import Iterator, Sequence
from uuid import uuid4

from pydantic_ai import messages as parts

from orchestrator.domain.json import JsonObject, well_formed_text
from orchestrator.domain.messages import FunctionCall, Message, ToolCall
from orchestrator.domain.segments import EmitEvent
from orchestrator.infra.clients.models.spec import GOOGLE, ModelFault, ModelSpec

_FAMILIES = {"assistant": "TEXT_MESSAGE", "reasoning": "REASONING_MESSAGE"}
_SIGNATURE = "thought_signature"


def history(
    spec: ModelSpec, provider: str, messages: Sequence[Message]
) -> list[parts.ModelMessage]:
    """Converts a transcript.

    `provider` is Pydantic AI's name, which selects the signatures sent.
    """
    turns: list[parts.ModelMessage] = []
    names = {call.id: call.function.name for m in messages for call in m.tool_calls or ()}
    for message in messages:
        last = turns[-1] if turns else None
        if message.role not in _FAMILIES:
            asked = _request_part(spec, message, names)
            if isinstance(last, parts.ModelRequest):
                last.parts = [*last.parts, asked]
            else:
                turns.append(parts.ModelRequest([asked]))
        elif said := list(_response_parts(spec, provider, message)):
            if isinstance(last, parts.ModelResponse) and not last.text:
                last.parts = [*last.parts, *said]
            else:
                turns.append(parts.ModelResponse(said, provider_name=provider))
    return turns


def _request_part(
    spec: ModelSpec, message: Message, names: dict[str, str]
) -> parts.ModelRequestPart:
    if message.role == "system":
        return parts.SystemPromptPart(message.text)
    content: str | list[parts.UserContent] = message.text
    if isinstance(message.content, list):
        content = [_content(spec, part) for part in message.content]
    if id := message.tool_call_id:
        return parts.ToolReturnPart(names.get(id, "unknown"), content, id)
    return parts.UserPromptPart(content)


def _content(spec: ModelSpec, part: JsonObject) -> parts.UserContent:
    match part:
        case {"type": "text", "text": str(text)}:
            return text
        case {"source": {"type": "data", "value": str(data), "mimeType": str(media_type)}}:
            try:
                return parts.BinaryContent(base64.b64decode(data), media_type=media_type)
            except (binascii.Error, ValueError):
                return f"[{part['type']} left out: its data is not base64]"
        # Pydantic AI would download other URLs itself, bypassing the outbound address rules.
        case {"type": "image", "source": {"value": str(url)}} if spec.provider != GOOGLE:
            return parts.ImageUrl(url)
    return f"[{part.get('type')} left out: send this model its data, not its URL]"


def _response_parts(
    spec: ModelSpec, provider: str, message: Message
) -> Iterator[parts.ModelResponsePart]:
    about = message.metadata or {}
    is_own = about.get("model") == spec.label
    if message.role == "reasoning":
        if is_own:
            yield parts.ThinkingPart(
                message.text,
                id=about.get("partId"),
                signature=message.encrypted_value,
                provider_name=provider,
            )
        return
    if message.text:
        yield parts.TextPart(message.text)
    for call in message.tool_calls or ():
        signed = {_SIGNATURE: call.encrypted_value} if is_own and call.encrypted_value else None
        name, arguments = call.function.name, call.function.arguments
        yield parts.ToolCallPart(
            name, arguments, call.id, provider_name=provider, provider_details=signed
        )


class ReplyStreamer:
    """Streams a reply as AG-UI events: one message for all its text, and one for each thought."""

    def __init__(self, spec: ModelSpec, show: EmitEvent):
        self._spec = spec
        self._show = show
        self._reply_id = str(uuid4())
        self._thought_ids: list[str] = []
        self._open: dict[str, str] = {}

    def take(self, event: parts.ModelResponseStreamEvent) -> None:
        match event:
            case parts.PartStartEvent(part=parts.ThinkingPart(content=text)):
                self._thought_ids.append(str(uuid4()))
                self._write(self._thought_ids[-1], "reasoning", text)
            case parts.PartDeltaEvent(delta=parts.ThinkingPartDelta(content_delta=str(text))):
                self._write(self._thought_ids[-1], "reasoning", text)
            case (
                parts.PartStartEvent(part=parts.TextPart(content=text))
                | parts.PartDeltaEvent(delta=parts.TextPartDelta(content_delta=text))
            ):
                self._write(self._reply_id, "assistant", text)

    def finish(self, response: parts.ModelResponse) -> list[Message]:
        """Closes the open messages, and returns the reasoning messages followed by the reply."""
        for id, role in self._open.items():
            self._show({"type": f"{_FAMILIES[role]}_END", "messageId": id})
        author = {"model": self._spec.label}
        thoughts = [part for part in response.parts if isinstance(part, parts.ThinkingPart)]
        messages = [
            Message(
                id=id,
                role="reasoning",
                content=well_formed_text(thought.content),
                encrypted_value=thought.signature,
                metadata=author | ({"partId": thought.id} if thought.id else {}),
            )
            for id, thought in zip(self._thought_ids, thoughts, strict=False)
        ]
        text = "".join(p.content for p in response.parts if isinstance(p, parts.TextPart))
        calls = self._calls(response.tool_calls)
        reply = Message(
            id=self._reply_id,
            role="assistant",
            content=well_formed_text(text) or None,
            tool_calls=calls or None,
            metadata=author if any(call.encrypted_value for call in calls) else None,
        )
        return [*messages, reply]

    def _calls(self, declared: Sequence[parts.ToolCallPart]) -> list[ToolCall]:
        calls: dict[str, ToolCall] = {}
        for call in declared:
            id, name = call.tool_call_id, call.tool_name
            if not (id + name).isprintable():
                raise ModelFault(self._spec, "named a tool call with control characters.")
            id = f"call_{uuid4().hex}" if id in calls or len(id) > 200 else id
            written = call.args if isinstance(call.args, str) else call.args_as_json_str()
            calls[id] = ToolCall(
                id=id,
                function=FunctionCall(name=name, arguments=well_formed_text(written) or "{}"),
                encrypted_value=(call.provider_details or {}).get(_SIGNATURE),
            )
        return list(calls.values())

    def _write(self, id: str, role: str, delta: str) -> None:
        if not delta:
            return
        if id not in self._open:
            self._open[id] = role
            self._show({"type": f"{_FAMILIES[role]}_START", "messageId": id, "role": role})
        content = {"messageId": id, "delta": well_formed_text(delta)}
        self._show({"type": f"{_FAMILIES[role]}_CONTENT", **content})
