"""Converts a tool's result into the message that the agent receives."""

from orchestrator.domain.calls import ToolResult
from orchestrator.domain.json import JsonObject, compact
from orchestrator.domain.messages import Message
from orchestrator.engine.calls.tables import Call
from orchestrator.infra.db.tables import new_id


def edit_notice(call: Call) -> str:
    """Tells the agent that its arguments were edited. It is text, since a model reads only that."""
    if not call.edit:
        return ""
    return (
        f"An approver replaced your arguments with {compact(call.arguments)}. "
        "Do not try the original ones again.\n"
    )


def with_edit_notice(call: Call, result: ToolResult) -> ToolResult:
    notice = [_text(edit_notice(call).rstrip())] if call.edit else []
    return result.model_copy(update={"content": [*notice, *result.content]})


def to_message(call: Call, result: ToolResult) -> Message:
    parts = [_part(block) for block in result.content]
    metadata: JsonObject = {}
    if result.structured is not None:
        metadata["structuredContent"] = result.structured
        if not any(part["type"] == "text" for part in parts):
            parts.append(_text(compact(result.structured)))
    if result.result_error:
        metadata["resultError"] = result.result_error
    if call.edit:
        metadata["editedArgs"] = call.arguments
        parts.insert(0, _text(edit_notice(call).rstrip()))
    all_text = all(part["type"] == "text" for part in parts)
    return Message(
        id=new_id(),
        role="tool",
        tool_call_id=call.declared_id,
        content="\n".join(part["text"] for part in parts) if all_text else parts,
        metadata=metadata or None,
    )


def text_of(result: ToolResult) -> str:
    return "\n".join(p["text"] for p in map(_part, result.content) if p["type"] == "text")


def _part(block: JsonObject) -> JsonObject:
    """Converts an MCP content block into an AG-UI content part."""
    match block:
        case {"type": "text", "text": str(text)} | {"resource": {"text": str(text)}}:
            return _text(text)
        case {"type": "image" | "audio" as kind, "data": str(data), "mimeType": str(media_type)}:
            return _media(kind, data, media_type)
        case {"resource": {"blob": str(data)} as resource}:
            media_type = str(resource.get("mimeType") or "application/octet-stream")
            return _media(
                "image" if media_type.startswith("image/") else "document", data, media_type
            )
    return _text(compact(block))


def _text(text: str) -> JsonObject:
    return {"type": "text", "text": text}


def _media(kind: str, data: str, media_type: str) -> JsonObject:
    return {"type": kind, "source": {"type": "data", "value": data, "mimeType": media_type}}
