"""Encrypts a connection's tokens, and manages the OAuth client that it uses at its provider."""

from pydantic import BaseModel
from sqlalchemy import delete

from orchestrator.infra.clients import oauth
from orchestrator.infra.db.database import Tx
from orchestrator.infra.keyring import Keyring
from orchestrator.infra.templates import Template, paths_in
from orchestrator.registry.connections.spec import OAuthServer
from orchestrator.registry.connections.tables import ServerClient
from orchestrator.registry.credentials.resolver import CredentialResolver, StaticScope
from orchestrator.registry.credentials.secrets import Secrets


class Grant(BaseModel):
    """Tokens are refreshed and revoked only at the provider that made them."""

    provider: oauth.Provider
    client: oauth.Client
    tokens: oauth.Tokens


def seal(keyring: Keyring, value: BaseModel) -> bytes | None:
    return keyring.seal(value.model_dump(mode="json"))


def unseal_grant(keyring: Keyring, sealed: bytes) -> Grant:
    return Grant.model_validate(keyring.unseal(sealed))


async def forget_client(
    tx: Tx, keyring: Keyring, tenant_id: str, server_id: str, rejected: oauth.Client
) -> None:
    """Makes the next consent register again, since the provider has forgotten this client."""
    stored = await tx.get(ServerClient, (tenant_id, server_id))
    if (
        stored
        and rejected.kind == "registered"
        and keyring.unseal(stored.secrets)["id"] == rejected.id
    ):
        await tx.execute(delete(ServerClient).filter_by(tenant_id=tenant_id, server_id=server_id))


async def configured_client(
    resolver: CredentialResolver, server: OAuthServer
) -> tuple[str | None, str | None]:
    """Returns the client's id and secret. A user's own credentials cannot replace them."""
    templates = [server.auth.client_id, server.auth.client_secret]
    values = await Secrets(resolver, StaticScope(server.tenant_id)).values(paths_in(templates))
    client_id, secret = (text and Template(text).text(values) for text in templates)
    return client_id, secret
