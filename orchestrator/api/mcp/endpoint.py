"""The ASGI endpoint of `/mcp`. It checks the origin, the caller and the rate limit."""

from functools import partial

from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from orchestrator.api import errors
from orchestrator.api.mcp import cancellation, validation
from orchestrator.api.mcp.validation import require_allowed_origin
from orchestrator.api.services import Services
from orchestrator.domain.errors import Unauthenticated
from orchestrator.engine.commands.mcp_calls import Caller
from orchestrator.engine.delegation.tokens import TOKEN_HEADER


class Endpoint:
    def __init__(self, services: Services):
        self._services = services

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope, receive)
        try:
            require_allowed_origin(
                request.headers, self._services.public_url, self._services.allowed_origins
            )
            caller = await self._authenticate(request)
            posted = await validation.read_message(request)
            if posted.cancelled_id is None:  # A caller over the rate limit can still cancel.
                await self._services.request_rate.charge(caller.tenant_id, "mcp", caller.id)
        except ClientDisconnect:
            await Response(status_code=400)(scope, receive, send)
            return
        except Exception as error:
            await errors.error_response(error)(scope, receive, send)
            return
        if posted.cancelled_id is not None:
            await cancellation.serve(self._services, caller, request, posted.cancelled_id, send)
            return
        # The MCP library is slow to import, and start-up does not need it.
        from orchestrator.api.mcp.server import RequestServer

        again = partial(self._authenticate, request)
        await RequestServer(self._services, caller, request, posted, send, again).serve()

    async def _authenticate(self, request: Request) -> Caller:
        if token := request.headers.get(TOKEN_HEADER):
            return await self._services.calls.authenticate_token(token)
        scheme, _, secret = request.headers.get("authorization", "").partition(" ")
        if scheme.lower() != "bearer":
            raise Unauthenticated(
                f"Send an agent key as `Authorization: Bearer KEY`, or the header {TOKEN_HEADER}."
            )
        return await self._services.calls.authenticate_key(secret.strip())
