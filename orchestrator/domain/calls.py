"""A tool call's statuses and allowed transitions, and the results and errors of sending one."""

from enum import StrEnum

from orchestrator.domain.json import JsonObject
from orchestrator.domain.model import Model
from orchestrator.domain.results import ToolResult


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
    """The call ran, and its result waits for guardrails or a review."""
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
    """A call's result, held back until guardrails have checked it."""

    result: ToolResult
    error: CallError | None = None
    message_id: str | None = None


_ALLOWED_TRANSITIONS: dict[CallStatus, set[CallStatus]] = {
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
    """Returns `wanted`, or raises if the transition is not allowed.

    Only a declared call can execute, so every attempt passes the gateway's checks.
    """
    if wanted not in _ALLOWED_TRANSITIONS[current]:
        raise RuntimeError(f"A call cannot go from {current} to {wanted}")
    return wanted
