"""The life of a tool call."""

from enum import StrEnum

from orchestrator.domain.json import JsonObject
from orchestrator.domain.model import Model
from orchestrator.domain.results import ToolResult


class CallStatus(StrEnum):
    DECLARED = "declared"
    WAITING = "waiting"
    """For an approval, or for the answer to the tool's own question."""
    EXECUTING = "executing"
    DELEGATED = "delegated"
    """It is a child run."""
    IN_DOUBT = "in_doubt"
    """It may have run, and a person has been asked whether it did."""
    SCREENING = "screening"
    """It ran, and its result waits for guardrails or a review."""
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
    """What a tool that stopped to ask is sent with the next attempt."""

    about: str
    """A digest of the tool and the arguments, for which alone the rest holds."""
    round: int
    state: str | None = None
    surface_ids: dict[str, str]
    """By the tool's own key for each question, like `answers`."""
    answers: dict[str, JsonObject] = {}


class HeldReply(Model):
    """What a call will settle with, once guardrails have seen it."""

    result: ToolResult
    error: CallError | None = None
    message_id: str | None = None


_NEXT: dict[CallStatus, set[CallStatus]] = {
    CallStatus.DECLARED: {
        CallStatus.WAITING,
        CallStatus.EXECUTING,
        CallStatus.IN_DOUBT,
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


def moved(current: CallStatus, wanted: CallStatus) -> CallStatus:
    """Only a declared call can execute, so every attempt passes the gateway's checks."""
    if wanted not in _NEXT[current]:
        raise RuntimeError(f"A call cannot go from {current} to {wanted}")
    return wanted
