"""The `auth` settings: how a token is fetched, and where it goes in a request."""

from typing import Annotated, Literal, Self

from pydantic import Field, StringConstraints, model_validator

from orchestrator.domain.model import Model
from orchestrator.infra.templates import Path, paths_in
from orchestrator.registry.tools.http.spec import (
    CREDENTIAL_ROOTS,
    FRAMING_HEADERS,
    Method,
    RequestSpec,
    UrlTemplate,
    refuse_literal_secrets,
)

_Text = Annotated[str, StringConstraints(min_length=1, max_length=2000)]
_JsonPath = Annotated[str, StringConstraints(pattern=r"^\$(\.[\w-]+|\[\d+\])+$", max_length=200)]
# The request is resent after these statuses, so each must mean that it was not processed.
_RefusingStatus = Literal[400, 401, 403, 419, 440, 498]


class TokenFetch(RequestSpec):
    method: Method = "POST"


class TokenExtraction(Model):
    response_format: Literal["json", "text"] = "json"
    token_path: _JsonPath = "$.access_token"
    expires_path: _JsonPath | None = None


class TokenPlace(Model):
    location: Literal["header", "query"] = "header"
    name: str = Field("Authorization", pattern=r"^[A-Za-z0-9_.-]+$", max_length=128)
    format: str | None = Field(None, pattern=r"^[ -~]*\{token\}[ -~]*$", max_length=200)


class TokenExchange(Model):
    type: Literal["token_exchange"]
    request: TokenFetch
    extract: TokenExtraction = TokenExtraction()
    apply: TokenPlace = TokenPlace()
    cache_ttl: int | None = Field(None, gt=0, le=86_400)
    refresh_on: list[_RefusingStatus] = Field([401], max_length=6)

    @model_validator(mode="after")
    def _is_usable(self) -> Self:
        _require_credentials(self.paths)
        refuse_literal_secrets((self.request.body or {}).items())
        if self.apply.location == "header" and self.apply.name.lower() in FRAMING_HEADERS:
            raise ValueError(f"a token cannot go in the header {self.apply.name}; choose another")
        return self

    @property
    def paths(self) -> set[Path]:
        return self.request.paths


class ClientCredentials(Model):
    type: Literal["oauth2_client_credentials"]
    token_url: UrlTemplate
    client_id: _Text
    client_secret: _Text
    scope: _Text | None = None
    audience: _Text | None = None
    """The API that the token is for, as Auth0 asks for it."""
    resource: _Text | None = None
    """The API that the token is for, as RFC 8707 asks for it."""
    creds_location: Literal["basic_header", "body"] = "basic_header"
    cache_ttl: int | None = Field(None, gt=0, le=86_400)
    refresh_on: list[_RefusingStatus] = Field([401], max_length=6)

    @model_validator(mode="after")
    def _is_usable(self) -> Self:
        refuse_literal_secrets([("clientSecret", self.client_secret)])
        _require_credentials(self.paths)
        return self

    @property
    def request(self) -> TokenFetch:
        """The token request (RFC 6749, 4.4.2). The Basic header is added when it is sent."""
        body = {"grant_type": "client_credentials", "scope": self.scope}
        body |= {"audience": self.audience, "resource": self.resource}
        if self.creds_location == "body":
            body |= {"client_id": self.client_id, "client_secret": self.client_secret}
        return TokenFetch(url=self.token_url, body_type="form", body=body)

    @property
    def extract(self) -> TokenExtraction:
        return TokenExtraction(expires_path="$.expires_in")

    @property
    def apply(self) -> TokenPlace:
        return TokenPlace()

    @property
    def paths(self) -> set[Path]:
        return self.request.paths | paths_in([self.client_id, self.client_secret])


Auth = Annotated[ClientCredentials | TokenExchange, Field(discriminator="type")]


def _require_credentials(paths: set[Path]) -> None:
    if any(len(path) != 2 or path[0] not in CREDENTIAL_ROOTS for path in paths):
        raise ValueError("a placeholder in `auth` must be {{secrets.NAME}} or {{env.NAME}}")
