"""User input and transcript messages. A dumped message is a valid AG-UI 1.0 message."""

from typing import Literal

from orchestrator.domain.json import JsonObject
from orchestrator.domain.model import Model


class FunctionCall(Model):
    name: str
    arguments: str
    """The arguments as the agent wrote them, which may not be valid JSON."""


class ToolCall(Model):
    id: str
    type: Literal["function"] = "function"
    function: FunctionCall
    encrypted_value: str | None = None


class Message(Model):
    id: str
    role: Literal["developer", "system", "user", "assistant", "tool", "reasoning"]
    content: str | list[JsonObject] | None = None
    """Text, or AG-UI content parts."""
    name: str | None = None
    tool_calls: list[ToolCall] | None = None
    tool_call_id: str | None = None
    error: str | None = None
    encrypted_value: str | None = None
    metadata: JsonObject | None = None

    @property
    def text(self) -> str:
        if isinstance(self.content, list):
            return "\n".join(part["text"] for part in self.content if part.get("type") == "text")
        return self.content or ""
