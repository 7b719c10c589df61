"""Tables for tenants, users, identity providers, tokens, agent keys, sign-ins and OAuth clients."""

from datetime import datetime
from enum import StrEnum
from typing import Any, Self

from pydantic import Field, model_validator
from sqlalchemy import Identity, Index, UniqueConstraint
from sqlalchemy.orm import Mapped, mapped_column

from orchestrator.domain.model import EmailAddress, Id, Model
from orchestrator.identity.oidc.spec import Groups, IdentityProviderSpec, ProviderClaims, Roles
from orchestrator.infra.db.tables import Table, Typed, belongs_to, deleted_with
from orchestrator.infra.resources.resource import Spec
from orchestrator.infra.resources.tables import ResourceRow


class Tenant(Table):
    __tablename__ = "tenants"

    id: Mapped[str] = mapped_column(primary_key=True)
    seq: Mapped[int] = mapped_column(Identity())
    created_at: Mapped[datetime]


class UserSpec(Spec):
    """A user is the account of a person or a service."""

    id: Id = Field(description="The user's id, such as a login or an e-mail address.")
    roles: Roles = Field(
        [],
        description="What the user may do. At least one is needed, unless an identity provider "
        "gives them.",
    )
    groups: Groups = Field([], description="Groups that approval policies and rules can name.")
    email: EmailAddress | None = Field(
        None,
        description="Where their mail goes. Without it, the address that their provider has "
        "verified is used.",
    )
    identity_provider: Id | None = Field(
        None,
        description="The provider where the user signs in. It then decides their roles and groups.",
    )

    @model_validator(mode="after")
    def _has_a_role(self) -> Self:
        if not self.roles and not self.identity_provider:
            raise ValueError("give at least one of `roles`, or an `identityProvider`")
        return self


class IdentityProvider(ResourceRow):
    __tablename__ = "identity_providers"

    spec: Mapped[IdentityProviderSpec] = mapped_column(Typed(IdentityProviderSpec))


class User(ResourceRow):
    __tablename__ = "users"

    spec: Mapped[UserSpec] = mapped_column(Typed(UserSpec))
    labels: Mapped[list[str]]
    """The labels that are matched against an approval's audience."""
    subject: Mapped[str | None]
    """A digest of their account at the provider, since an e-mail address can be reassigned."""
    vouched: Mapped[ProviderClaims | None] = mapped_column(Typed(ProviderClaims))

    @property
    def email(self) -> str | None:
        return self.spec.email or (self.vouched.email if self.vouched else None)

    @classmethod
    def constraints(cls) -> tuple[Any, ...]:
        return (
            Index(None, "labels", postgresql_using="gin"),
            UniqueConstraint("tenant_id", "subject"),
        )


class DeletedId(Table):
    """A deleted user or agent. Its remaining data is kept under `alias`."""

    __tablename__ = "deleted_ids"
    __table_args__ = (Index(None, "tenant_id", "id"),)

    tenant_id: Mapped[str] = mapped_column(primary_key=True)
    alias: Mapped[str] = mapped_column(primary_key=True)
    resource: Mapped[str]
    id: Mapped[str]
    deleted_at: Mapped[datetime]
    is_detached: Mapped[bool]
    """Whether its rows have moved to the alias."""


def _cascade_from(table: str, column: str) -> tuple[Any, ...]:
    return (deleted_with(table, column, is_deferred=True), Index(None, "tenant_id", column))


class _Bearer(Table):
    __abstract__ = True

    id: Mapped[str] = mapped_column(primary_key=True)
    seq: Mapped[int] = mapped_column(Identity())
    tenant_id: Mapped[str]
    user_id: Mapped[str]
    digest: Mapped[str] = mapped_column(unique=True)
    created_at: Mapped[datetime]
    expires_at: Mapped[datetime | None]


class Token(_Bearer):
    __tablename__ = "tokens"
    __table_args__ = _cascade_from("users", "user_id")


class ConnectedClient(Model):
    """The MCP client that a user allowed, and the request that they answered."""

    id: str
    name: str
    host: str | None = None
    secret_digest: str | None = None
    redirect_uri: str
    code_challenge: str
    token_digest: str | None = None
    """The token that the user had signed in with, if it was not their identity provider."""
    identity_provider: str | None = None
    """Otherwise, the provider that had signed them in."""
    consent_id: str | None = None


class AgentKey(_Bearer):
    """A key that an administrator made or, if it has a `client`, a connection made by OAuth."""

    __tablename__ = "agent_keys"
    is_configuration = True
    __table_args__ = (*_cascade_from("users", "user_id"), *_cascade_from("agents", "agent_id"))

    agent_id: Mapped[str]
    created_by: Mapped[str]
    client: Mapped[ConnectedClient | None] = mapped_column(Typed(ConnectedClient))
    refreshed_at: Mapped[datetime | None]
    """When the connection last got tokens. Null until its code is exchanged."""


class ClientTokenKind(StrEnum):
    CODE = "code"
    ACCESS = "access"
    REFRESH = "refresh"


class ClientToken(Table):
    __tablename__ = "client_tokens"
    is_configuration = True

    digest: Mapped[str] = mapped_column(primary_key=True)
    key_id: Mapped[str] = mapped_column(belongs_to("agent_keys.id"), index=True)
    kind: Mapped[ClientTokenKind]
    expires_at: Mapped[datetime]
    used_at: Mapped[datetime | None]


class AllowedClient(Table):
    """A registered OAuth client that some user has allowed."""

    __tablename__ = "allowed_clients"

    digest: Mapped[str] = mapped_column(primary_key=True)
    """The digest of its id."""
    used_at: Mapped[datetime]


class SignIn(_Bearer):
    """A browser's cookie, or the code in a link that is exchanged for one."""

    __tablename__ = "sign_ins"
    __table_args__ = _cascade_from("users", "user_id")

    is_link: Mapped[bool]
    token_digest: Mapped[str | None]
    """The sign-in ends when this token is revoked."""
