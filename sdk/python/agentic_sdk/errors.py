"""The SDK's exceptions, and the text that a model gets when a local tool raises."""

import logging
from collections.abc import Sequence
from typing import Any

from agentic_sdk.results import Run

logger = logging.getLogger("agentic_sdk")


class AgentError(Exception):
    """Raise it in `on_turn` to fail the run with a message that its user may read."""


class ToolError(Exception):
    """Raise it in a local tool to fail the call with a message that the model may read."""


class PlatformError(Exception):
    def __init__(self, detail: str, *, code: str):
        super().__init__(detail)
        self.detail = detail
        self.code = code
        """A stable identifier, unlike the wording of `detail`."""

    def __reduce__(self) -> tuple[Any, ...]:
        # Process pools and task queues pickle errors, and the default drops keyword arguments.
        return Exception.__new__, (type(self), *self.args), vars(self) | {"args": self.args}


class UnreachableError(PlatformError):
    """The server did not respond. A request that changes something may still have taken effect."""

    idempotency_key: str | None = None
    """Set by `start_run` and by governed calls. Pass it again, and nothing happens twice."""
    run_id: str | None = None
    """Set by `run`. It is the run's id, if the run was created."""


class RunFailedError(PlatformError):
    """The run ended without a result. `code` is its error's code, or `cancelled`."""

    def __init__(self, detail: str, *, code: str, run: Run):
        super().__init__(detail, code=code)
        self.run = run


class ApiError(PlatformError):
    """The server responded with an error."""

    def __init__(self, detail: str, *, code: str, status: int, place: Sequence[str | int] = ()):
        super().__init__(detail, code=code)
        self.status = status
        self.place = tuple(place)
        """The keys and indexes that lead to the invalid value in the request's body."""


class AuthenticationError(ApiError):
    """401: the token is missing, wrong or revoked."""


class ForbiddenError(ApiError):
    """403: the caller is not allowed to do this."""


class NotFoundError(ApiError):
    """404: the resource does not exist, or the caller may not see it."""


class ConflictError(ApiError):
    """409: the request conflicts with the resource's current state."""


class InvalidRequestError(ApiError):
    """422: the request is invalid."""


class CallError(PlatformError):
    """A governed call gave no result."""

    tool: str
    key: str
    """Make the same call with this key and `session_id` to continue it."""
    session_id: str | None = None
    call_id: str | None = None


class CallRefusedError(CallError):
    """The function did not run. `code` says why, such as `denied` or `rejected`."""


class CallFailedError(CallError):
    """The function raised in an earlier attempt, or its outcome is unknown or was blocked."""


class CallPendingError(CallError):
    """The call is still waiting, and its `wait` is over."""

    url: str | None = None
    """Where a person is needed, if one is."""


class ResultUnavailableError(CallError):
    """The function ran and returned, but its result cannot be given to the caller."""

    result: Any = None
    """What there is of the result. Guardrails may not have seen it."""


class UnreportedError(ResultUnavailableError):
    """The function ran, and the orchestrator has not acknowledged its `result`."""


BY_STATUS: dict[int, type[ApiError]] = {
    401: AuthenticationError,
    403: ForbiddenError,
    404: NotFoundError,
    409: ConflictError,
    422: InvalidRequestError,
}


def message_for_model(error: BaseException) -> str:
    """Logs the exception and returns only its type, because its text may contain a secret."""
    if isinstance(error, ToolError | AgentError):
        return str(error) or "The tool failed, and gave no reason."
    if isinstance(error, CallError):
        return error.detail
    logger.error("A tool failed", exc_info=error)
    return f"The tool raised {type(error).__name__}. Its program's log has the traceback."
