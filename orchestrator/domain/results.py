"""What can come of sending a call to a tool."""

from orchestrator.domain.json import Json, JsonObject
from orchestrator.domain.model import Model

MAX_RESULT_BYTES = 16 * 2**20
"""Counts the whole answer as sent: JSON escapes, and both copies where a server repeats its
structured content as text. That leaves room for a result of 5 MB."""


class ToolResult(Model):
    content: list[JsonObject] = []
    """MCP content blocks."""
    structured: Json = None
    is_error: bool = False


class NotSent(Exception):
    """The request provably never left, or was never processed, so it may be sent again."""


class ResultLost(Exception):
    """The request may have been processed, and no result came back."""

    def __init__(self, message: str, *, timed_out: bool = False):
        super().__init__(message)
        self.timed_out = timed_out


class ResultTooLarge(Exception):
    """The tool answered, with more than MAX_RESULT_BYTES or nested deeper than MAX_DEPTH."""
