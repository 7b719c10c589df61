"""What can come of sending a call to a tool."""

from collections.abc import Awaitable, Callable, Sequence
from typing import TypeAlias

from orchestrator.domain.json import Json, JsonObject, compact
from orchestrator.domain.model import Model

MAX_RESULT_BYTES = 16 * 2**20
"""Counts the whole answer as sent: JSON escapes, and both copies where a server repeats its
structured content as text. That leaves room for a result of 5 MB."""
MAX_QUESTIONS = 20
"""That a tool may put in one round, or during one attempt."""


class ToolResult(Model):
    content: list[JsonObject] = []
    """MCP content blocks."""
    structured: Json = None
    is_error: bool = False
    result_error: str | None = None
    """The code of what is wrong with the result of a write that ran."""

    @classmethod
    def unusable(cls, code: str, cause: str, content: Sequence[JsonObject] = ()) -> "ToolResult":
        """A success, because an agent that is told of a failure would make the write again."""
        notice = {"type": "text", "text": f"The tool ran, so do not repeat the call. {cause}"}
        return cls(content=[notice, *content], result_error=code)

    @classmethod
    def failure(cls, code: str, message: str, **more: Json) -> "ToolResult":
        text = compact({"error": {"code": code, "message": message, **more}})
        return cls(content=[{"type": "text", "text": text}], is_error=True)


class InputRequired(Model):
    """The tool has stopped, and is to be called again with answers."""

    questions: dict[str, Json]
    """The parameters of each `elicitation/create`, by the tool's own key. Not yet checked."""
    state: str | None


Ask: TypeAlias = Callable[[Json], Awaitable[JsonObject]]
"""Answers an `elicitation/create` that comes in mid-call. May raise UnusableQuestion."""


class UnusableQuestion(Exception):
    """Says why it cannot be put to a person."""


class NotSent(Exception):
    """The request provably never left, or was never processed, so it may be sent again."""

    def __init__(self, message: str, *, status: int | None = None, retry_after: float = 0):
        super().__init__(message)
        self.retry_after = retry_after
        """How many seconds the server asked to be left alone."""
        self.status = status
        """The HTTP status with which the server refused it."""


class ServerDown(NotSent):
    """The server is at fault, and not this call or its credentials. Circuits count these."""


class Unsendable(NotSent):
    """Someone must change the configuration first, so it is not tried again."""


class ResultLost(Exception):
    """The request may have been processed, and no result came back."""

    def __init__(self, message: str, *, timed_out: bool = False, retry_after: float = 0):
        super().__init__(message)
        self.timed_out = timed_out
        self.retry_after = retry_after


class InconclusiveError(ResultLost):
    """The server answered with an error that can also come after the work was done."""

    def __init__(self, message: str, result: ToolResult):
        super().__init__(message)
        self.result = result
        """The error as the server worded it. It is all that the caller of a read needs."""


class ResultTooLarge(Exception):
    """The tool answered, with more than MAX_RESULT_BYTES or nested deeper than MAX_DEPTH."""
