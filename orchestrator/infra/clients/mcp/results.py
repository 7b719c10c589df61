"""Reads a tool's result liberally, since the tool has run whatever shape its answer has."""

from orchestrator.domain.calls import ToolResult
from orchestrator.domain.json import Json, JsonObject, compact

_ENVELOPE = ("content", "structuredContent", "isError", "resultType", "_meta")


def read_result(result: JsonObject) -> ToolResult:
    content, structured = result.get("content"), result.get("structuredContent")
    flag = result.get("isError")
    is_error = bool(flag) and str(flag).lower() not in ("false", "0")
    if content in (None, []) and structured is None:
        # The earliest servers answer with `toolResult`, and hand-written ones with their own keys.
        other = {key: value for key, value in result.items() if key not in _ENVELOPE}
        content = other["toolResult"] if other.keys() == {"toolResult"} else other or None
    if is_error and not content:
        content = None if structured is None else compact(structured)
    blocks = content if isinstance(content, list) else [content]
    return ToolResult(
        content=[_block(block) for block in blocks if block is not None],
        structured=structured,
        is_error=is_error,
    )


def _block(block: Json) -> JsonObject:
    if isinstance(block, dict) and "type" in block:
        return block
    if isinstance(block, dict) and block.keys() == {"text"}:
        block = block["text"]
    return {"type": "text", "text": block if isinstance(block, str) else compact(block)}
