"""What the orchestrator says about a call, and how a model is told."""

from dataclasses import dataclass, field
from typing import Any, Literal

from agentic_sdk.errors import CallError, PlatformError, UnreachableError
from agentic_sdk.results import JsonObject
from agentic_sdk.wire import compact


@dataclass(frozen=True)
class Call:
    id: str
    run_id: str
    tool: str
    status: Literal["run", "waiting", "finished"]
    arguments: JsonObject
    """The arguments to run with, which an approver or a guardrail may have changed."""
    key: str
    session_id: str | None = None
    attempt: int | None = None
    url: str | None = None
    """Where a person is needed."""
    result: Any = None
    error: JsonObject | None = None
    result_error: JsonObject | None = None
    """Set if the function ran and its result is withheld. Then `result` is a notice."""
    notice: str | None = None
    """What to tell the model if the arguments were changed."""
    options: Any = field(default=None, repr=False, compare=False)
    """The options that the call was asked with, which also apply to its report."""


@dataclass(frozen=True)
class Outcome:
    call: Call
    value: Any
    is_original: bool
    """Whether `value` is the function's own. If not, it is JSON that was stored or redacted."""

    @property
    def notice(self) -> str | None:
        return self.call.notice


def edit_notice(asked: JsonObject, approved: JsonObject) -> str | None:
    if approved == asked:
        return None
    return (
        f"An approver or a guardrail replaced your arguments with {compact(approved)}. "
        "Do not try the original ones again."
    )


def error_for_model(error: PlatformError) -> str:
    """Words an error as the orchestrator does for its own agents. It names none of our settings."""
    if isinstance(error, CallError):
        message = error.detail
    elif isinstance(error, UnreachableError):
        message = "The tool did not run, because the service that authorises it cannot be reached."
    else:
        message = f"The tool did not run. {error.detail}"
    return compact({"error": {"code": error.code, "message": message}})
