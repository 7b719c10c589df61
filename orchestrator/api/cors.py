"""Lets pages of the listed origins call the API with a bearer token. Cookies never count."""

from collections.abc import Collection

from starlette.datastructures import Headers
from starlette.middleware.cors import CORSMiddleware
from starlette.responses import Response
from starlette.types import ASGIApp, Receive, Scope, Send

from orchestrator.api import errors
from orchestrator.api.cookies import CSRF_HEADER
from orchestrator.api.oauth.routes import OPEN_TO_ANY_PAGE
from orchestrator.domain.errors import Forbidden

_EXPOSED = (
    "Retry-After",
    "Location",
    "ETag",
    "WWW-Authenticate",
    "A2A-Extensions",
    "Content-Disposition",
    "Content-Range",
)


class AllowedOrigins(CORSMiddleware):
    def __init__(self, app: ASGIApp, origins: Collection[str]):
        super().__init__(
            app,
            allow_origins=list(origins),
            allow_methods=["*"],
            allow_headers=["*"],
            expose_headers=_EXPOSED,
        )
        self._open = CORSMiddleware(
            app, allow_origins=["*"], allow_methods=["GET", "POST"], allow_headers=["*"]
        )

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope.get("path", "").startswith(OPEN_TO_ANY_PAGE):
            await self._open(scope, receive, send)
        elif self.allow_origins or scope.get("method") == "OPTIONS":
            await super().__call__(scope, receive, send)
        else:
            await self.app(scope, receive, send)

    def preflight_response(self, request_headers: Headers) -> Response:
        if not self.is_allowed_origin(request_headers["origin"]):
            cause = "Pages of this origin may not call. List it in ORCHESTRATOR_ALLOWED_ORIGINS."
        elif CSRF_HEADER in request_headers.get("access-control-request-headers", "").lower():
            cause = "Only the Portal may send `X-Requested-With`. Leave that header out."
        else:
            return super().preflight_response(request_headers)
        return errors.error_response(Forbidden(cause, code="foreign_origin"))
