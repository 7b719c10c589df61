"""The `auth` settings of an MCP server that people connect to by OAuth."""

from dataclasses import dataclass, field
from typing import Annotated, Literal

from pydantic import Field, StringConstraints, field_validator, model_validator

from orchestrator.domain.json import digest
from orchestrator.domain.model import Model
from orchestrator.infra.clients.mcp import HttpServer
from orchestrator.infra.templates import paths_in
from orchestrator.registry.credentials.placeholders import are_all_credentials

Per = Literal["user", "tenant"]
_Text = Annotated[
    str, StringConstraints(strip_whitespace=True, pattern=r"^[ -~]+$", max_length=2000)
]
_Scope = Annotated[str, StringConstraints(pattern=r"^[!#-\[\]-~]+$", max_length=500)]


class OAuth(Model):
    type: Literal["oauth"] = Field(
        description="People connect an account at the server's OAuth provider."
    )
    per: Per = Field(
        "user",
        description="Whether each user connects their own account, or an administrator one for "
        "everybody.",
    )
    client_id: _Text | None = Field(
        None, description="Needed only if the provider lets no client register itself."
    )
    client_secret: _Text | None = Field(
        None, repr=False, description="That client's secret. It is never shown again."
    )
    scopes: list[_Scope] | None = Field(
        None, max_length=100, description="By default, those that the server asks for."
    )

    @field_validator("client_id", "client_secret")
    @classmethod
    def _names_only_credentials(cls, text: str | None) -> str | None:
        if not are_all_credentials(paths_in(text)):
            raise ValueError("a placeholder here must be {{secrets.NAME}} or {{env.NAME}}")
        return text

    @model_validator(mode="after")
    def _secret_has_an_id(self) -> "OAuth":
        if self.client_secret and not self.client_id:
            raise ValueError("a `clientSecret` needs its `clientId`")
        return self


@dataclass(frozen=True, kw_only=True)
class OAuthServer(HttpServer):
    auth: OAuth = field(repr=False, compare=False)
    tenant_id: str
    id: str
    name: str
    added_by: str = field(compare=False)


def binding_of(url: str, auth: OAuth) -> str:
    """Returns a digest of what tokens are made for. They are used only while it is the same."""
    return digest([url, auth.per, auth.client_id])
