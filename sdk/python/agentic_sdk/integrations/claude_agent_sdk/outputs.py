"""Replacements for a tool's output.

Claude Code ignores a replacement that lacks the shape of a built-in tool's own output, and then
shows the model the original. So whatever must not be shown is replaced within that shape.
"""

import re
from typing import Any

_TEXT_FIELDS = {"content", "output", "result", "stderr", "stdout", "text"}
# Such a value may be one of a fixed set, like the `type` of a block.
_KEYWORD = re.compile(r"[a-z_]{1,24}")


def replacement(tool: str, original: Any, changed: Any, text: str) -> Any:
    """`changed` if it fits in place of `original`, and otherwise `text`."""
    return changed if _shape(changed) == _shape(original) else withheld(tool, original, text)


def withheld(tool: str, original: Any, text: str) -> Any:
    """An output that holds `text` and none of the original's content."""
    if tool.startswith("mcp__") or isinstance(original, str):
        return text
    if tool == "Read":  # also for an image or a PDF, whose data cannot be text
        lines = {"numLines": 1, "startLine": 1, "totalLines": 1}
        return {"type": "text", "file": {"filePath": "", "content": text, **lines}}
    blank = _blank(original, "", [text])
    if tool == "Bash":
        blank |= {"stdout": text, "stderr": "", "isImage": False}
    return blank


def _blank(value: Any, field: str, unplaced: list[str]) -> Any:
    if isinstance(value, dict):
        return {name: _blank(each, name, unplaced) for name, each in value.items()}
    if isinstance(value, list):
        return [_blank(each, "content", unplaced) for each in value]
    if not isinstance(value, str) or (field not in _TEXT_FIELDS and _KEYWORD.fullmatch(value)):
        return value
    return unplaced.pop() if unplaced and field in _TEXT_FIELDS else ""


def _shape(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: each if name == "type" else _shape(each) for name, each in value.items()}
    if isinstance(value, list):
        return [_shape(each) for each in value]
    return type(value)
