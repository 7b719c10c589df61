"""Reads the JSON that an assistant sends to its hook."""

import json
import os
import re

from agentic_sdk.hooks import HookError

Json = dict[str, object]

MAX_INPUT_BYTES = 2**26
_CHECK_VERSIONS = "Check that the hook names the assistant that runs it, and upgrade `agentic`."


class Event:
    def __init__(self, content: bytes):
        if len(content) > MAX_INPUT_BYTES:
            raise HookError(
                f"The hook's input is larger than {MAX_INPUT_BYTES // 2**20} MiB. "
                "Do the work in smaller parts."
            )
        self.fields = parse_object(content, "The hook's input")
        self.name = self.text("hook_event_name")

    def text(self, field: str) -> str:
        value = self.fields.get(field)
        if not isinstance(value, str) or not value:
            raise self.missing(field)
        return value

    def missing(self, field: str) -> HookError:
        return HookError(f"The hook's input has no usable `{field}`. {_CHECK_VERSIONS}")

    @property
    def tool(self) -> str:
        """The assistant's name for the tool, with `_` for what a registered name cannot hold."""
        return re.sub(r"[^\w-]", "_", self.text("tool_name"), flags=re.ASCII)

    @property
    def tool_input(self) -> Json:
        value = self.fields.get("tool_input")
        if isinstance(value, str):  # Cursor encodes the arguments of MCP tools twice.
            return parse_object(value, "`tool_input`")
        if not isinstance(value, dict):
            raise self.missing("tool_input")
        return value

    @property
    def root(self) -> str | None:
        roots = self.fields.get("workspace_roots")
        return str(roots[0]) if isinstance(roots, list) and roots else None

    @property
    def directory(self) -> str:
        found = self.fields.get("cwd") or self.root  # Cursor leaves `cwd` out of some events.
        if not isinstance(found, str) or not found.startswith(os.sep):
            raise self.missing("cwd")
        return found


def parse_object(content: bytes | str, what: str) -> Json:
    try:
        value = json.loads(content)
    except (ValueError, RecursionError):
        value = None
    if not isinstance(value, dict):
        raise HookError(f"{what} is not a JSON object. {_CHECK_VERSIONS}")
    return value
