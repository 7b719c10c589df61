"""Keeps an authorization request in the browser that began it, until its user answers.

It is sealed in a cookie. So its link is useless in another browser, and strangers store nothing.
"""

import secrets
from datetime import timedelta
from typing import Self

from starlette.requests import Request
from starlette.responses import Response

from orchestrator.api import cookies
from orchestrator.api.services import Services
from orchestrator.domain.clock import now
from orchestrator.domain.errors import Conflict, Forbidden, NotFound
from orchestrator.domain.model import Model
from orchestrator.domain.principals import Principal
from orchestrator.identity.oauth import addresses
from orchestrator.identity.oauth.errors import OAuthProblem
from orchestrator.identity.tables import ConnectedClient

LIFETIME = timedelta(minutes=15)
MAX_PER_BROWSER = 4
# Browsers drop a cookie of over 4,096 bytes. This leaves room for its name and its user.
_MAX_SEALED_BYTES = 3600
_KIND = "consent"


class Consent(Model):
    id: str
    expires_at: float
    agent_id: str
    client: ConnectedClient
    state: str | None = None
    user: tuple[str, str] | None = None
    """The tenant and id of the first person who was shown it."""

    def shown_to(self, user: Principal) -> Self:
        return self.model_copy(update={"user": (user.tenant_id, user.id)})

    def answer_url(self, issuer: str, **answer: str) -> str:
        values = answer | {"state": self.state, "iss": issuer}
        return addresses.with_query(self.client.redirect_uri, values)


def new(agent_id: str, client: ConnectedClient, state: str | None) -> Consent:
    id, expires_at = secrets.token_urlsafe(12), (now() + LIFETIME).timestamp()
    return Consent(id=id, expires_at=expires_at, agent_id=agent_id, client=client, state=state)


def begin(request: Request, response: Response, services: Services, consent: Consent) -> None:
    if len(_seal(services, consent)) > _MAX_SEALED_BYTES:
        raise OAuthProblem("`client_id`, `redirect_uri` and `state` may have about 2,000 bytes.")
    # Browsers send the oldest first. Too many would make every request too large.
    for id in list(cookies.get_consents(request, services))[: 1 - MAX_PER_BROWSER]:
        end(response, services, id)
    save(response, services, consent)


def save(response: Response, services: Services, consent: Consent) -> None:
    cookies.set_consent(response, services, consent.id, _seal(services, consent), LIFETIME)


def end(response: Response, services: Services, id: str) -> None:
    cookies.set_consent(response, services, id, None, LIFETIME)


def read(request: Request, services: Services, id: str, user: Principal) -> Consent:
    sealed = cookies.get_consents(request, services).get(id, "")
    try:
        fields = services.keyring.unseal((sealed + "=" * (-len(sealed) % 4)).encode()).get(_KIND)
    except Conflict:
        fields = None
    consent = Consent.model_validate(fields) if fields else None
    if consent is None or consent.id != id or consent.expires_at <= now().timestamp():
        raise NotFound(
            "This request was begun in another browser, has been answered, or has expired. "
            "Connect again from your MCP client.",
            code="consent_unknown",
        )
    if consent.user not in (None, (user.tenant_id, user.id)):
        raise Forbidden(
            "This request was begun by another user. Connect again from your MCP client.",
            code="consent_of_another_user",
        )
    return consent


def _seal(services: Services, consent: Consent) -> str:
    return (services.keyring.seal({_KIND: consent.dump()}) or b"").decode().rstrip("=")
