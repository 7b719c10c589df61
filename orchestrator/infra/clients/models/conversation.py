"""Converts transcripts to Pydantic AI messages, and its responses back to our messages."""

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import replace
from uuid import uuid4

from pydantic_ai import messages as parts
from pydantic_ai.models import Model

from orchestrator.domain.json import JsonObject, well_formed_text
from orchestrator.domain.messages import EVENT_FAMILIES, FunctionCall, Message, ToolCall
from orchestrator.domain.segments import EmitEvent
from orchestrator.infra.clients.models import files
from orchestrator.infra.clients.models.spec import ModelFault, ModelSpec

_SIGNATURE = "thought_signature"
# Labels that a provider wants back. They are stored as metadata, which guardrails read.
_LABELS = ("format", "index", "phase", "type")


def history(spec: ModelSpec, model: Model, messages: Sequence[Message]) -> list[parts.ModelMessage]:
    """Converts a transcript. Reasoning and signatures go back only to the model that made them."""
    provider = model.system
    if length := model.profile.get("tool_call_id_length"):
        messages = [_with_short_ids(message, length) for message in messages]
    turns: list[parts.ModelMessage] = []
    names = {call.id: call.function.name for m in messages for call in m.tool_calls or ()}
    for message in messages:
        last = turns[-1] if turns else None
        if message.role not in EVENT_FAMILIES:
            asked = _request_part(spec, model, message, names)
            if isinstance(last, parts.ModelRequest):
                last.parts = [*last.parts, asked]
            else:
                turns.append(parts.ModelRequest([asked]))
        elif said := list(_response_parts(spec, provider, message)):
            if isinstance(last, parts.ModelResponse) and not last.text:
                last.parts = [*last.parts, *said]
            else:
                turns.append(parts.ModelResponse(said, provider_name=provider))
    for turn in turns:
        if isinstance(turn, parts.ModelResponse):
            _drop_unsigned_items(turn)
    return turns


def _with_short_ids(message: Message, length: int) -> Message:
    """Mistral's models refuse the ids of calls that another model made."""

    def short(id: str) -> str:
        fits = len(id) == length and id.isascii() and id.isalnum()
        return id if fits else hashlib.sha256(id.encode()).hexdigest()[:length]

    calls = [call.model_copy(update={"id": short(call.id)}) for call in message.tool_calls or ()]
    answered = message.tool_call_id and short(message.tool_call_id)
    return message.model_copy(update={"tool_calls": calls, "tool_call_id": answered})


def _drop_unsigned_items(response: parts.ModelResponse) -> None:
    """OpenAI refuses a reasoning item that redaction has emptied, and the ids that depend on it."""
    thoughts = [part for part in response.parts if isinstance(part, parts.ThinkingPart)]
    whole = {part.id for part in thoughts if part.signature or _raw_reasoning(part)}
    if any((part.id or "").startswith("rs_") and part.id not in whole for part in thoughts):
        response.parts = [
            replace(part, id=None)
            for part in response.parts
            if isinstance(part, parts.TextPart | parts.ToolCallPart)
        ]


def _request_part(
    spec: ModelSpec, model: Model, message: Message, names: dict[str, str]
) -> parts.ModelRequestPart:
    if message.role == "system":
        return parts.SystemPromptPart(message.text)
    content: str | list[parts.UserContent] = message.text
    if isinstance(message.content, list):
        content = [files.content_for(spec, model.profile, part) for part in message.content]
    if id := message.tool_call_id:
        return parts.ToolReturnPart(names.get(id, "unknown"), content, id)
    return parts.UserPromptPart(content)


def _response_parts(
    spec: ModelSpec, provider: str, message: Message
) -> Iterator[parts.ModelResponsePart]:
    about = message.metadata or {}
    is_own = about.get("model") == spec.label
    if not is_own:
        about = {}

    def signed(signature: str | None) -> JsonObject:
        if not (is_own and signature):
            return {}
        # Gemini's own API reads the first, and its OpenAI-compatible API the second.
        return {_SIGNATURE: signature, "extra_content": {"google": {_SIGNATURE: signature}}}

    details = about.get("labels", {}) | signed(message.encrypted_value)
    if message.role == "reasoning":
        if about.get("isRaw"):
            details["raw_content"] = [message.text]
        if is_own:
            yield parts.ThinkingPart(
                "" if about.get("isRaw") else message.text,
                id=about.get("partId"),
                signature=message.encrypted_value,
                provider_name=provider,
                provider_details=details or None,
            )
        return
    if message.text:
        yield parts.TextPart(
            message.text,
            id=about.get("partId"),
            provider_name=provider,
            provider_details=details or None,
        )
    part_ids = iter(about.get("callPartIds", ()))
    for call in message.tool_calls or ():
        yield parts.ToolCallPart(
            call.function.name,
            call.function.arguments,
            call.id,
            id=next(part_ids, None),
            provider_name=provider,
            provider_details=signed(call.encrypted_value) or None,
        )


def _signature(part: parts.TextPart | parts.ThinkingPart | parts.ToolCallPart) -> str | None:
    match part.provider_details:
        case {"thought_signature": str(signature)} | {
            "extra_content": {"google": {"thought_signature": str(signature)}}
        }:
            return signature
    return None


def _metadata(part: parts.TextPart | parts.ThinkingPart) -> JsonObject:
    labels = {key: value for key, value in (part.provider_details or {}).items() if key in _LABELS}
    return {key: value for key, value in {"partId": part.id, "labels": labels}.items() if value}


def _raw_reasoning(thought: parts.ThinkingPart) -> str:
    return "".join((thought.provider_details or {}).get("raw_content", ()))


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
            self._show({"type": f"{EVENT_FAMILIES[role]}_END", "messageId": id})
        author = {"model": self._spec.label}
        thoughts = [part for part in response.parts if isinstance(part, parts.ThinkingPart)]
        messages = []
        for id, thought in zip(self._thought_ids, thoughts, strict=False):
            # Open models give their reasoning apart from its summary. Guardrails must see it.
            raw = "" if thought.content else _raw_reasoning(thought)
            messages.append(
                Message(
                    id=id,
                    role="reasoning",
                    content=well_formed_text(thought.content or raw),
                    encrypted_value=thought.signature or _signature(thought),
                    metadata=author | _metadata(thought) | ({"isRaw": True} if raw else {}),
                )
            )
        texts = [part for part in response.parts if isinstance(part, parts.TextPart)]
        calls = self._calls(response.tool_calls)
        signature = next(filter(None, map(_signature, texts)), None)
        about = _metadata(texts[-1]) if texts else {}
        if any(part_ids := [call.id for call in response.tool_calls]):
            about["callPartIds"] = part_ids
        is_needed = about or signature or any(call.encrypted_value for call in calls)
        reply = Message(
            id=self._reply_id,
            role="assistant",
            content=well_formed_text("".join(text.content for text in texts)) or None,
            tool_calls=calls or None,
            encrypted_value=signature,
            metadata=author | about if is_needed else None,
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
                encrypted_value=_signature(call),
            )
        return list(calls.values())

    def _write(self, id: str, role: str, delta: str) -> None:
        if not delta:
            return
        if id not in self._open:
            self._open[id] = role
            self._show({"type": f"{EVENT_FAMILIES[role]}_START", "messageId": id, "role": role})
        content = {"messageId": id, "delta": well_formed_text(delta)}
        self._show({"type": f"{EVENT_FAMILIES[role]}_CONTENT", **content})
