"""The ASGI endpoint of `/mcp` and `/mcp/{agentId}`. It checks origin, caller and rate limit."""

from functools import partial

from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.routing import Route
from starlette.types import Receive, Scope, Send

from orchestrator.api import errors
from orchestrator.api.mcp import cancellation, validation
from orchestrator.api.mcp.validation import require_allowed_origin
from orchestrator.api.oauth import routes as oauth
from orchestrator.api.routing import bearer_token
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
            await self._refusal(request, error)(scope, receive, send)
            return
        if posted.cancelled_id is not None:
            await cancellation.serve(self._services, caller, request, posted.cancelled_id, send)
            return
        # The MCP library is slow to import, and start-up does not need it.
        from orchestrator.api.mcp.server import RequestServer

        again = partial(self._authenticate, request)
        await RequestServer(self._services, caller, request, posted, send, again).serve()

    def _refusal(self, request: Request, error: Exception) -> Response:
        return errors.error_response(error)

    async def _authenticate(self, request: Request) -> Caller:
        if token := request.headers.get(TOKEN_HEADER):
            return await self._services.mcp_calls.authenticate_token(token)
        scheme, _, secret = request.headers.get("authorization", "").partition(" ")
        if scheme.lower() != "bearer":
            raise Unauthenticated(
                f"Send an agent key as `Authorization: Bearer KEY`, or the header {TOKEN_HEADER}."
            )
        return await self._services.mcp_calls.authenticate_key(secret.strip())


class SignInEndpoint(Endpoint):
    """Serves one agent's tools to people who sign in by OAuth."""

    def __init__(self, services: Services):
        super().__init__(services)
        self.route = Route("/mcp/{agent_id}", self, include_in_schema=False)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        scope["route"] = self.route  # The metrics' label.
        await super().__call__(scope, receive, send)

    def _refusal(self, request: Request, error: Exception) -> Response:
        response = super()._refusal(request, error)
        if isinstance(error, Unauthenticated):
            response.headers["WWW-Authenticate"] = oauth.challenge(
                self._services.public_url,
                oauth.require_agent_id(request),
                had_token=bool(bearer_token(request)),
            )
        return response

    async def _authenticate(self, request: Request) -> Caller:
        agent_id = oauth.require_agent_id(request)
        if not (token := bearer_token(request)):
            raise Unauthenticated("Add this address to an MCP client, and sign in when it asks.")
        return await self._services.mcp_calls.authenticate_key(token, agent_id)
