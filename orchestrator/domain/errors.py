"""Errors caused by the caller. The API maps them to problem documents in one place."""

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar


class Problem(Exception):
    status: ClassVar[int]
    default_code: ClassVar[str]

    def __init__(self, detail: str, *, code: str | None = None, place: Sequence[str | int] = ()):
        super().__init__(detail)
        self.detail = detail
        self.place = tuple(place)
        """The path of keys and indexes to the invalid value in the request body."""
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


class Outdated(Problem):
    status = 412
    default_code = "changed"


class TooLarge(Problem):
    status = 413
    default_code = "too_large"


class Invalid(Problem):
    status = 422
    default_code = "invalid"


class TooMany(Problem):
    status = 429
    default_code = "too_many"

    def __init__(self, detail: str, *, code: str | None = None, retry_after: int = 1):
        super().__init__(detail, code=code)
        self.retry_after = retry_after


class OverCapacity(TooMany):
    """Every entrance returns this as HTTP 429, which gateways and clients know to retry."""

    default_code = "over_capacity"


class Unreachable(Problem):
    """A server that the caller named did not answer."""

    status = 424
    default_code = "server_unreachable"


def invalid_fields(errors: Sequence[Mapping[str, Any]]) -> Invalid:
    """Converts Pydantic's errors to Invalid, leaving out the values, which may be secret."""

    def complaint(error: Mapping[str, Any]) -> str:
        field = ".".join(str(step)[:64] for step in error["loc"]) or "body"
        if error["type"] == "extra_forbidden":
            return f"`{field}` is not a known field; check its spelling and letter case"
        return f"`{field}`: {error['msg'].removeprefix('Value error, ')}"

    return Invalid("; ".join(map(complaint, errors[:5])) + ".", place=errors[0]["loc"])
