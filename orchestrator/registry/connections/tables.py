"""Tables for connections, consents that are under way, and our clients at providers."""

from datetime import datetime

from sqlalchemy import Identity, Index
from sqlalchemy.orm import Mapped, mapped_column

from orchestrator.infra.db.tables import Table, deleted_with


class ServerConnection(Table):
    __tablename__ = "server_connections"
    __table_args__ = (
        deleted_with("mcp_servers", "server_id"),
        deleted_with("users", "account_id"),
        Index(None, "tenant_id", "server_id"),
        Index(None, "tenant_id", "account_id"),
    )
    is_configuration = True

    id: Mapped[str] = mapped_column(primary_key=True)
    seq: Mapped[int] = mapped_column(Identity())
    key: Mapped[str] = mapped_column(unique=True)
    tenant_id: Mapped[str]
    server_id: Mapped[str]
    server_name: Mapped[str]
    account_id: Mapped[str | None]
    """The user's own account, or the service that acts for them. None for the tenant's."""
    user_id: Mapped[str | None]
    issuer: Mapped[str]
    consent_id: Mapped[str]
    """It changes with each consent, and stays the same through a refresh."""
    scopes: Mapped[list[str]]
    wanted_scopes: Mapped[list[str]]
    """What the server has asked for since, which the next consent adds."""
    secrets: Mapped[bytes | None]
    """The tokens, with their provider and client. None once the provider has ended the grant."""
    created_at: Mapped[datetime]
    refreshed_at: Mapped[datetime | None]


class PendingConsent(Table):
    __tablename__ = "pending_consents"
    __table_args__ = (
        deleted_with("mcp_servers", "server_id"),
        deleted_with("users", "account_id"),
        Index(None, "tenant_id", "account_id"),
    )

    state_digest: Mapped[str] = mapped_column(primary_key=True)
    cookie_digest: Mapped[str]
    tenant_id: Mapped[str]
    server_id: Mapped[str]
    account_id: Mapped[str]
    """Who began it."""
    user_id: Mapped[str]
    key: Mapped[str]
    """The key of the connection that it makes."""
    needs_sign_in: Mapped[bool]
    """Whether it began in the Portal, so that the browser must still be signed in."""
    secrets: Mapped[bytes | None]
    expires_at: Mapped[datetime]


class ServerClient(Table):
    """It outlives a change of the server's URL, to keep a client secret from a new issuer."""

    __tablename__ = "server_clients"
    __table_args__ = (deleted_with("mcp_servers", "server_id"),)

    tenant_id: Mapped[str] = mapped_column(primary_key=True)
    server_id: Mapped[str] = mapped_column(primary_key=True)
    secrets: Mapped[bytes | None]
