"""The `auth` settings: how a token is fetched, and where it goes in a request."""

from typing import Annotated, Literal, Self

from pydantic import Field, StringConstraints, model_validator

from orchestrator.domain.model import Model
from orchestrator.infra.templates import Path, paths_in
from orchestrator.registry.credentials.placeholders import are_all_credentials
from orchestrator.registry.tools.http.spec import (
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
    method: Method = Field("POST", description="The HTTP method.")


class TokenExtraction(Model):
    response_format: Literal["json", "text"] = Field(
        "json", description="Whether the response is JSON, or the bare token."
    )
    token_path: _JsonPath = Field("$.access_token", description="A JSONPath to the token.")
    expires_path: _JsonPath | None = Field(None, description="A JSONPath to the token's lifetime.")


class TokenPlace(Model):
    location: Literal["header", "query"] = Field(
        "header", description="Whether the token goes in a header or in the query."
    )
    name: str = Field(
        "Authorization",
        pattern=r"^[A-Za-z0-9_.-]+$",
        max_length=128,
        description="The name of that header or parameter.",
    )
    format: str | None = Field(
        None,
        pattern=r"^[ -~]*\{token\}[ -~]*$",
        max_length=200,
        description="The value around the token. By default, Bearer {token} in a header and "
        "{token} in the query.",
    )


class TokenExchange(Model):
    type: Literal["token_exchange"] = Field(
        description="A token is fetched with a request that you describe."
    )
    request: TokenFetch = Field(description="The request that fetches the token.")
    extract: TokenExtraction = Field(
        TokenExtraction(), description="Where the token is in the response."
    )
    apply: TokenPlace = Field(TokenPlace(), description="Where the token goes in later requests.")
    cache_ttl: int | None = Field(
        None,
        gt=0,
        le=86_400,
        description="How many seconds a token is kept. By default, as the endpoint says, or else "
        "50 minutes.",
    )
    refresh_on: list[_RefusingStatus] = Field(
        [401],
        max_length=6,
        description="After one of these statuses, the request is sent once more with a new token.",
    )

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
    type: Literal["oauth2_client_credentials"] = Field(
        description="A token is fetched with OAuth 2.0 client credentials."
    )
    token_url: UrlTemplate = Field(description="The provider's token endpoint.")
    client_id: _Text = Field(description="The client's id.")
    client_secret: _Text = Field(description="The client's secret, usually as {{secrets.NAME}}.")
    scope: _Text | None = Field(None, description="The scopes to ask for, separated by spaces.")
    audience: _Text | None = Field(
        None, description="The API that the token is for, as Auth0 asks for it."
    )
    resource: _Text | None = Field(
        None, description="The API that the token is for, as RFC 8707 asks for it."
    )
    creds_location: Literal["basic_header", "body"] = Field(
        "basic_header",
        description="Whether the id and secret are sent in a Basic header or in the body.",
    )
    cache_ttl: int | None = Field(
        None,
        gt=0,
        le=86_400,
        description="How many seconds a token is kept. By default, as the endpoint says, or else "
        "50 minutes.",
    )
    refresh_on: list[_RefusingStatus] = Field(
        [401],
        max_length=6,
        description="After one of these statuses, the request is sent once more with a new token.",
    )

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
    if not are_all_credentials(paths):
        raise ValueError("a placeholder in `auth` must be {{secrets.NAME}} or {{env.NAME}}")
