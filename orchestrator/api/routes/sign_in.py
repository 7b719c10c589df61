"""Routes that sign in to the Portal with a token, a one-time link or OIDC, and sign out."""

from typing import Annotated

from fastapi import Query, Request, Response
from pydantic import StringConstraints

from orchestrator.api import cookies, routing
from orchestrator.api.pagination import Listing
from orchestrator.api.routes.access import Me, get_me
from orchestrator.api.services import ServicesDep
from orchestrator.domain.errors import Forbidden, Unauthenticated
from orchestrator.domain.model import Id, Model
from orchestrator.domain.principals import DEFAULT_TENANT
from orchestrator.identity import sign_ins

router = routing.router("access")
public_router = routing.router("access", routing.PublicRoute)


class SignInRequest(Model):
    """Either a token, or the code from a link."""

    token: str = ""
    code: str | None = None


class LinkRequest(Model):
    path: Annotated[str, StringConstraints(pattern=r"^(/[\w.-]*)+$", max_length=500)] = "/"


class Link(Model):
    url: str


class ProviderChoice(Model):
    id: str
    name: str


class SignInBeginning(Model):
    tenant_id: Id = DEFAULT_TENANT
    provider_id: Id
    path: Annotated[str, StringConstraints(pattern=r"^/[!-~]*$", max_length=1000)] = "/"
    """The page to open afterwards."""


class ProviderAnswer(Model):
    path: str
    """The path that the provider redirected to. The other fields come from that URL's query."""
    state: str
    code: Annotated[str, StringConstraints(max_length=8000)] = ""
    error: str = ""


@public_router.post("/sign-in")
async def sign_in(
    services: ServicesDep, request: Request, response: Response, body: SignInRequest
) -> Me:
    """Sets an HttpOnly cookie. Here and with that cookie, send `X-Requested-With: portal`."""
    cookies.require_csrf_header(request)
    async with services.database.transaction() as tx:
        secret = await (
            sign_ins.with_code(tx, body.code) if body.code else sign_ins.with_token(tx, body.token)
        )
        person = await sign_ins.authenticate(tx, secret)
    cookies.set_session(response, services, secret)
    return await get_me(person)


@router.post("/sign-out", status_code=204)
async def sign_out(services: ServicesDep, request: Request, response: Response) -> None:
    if secret := cookies.get_session(request, services):
        async with services.database.transaction() as tx:
            await sign_ins.end(tx, secret)
    cookies.set_session(response, services, None)


@router.post("/sign-in-links", status_code=201)
async def create_sign_in_link(
    services: ServicesDep, request: Request, body: LinkRequest | None = None
) -> Link:
    """It signs a browser in as you, once, within an hour."""
    if not (token := routing.bearer_token(request)):
        raise Forbidden("Only a token makes a link, so that a cookie cannot renew itself.")
    async with services.database.transaction() as tx:
        return Link(
            url=await sign_ins.link(tx, token, services.public_url, body.path if body else "/")
        )


@public_router.get("/sign-in/providers")
async def list_sign_in_providers(
    services: ServicesDep, tenant_id: Annotated[Id, Query(alias="tenantId")] = DEFAULT_TENANT
) -> Listing[ProviderChoice]:
    providers = await services.oidc.providers(tenant_id)
    choices = [ProviderChoice(id=each.id, name=each.spec.name) for each in providers]
    return Listing(items=choices, next_cursor=None)


@public_router.post("/sign-in/begin")
async def begin_sign_in(
    services: ServicesDep, request: Request, response: Response, body: SignInBeginning
) -> Link:
    """Gives the provider's page."""
    cookies.require_csrf_header(request)
    url, attempt = await services.oidc.begin(body.tenant_id, body.provider_id, body.path)
    cookies.set_attempt(response, services, attempt)
    return Link(url=url)


@public_router.post("/sign-in/finish")
async def finish_sign_in(
    services: ServicesDep, request: Request, response: Response, body: ProviderAnswer
) -> Link:
    """Sets the Portal's cookie, and gives the page that was asked for."""
    cookies.require_csrf_header(request)
    attempt = services.oidc.attempt(cookies.get_attempt(request, services), body.path, body.state)
    if not body.code:
        raise Unauthenticated(f"The identity provider answered {body.error[:64]!r}. Try again.")
    cookies.set_session(response, services, await services.oidc.finish(attempt, body.code))
    cookies.set_attempt(response, services, None)
    return Link(url=services.public_url + attempt.path)
