"""A caller's mistakes. Each names its situation; the API maps them to problem documents once."""

from typing import ClassVar


class Problem(Exception):
    status: ClassVar[int]
    default_code: ClassVar[str]

    def __init__(self, detail: str, *, code: str | None = None):
        super().__init__(detail)
        self.detail = detail
        self.code = code or self.default_code


class Unauthenticated(Problem):
    status = 401
    default_code = "unauthenticated"


class Forbidden(Problem):
    status = 403
    default_code = "forbidden"


class NotFound(Problem):
    status = 404
    default_code = "not_found"


class Conflict(Problem):
    status = 409
    default_code = "conflict"


class TooLarge(Problem):
    status = 413
    default_code = "too_large"


class Invalid(Problem):
    status = 422
    default_code = "invalid"


class TooMany(Problem):
    status = 429
    default_code = "too_many"


class Unreachable(Problem):
    """A server that the caller named did not answer."""

    status = 424
    default_code = "server_unreachable"
