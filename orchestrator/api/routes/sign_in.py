"""Routes that sign in to the Portal with a token or a one-time link, and sign out."""

from typing import Annotated

from fastapi import Request, Response
from pydantic import StringConstraints

from orchestrator.api import cookies, entry
from orchestrator.api.routes.access import Me, get_me
from orchestrator.api.services import Use
from orchestrator.domain.errors import Forbidden
from orchestrator.domain.model import Model
from orchestrator.identity import sign_ins

router = entry.router("access")
open_router = entry.router("access", entry.OpenRoute)


class SignInRequest(Model):
    """Either a token, or the code from a link."""

    token: str = ""
    code: str | None = None


class LinkRequest(Model):
    path: Annotated[str, StringConstraints(pattern=r"^(/[\w.-]*)+$", max_length=500)] = "/"


class Link(Model):
    url: str


@open_router.post("/sign-in")
async def sign_in(use: Use, request: Request, response: Response, body: SignInRequest) -> Me:
    """Sets an HttpOnly cookie. Here and with that cookie, send `X-Requested-With: portal`."""
    cookies.require_own_page(request)
    async with use.database.transaction() as tx:
        secret = await (
            sign_ins.with_code(tx, body.code) if body.code else sign_ins.with_token(tx, body.token)
        )
        person = await sign_ins.authenticate(tx, secret)
    cookies.keep(response, use, secret)
    return await get_me(person)


@router.post("/sign-out", status_code=204)
async def sign_out(use: Use, request: Request, response: Response) -> None:
    if secret := cookies.secret_in(request, use):
        async with use.database.transaction() as tx:
            await sign_ins.end(tx, secret)
    cookies.keep(response, use, None)


@router.post("/sign-in-links", status_code=201)
async def create_sign_in_link(use: Use, request: Request, body: LinkRequest | None = None) -> Link:
    """It signs a browser in as you, once, within an hour."""
    if not (token := entry.bearer_token(request)):
        raise Forbidden("Only a token makes a link, so that a cookie cannot renew itself.")
    async with use.database.transaction() as tx:
        return Link(url=await sign_ins.link(tx, token, use.public_url, body.path if body else "/"))
