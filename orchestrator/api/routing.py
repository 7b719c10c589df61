"""The route class that authenticates, rate-limits and parses every request under /api."""

import re
from collections.abc import Callable, Coroutine
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Request, Response
from fastapi.routing import APIRoute
from starlette.datastructures import MutableHeaders
from starlette.requests import ClientDisconnect

from orchestrator.api import bodies, cookies, errors
from orchestrator.api.services import services_of
from orchestrator.domain import input_limits, json
from orchestrator.domain.errors import Invalid, TooLarge, Unauthenticated
from orchestrator.domain.principals import Principal
from orchestrator.identity import sign_ins, tokens

# A caller over the rate limit can still answer surfaces and stop runs.
_NEVER_LIMITED = re.compile(r"/api/((surfaces|hitl|inbox|stops)(/.*)?|runs/[^/]+/(cancel|pause))")


class _JsonRequest(Request):
    async def load(self, max_bytes: int, if_too_large: Callable[[TooLarge], json.Json]) -> None:
        try:
            self._raw = await bodies.read(self, max_bytes)
        except TooLarge as refusal:
            self._raw = json.compact(if_too_large(refusal)).encode()
        try:
            self._parsed = json.parse_exact(self._raw) if self._raw else None
        except ValueError as error:
            raise Invalid(f"The body is not usable JSON: {error}.", code="invalid_json") from None

    async def body(self) -> bytes:
        return self._raw

    async def json(self) -> json.Json:
        return self._parsed


def bearer_token(request: Request) -> str:
    scheme, _, secret = request.headers.get("authorization", "").partition(" ")
    return secret.strip() if scheme.lower() == "bearer" else ""


class AuthenticatedRoute(APIRoute):
    max_body_bytes = 16 * 2**20
    has_json_body = True
    """If not, the route reads the body itself, as a stream."""

    async def authenticate(self, request: Request) -> Principal | None:
        services = await services_of(request)
        token = bearer_token(request)
        if tokens.PROVIDER_TOKEN.fullmatch(token):
            return await services.oidc.authenticate(token)
        if token:
            return await services.database.step(lambda tx: tokens.authenticate(tx, token))
        if cookie := cookies.get_session(request, services):
            async with services.database.reading() as tx:
                person = await sign_ins.authenticate(tx, cookie)
            cookies.require_person_shown(request, person)
            return person
        raise Unauthenticated("Send your token as `Authorization: Bearer TOKEN`.")

    def body_in_place_of(self, refusal: TooLarge) -> json.Json:
        raise refusal

    def refusal(self, request: Request, error: Exception) -> Response:
        return errors.error_response(error)

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()

        async def guard(request: Request) -> Response:
            request.state.sent_as = request.headers.get("content-type", "")
            # `curl -d` labels JSON as a form. The API takes only JSON, so treat every body as JSON.
            MutableHeaders(scope=request.scope)["content-type"] = "application/json"
            request = _JsonRequest(request.scope, request.receive)
            try:
                request.state.principal = actor = await self.authenticate(request)
                if actor and not _NEVER_LIMITED.fullmatch(request.scope["path"]):
                    rate = (await services_of(request)).request_rate
                    await rate.charge(actor.tenant_id, "user", actor.id)
                named = (*request.path_params.values(), *request.query_params.values())
                if any("\0" in text for text in named):
                    raise Invalid("The address holds a NUL character. Remove it.")
                if self.has_json_body:
                    await request.load(self.max_body_bytes, self.body_in_place_of)
                if self.body_field:
                    body_type = self.body_field.field_info.annotation
                    input_limits.check_if_large(body_type, await request.json())
                return await handle(request)
            except ClientDisconnect:
                return Response(status_code=400)
            except Exception as error:
                return self.refusal(request, error)

        return guard


class PublicRoute(AuthenticatedRoute):
    max_body_bytes = 64 * 1024

    async def authenticate(self, request: Request) -> None:
        """Skips authentication, since these are the sign-in routes."""


def router(tag: str, route_class: type[AuthenticatedRoute] = AuthenticatedRoute) -> APIRouter:
    return APIRouter(
        prefix="/api",
        tags=[tag],
        route_class=route_class,
        responses={"4XX": {"model": errors.ProblemDocument}},
    )


async def _principal(request: Request) -> Principal:
    principal: Principal = request.state.principal
    return principal


Actor = Annotated[Principal, Depends(_principal)]
