"""What callers store between the steps of OAuth."""

from datetime import datetime
from typing import Literal, TypeAlias

from pydantic import ConfigDict, Field

from orchestrator.domain.clock import now, seconds_until
from orchestrator.domain.model import Model

AuthMethod: TypeAlias = Literal["client_secret_basic", "client_secret_post", "none"]
Reach: TypeAlias = Literal["public", "https", "any"]
"""Which discovered addresses may be used: public HTTPS ones, any HTTPS ones, or plain HTTP too."""

_REFRESH_AHEAD_SECONDS = 60


class _Secret(Model):
    model_config = ConfigDict(hide_input_in_errors=True)


class Provider(Model):
    """An MCP server's authorization server."""

    resource: str
    issuer: str
    """The identifier under which we found it. Clients and tokens are bound to this."""
    declared_issuer: str
    """What it calls itself, and so sends as `iss`. It differs only at a few providers."""
    reach: Reach
    authorization_endpoint: str
    token_endpoint: str
    registration_endpoint: str | None = None
    revocation_endpoint: str | None = None
    scopes: tuple[str, ...] = ()
    """What the MCP server asks for by default."""
    supported_scopes: tuple[str, ...] = ()
    auth_methods: tuple[str, ...] = ()
    sends_iss: bool = False
    takes_client_documents: bool = False


class Client(_Secret):
    kind: Literal["configured", "document", "registered"]
    issuer: str
    id: str
    secret: str | None = Field(None, repr=False)
    secret_expires_at: datetime | None = None
    auth_method: AuthMethod
    redirect_uri: str

    def fits(self, provider: Provider, redirect_uri: str) -> bool:
        has_expired = self.secret_expires_at is not None and self.secret_expires_at <= now()
        is_same = (self.issuer, self.redirect_uri) == (provider.issuer, redirect_uri)
        return is_same and not has_expired


class Authorization(_Secret):
    """One request for consent."""

    url: str = Field(repr=False)
    state: str = Field(repr=False)
    verifier: str = Field(repr=False)
    scopes: tuple[str, ...]


class Tokens(_Secret):
    access_token: str = Field(repr=False)
    refresh_token: str | None = Field(None, repr=False)
    issued_at: datetime = Field(default_factory=now)
    expires_at: datetime | None = None
    scopes: tuple[str, ...] = ()
    requested_scopes: tuple[str, ...] = ()
    consented_at: datetime = Field(default_factory=now)
    step_ups: int = 0
    """How many consents in quick succession have added scopes."""

    @property
    def is_expiring(self) -> bool:
        if self.expires_at is None:
            return False
        lifetime = (self.expires_at - self.issued_at).total_seconds()
        return seconds_until(self.expires_at) <= min(_REFRESH_AHEAD_SECONDS, lifetime / 2)
