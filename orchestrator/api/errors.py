"""Turns every error into an RFC 9457 problem document."""

import logging
from collections.abc import Mapping, Sequence
from http import HTTPStatus

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from starlette.exceptions import HTTPException

from orchestrator.domain.errors import Problem, TooMany, invalid_fields
from orchestrator.domain.model import Model
from orchestrator.infra.db.database import is_outage

logger = logging.getLogger(__name__)

_HEADERS = {
    401: {"WWW-Authenticate": "Bearer"},
    503: {"Retry-After": "1"},
}


class ProblemDocument(Model):
    type: str = "about:blank"
    title: str
    status: int
    code: str
    detail: str
    place: list[str | int] | None = None


def problem_response(
    status: int,
    code: str,
    detail: str,
    place: Sequence[str | int] = (),
    headers: Mapping[str, str] | None = None,
) -> JSONResponse:
    title = HTTPStatus(status).phrase
    document = ProblemDocument(
        title=title, status=status, code=code, detail=detail, place=list(place) or None
    )
    return JSONResponse(
        document.dump(), status, headers or _HEADERS.get(status), "application/problem+json"
    )


def error_response(error: Exception) -> JSONResponse:
    if isinstance(error, RequestValidationError):
        # The first item of each location is only "body" or "query".
        error = invalid_fields([each | {"loc": each["loc"][1:]} for each in error.errors()])
    if isinstance(error, TooMany):
        headers = {"Retry-After": str(error.retry_after)}
        return problem_response(error.status, error.code, error.detail, headers=headers)
    if isinstance(error, Problem):
        return problem_response(error.status, error.code, error.detail, error.place)
    if isinstance(error, HTTPException):
        code = HTTPStatus(error.status_code).name.lower()
        detail = f"{error.detail}. /openapi.json lists the routes."
        return problem_response(error.status_code, code, detail, headers=error.headers)
    if is_outage(error):
        detail = "The database is not answering, or is read-only. Try again shortly."
        return problem_response(503, "unavailable", detail)
    logger.error("A request failed", exc_info=error)
    return problem_response(
        500, "internal_error", "The orchestrator failed. Its log has the cause."
    )


def install(app: FastAPI) -> None:
    async def handle(request: Request, error: Exception) -> JSONResponse:
        return error_response(error)

    for kind in (Problem, RequestValidationError, HTTPException):
        app.add_exception_handler(kind, handle)
