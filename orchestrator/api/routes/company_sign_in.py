"""Routes that the Portal calls before and after an OIDC sign-in at an identity provider."""

from typing import Annotated

from fastapi import Query, Request, Response
from pydantic import StringConstraints

from orchestrator.api import cookies, entry
from orchestrator.api.lists import Listing
from orchestrator.api.routes.sign_in import Link
from orchestrator.api.services import Use
from orchestrator.domain.errors import Unauthenticated
from orchestrator.domain.model import Id, Model
from orchestrator.domain.people import DEFAULT_TENANT

router = entry.router("access", entry.OpenRoute)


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


@router.get("/sign-in/providers")
async def list_sign_in_providers(
    use: Use, tenant_id: Annotated[Id, Query(alias="tenantId")] = DEFAULT_TENANT
) -> Listing[ProviderChoice]:
    providers = await use.company.providers(tenant_id)
    choices = [ProviderChoice(id=each.id, name=each.spec.name) for each in providers]
    return Listing(items=choices, next_cursor=None)


@router.post("/sign-in/begin")
async def begin_sign_in(
    use: Use, request: Request, response: Response, body: SignInBeginning
) -> Link:
    """Gives the provider's page."""
    cookies.require_own_page(request)
    url, attempt = await use.company.begin(body.tenant_id, body.provider_id, body.path)
    cookies.keep_attempt(response, use, attempt)
    return Link(url=url)


@router.post("/sign-in/finish")
async def finish_sign_in(
    use: Use, request: Request, response: Response, body: ProviderAnswer
) -> Link:
    """Sets the Portal's cookie, and gives the page that was asked for."""
    cookies.require_own_page(request)
    attempt = use.company.attempt(cookies.attempt_in(request, use), body.path, body.state)
    if not body.code:
        raise Unauthenticated(f"The identity provider answered {body.error[:64]!r}. Try again.")
    cookies.keep(response, use, await use.company.finish(attempt, body.code))
    cookies.keep_attempt(response, use, None)
    return Link(url=use.public_url + attempt.path)
