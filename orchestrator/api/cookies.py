"""The Portal's session cookie, and the short-lived cookies of sign-in attempts and consents."""

import re
from datetime import timedelta
from urllib.parse import unquote

from fastapi import Request, Response

from orchestrator.api.services import Services
from orchestrator.domain.errors import Conflict, Forbidden
from orchestrator.domain.principals import Principal
from orchestrator.identity import sign_ins
from orchestrator.identity.oidc.sign_in import ATTEMPT_LIFETIME
from orchestrator.identity.tokens import digest_of
from orchestrator.registry.connections import consents

CSRF_HEADER = "x-requested-with"
PERSON_HEADER = "x-signed-in-as"


def get_session(request: Request, services: Services) -> str | None:
    secret = request.cookies.get(_name(services))
    if secret and request.method != "GET":
        require_csrf_header(request)
    return secret


def require_csrf_header(request: Request) -> None:
    """Prevents CSRF. Another origin cannot set the header, since its preflight is refused."""
    if request.headers.get(CSRF_HEADER) != "portal":
        raise Forbidden("Send `X-Requested-With: portal`, or use a bearer token.", code="csrf")


def require_person_shown(request: Request, person: Principal) -> None:
    """Refuses a request from a tab that shows someone other than who is now signed in.

    Tabs share the cookie, so each one sends the user that it shows, as TENANT/ID.
    """
    shown = request.headers.get(PERSON_HEADER)
    if shown is not None and [*map(unquote, shown.split("/"))] != [person.tenant_id, person.id]:
        raise Conflict(
            "This browser has signed in as someone else, so nothing was done. Reload the page.",
            code="signed_in_as_another",
        )


def set_session(response: Response, services: Services, secret: str | None) -> None:
    """Sets the session cookie, or removes it if `secret` is None."""
    _set(response, services, _name(services), secret, sign_ins.LIFETIME)


def get_attempt(request: Request, services: Services) -> str:
    return request.cookies.get(f"{_name(services)}-attempt", "")


def set_attempt(response: Response, services: Services, sealed: str | None) -> None:
    _set(response, services, f"{_name(services)}-attempt", sealed, ATTEMPT_LIFETIME)


def get_consents(request: Request, services: Services) -> dict[str, str]:
    """Returns the sealed authorization requests of this browser, by id."""
    pattern = re.compile(rf"{_name(services)}-consent-([\w-]+)", re.ASCII)
    found = ((pattern.fullmatch(name), sealed) for name, sealed in request.cookies.items())
    return {match[1]: sealed for match, sealed in found if match}


def set_consent(
    response: Response, services: Services, id: str, sealed: str | None, lasts: timedelta
) -> None:
    _set(response, services, f"{_name(services)}-consent-{id}", sealed, lasts)


def get_connecting(request: Request, services: Services, state: str) -> str:
    return request.cookies.get(_connecting_name(services, state), "")


def set_connecting(response: Response, services: Services, state: str, secret: str | None) -> None:
    _set(response, services, _connecting_name(services, state), secret, consents.LIFETIME)


def _connecting_name(services: Services, state: str) -> str:
    """Each consent at an MCP server's provider has its own cookie, so two tabs can connect."""
    return f"{_name(services)}-connecting-{digest_of(state)[:8]}"


def _set(
    response: Response, services: Services, name: str, secret: str | None, lasts: timedelta
) -> None:
    response.set_cookie(
        name,
        secret or "",
        max_age=int(lasts.total_seconds()) if secret else 0,
        httponly=True,
        secure=_is_https(services),
        samesite="lax",  # A link in a notification must open already signed in.
    )


def _name(services: Services) -> str:
    """Returns a name unique to this server, since browsers share cookies between ports."""
    prefix = "__Host-" if _is_https(services) else ""
    return f"{prefix}orchestrator-{services.keyring.mac('', purpose='cookie name')[:8]}"


def _is_https(services: Services) -> bool:
    return services.public_url.startswith("https:")
