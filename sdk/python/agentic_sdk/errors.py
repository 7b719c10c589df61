"""What a call to the platform can raise, and what an agent can."""

from collections.abc import Sequence

from agentic_sdk.results import Run


class AgentError(Exception):
    """Raise it in `on_turn` to fail the run with a message that its user may read."""


class ToolError(Exception):
    """Raise it in a local tool to fail the call with a message that the model may read."""


class PlatformError(Exception):
    def __init__(self, detail: str, *, code: str):
        super().__init__(detail)
        self.detail = detail
        self.code = code
        """Stable, unlike the wording of `detail`."""


class UnreachableError(PlatformError):
    """No answer came. A request that changes something may still have taken effect."""

    idempotency_key: str | None = None
    """From `start_run`: pass it to `start_run` again, to get the run without starting a second."""
    run_id: str | None = None
    """From `run`: the id that the run has, if it exists."""


class RunFailedError(PlatformError):
    """The run gave no result. `code` is that of its error, or `cancelled`."""

    def __init__(self, detail: str, *, code: str, run: Run):
        super().__init__(detail, code=code)
        self.run = run


class ApiError(PlatformError):
    """The server's problem document."""

    def __init__(self, detail: str, *, code: str, status: int, place: Sequence[str | int] = ()):
        super().__init__(detail, code=code)
        self.status = status
        self.place = tuple(place)
        """The keys and indexes that lead to the fault in the request's body."""


class AuthenticationError(ApiError):
    """401: the token is missing, wrong or revoked."""


class ForbiddenError(ApiError):
    """403"""


class NotFoundError(ApiError):
    """404: it does not exist, or is not the caller's to see."""


class ConflictError(ApiError):
    """409"""


class InvalidRequestError(ApiError):
    """422"""


BY_STATUS: dict[int, type[ApiError]] = {
    401: AuthenticationError,
    403: ForbiddenError,
    404: NotFoundError,
    409: ConflictError,
    422: InvalidRequestError,
}
