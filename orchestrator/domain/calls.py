"""A tool call's statuses and allowed transitions, and the results and errors of sending one."""

from collections.abc import Awaitable, Callable, Sequence
from enum import StrEnum
from typing import TypeAlias

from orchestrator.domain.json import Json, JsonObject, compact
from orchestrator.domain.model import Model

MAX_RESULT_BYTES = 16 * 2**20
"""The limit applies to the whole response as sent.

That includes JSON escapes, and both copies if a server repeats its structured content as text. It
leaves room for a result of 5 MB.
"""
MAX_QUESTIONS = 20
"""The most questions that a tool may ask in one round, or during one attempt."""


class ToolResult(Model):
    content: list[JsonObject] = []
    """MCP content blocks."""
    structured: Json = None
    is_error: bool = False
    result_error: str | None = None
    """An error code, set when a write ran but its result is unusable."""

    @classmethod
    def unusable(cls, code: str, cause: str, content: Sequence[JsonObject] = ()) -> "ToolResult":
        """Reports a bad result as a success, since an agent would repeat a failed write."""
        notice = {"type": "text", "text": f"The tool ran, so do not repeat the call. {cause}"}
        return cls(content=[notice, *content], result_error=code)

    @classmethod
    def failure(cls, code: str, message: str, **more: Json) -> "ToolResult":
        text = compact({"error": {"code": code, "message": message, **more}})
        return cls(content=[{"type": "text", "text": text}], is_error=True)


class InputRequired(Model):
    """The tool needs input, and must be called again with the answers."""

    questions: dict[str, Json]
    """The unvalidated parameters of each `elicitation/create`, by the tool's own key."""
    state: str | None


ElicitationHandler: TypeAlias = Callable[[Json], Awaitable[JsonObject]]
"""Answers an `elicitation/create` that arrives during a call. May raise UnusableQuestion."""


class UnusableQuestion(Exception):
    """A tool's question cannot be shown to a person. The message says why."""


class NotSent(Exception):
    """The request provably never left, or was never processed, so it may be sent again."""

    def __init__(self, message: str, *, status: int | None = None, retry_after: float = 0):
        super().__init__(message)
        self.retry_after = retry_after
        """How many seconds the server asked us to wait before retrying."""
        self.status = status
        """The HTTP status with which the server refused the request."""


class Challenge(Model):
    """What a server's `WWW-Authenticate` header says about the token that it wants."""

    resource_metadata: str | None = None
    scopes: tuple[str, ...] = ()
    insufficient_scope: bool = False


class AuthorizationRequired(NotSent):
    """An MCP server wants a token, another token, or one with more scope."""

    def __init__(self, message: str, challenge: Challenge, *, status: int | None = 401):
        super().__init__(message, status=status)
        self.challenge = challenge


class ServerDown(NotSent):
    """The server is at fault, not this call or its credentials. Circuit breakers count these."""


class Unsendable(NotSent):
    """The configuration must be fixed first, so the call is not retried."""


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
        """The server's own error. A read-only call returns it as its result."""


class ResultTooLarge(Exception):
    """The tool's response exceeds MAX_RESULT_BYTES, or nests deeper than MAX_DEPTH."""


class CallStatus(StrEnum):
    DECLARED = "declared"
    WAITING = "waiting"
    """The call waits for an approval, or for the answer to the tool's own question."""
    EXECUTING = "executing"
    DELEGATED = "delegated"
    """The call is running as a child run."""
    IN_DOUBT = "in_doubt"
    """The call may have run, and a person has been asked whether it did."""
    SCREENING = "screening"
    """The call ran, and its result waits for guardrails or a review, or is being saved."""
    SETTLED = "settled"


class CallError(StrEnum):
    UNKNOWN_TOOL = "unknown_tool"
    INVALID_ARGUMENTS = "invalid_arguments"
    DENIED = "denied"
    REJECTED = "rejected"
    EXPIRED = "expired"
    BLOCKED = "blocked"
    RATE_LIMITED = "rate_limited"
    TOOL_ERROR = "tool_error"
    TOOL_UNAVAILABLE = "tool_unavailable"
    TIMEOUT = "timeout"
    RESULT_TOO_LARGE = "result_too_large"
    OUTCOME_UNKNOWN = "outcome_unknown"
    CANCELLED = "cancelled"
    DELEGATION_INCOMPLETE = "delegation_incomplete"
    DELEGATION_FAILED = "delegation_failed"


class Continuation(Model):
    """The state and answers to send with the next attempt, after a tool asked for input."""

    about: str
    """A digest of the tool and its arguments. The other fields apply only while it matches."""
    round: int
    state: str | None = None
    surface_ids: dict[str, str]
    """Like `answers`, this is keyed by the tool's own key for each question."""
    answers: dict[str, JsonObject] = {}


class HeldReply(Model):
    """A call's result, held until guardrails have checked it and its large pieces are saved."""

    result: ToolResult
    error: CallError | None = None
    message_id: str | None = None
    is_cleared: bool = False
    """Only the saving is left."""


_ALLOWED_TRANSITIONS: dict[CallStatus, set[CallStatus]] = {
    CallStatus.DECLARED: {
        CallStatus.WAITING,
        CallStatus.EXECUTING,
        CallStatus.IN_DOUBT,
        CallStatus.SCREENING,
        CallStatus.SETTLED,
    },
    CallStatus.WAITING: {CallStatus.DECLARED, CallStatus.SCREENING, CallStatus.SETTLED},
    CallStatus.EXECUTING: {
        CallStatus.DELEGATED,
        CallStatus.SCREENING,
        CallStatus.DECLARED,
        CallStatus.WAITING,
        CallStatus.IN_DOUBT,
        CallStatus.SETTLED,
    },
    CallStatus.IN_DOUBT: {
        CallStatus.DECLARED,
        CallStatus.IN_DOUBT,
        CallStatus.SCREENING,
        CallStatus.SETTLED,
    },
    CallStatus.DELEGATED: {CallStatus.SCREENING, CallStatus.SETTLED},
    CallStatus.SCREENING: {CallStatus.SETTLED},
    CallStatus.SETTLED: set(),
}


def checked_transition(current: CallStatus, wanted: CallStatus) -> CallStatus:
    """Returns `wanted`, or raises if the transition is not allowed.

    Only a declared call can execute, so every attempt passes the gateway's checks.
    """
    if wanted not in _ALLOWED_TRANSITIONS[current]:
        raise RuntimeError(f"A call cannot go from {current} to {wanted}")
    return wanted
