"""Builds the JSON that OAuth clients read, with the MCP SDK's models. It is slow to import."""

from mcp.shared.auth import (
    OAuthClientInformationFull,
    OAuthMetadata,
    OAuthToken,
    ProtectedResourceMetadata,
)
from pydantic import BaseModel

from orchestrator.domain.clock import now
from orchestrator.domain.json import JsonObject
from orchestrator.identity.oauth import addresses
from orchestrator.identity.oauth.client_tokens import ACCESS_LIFETIME, TokenPair
from orchestrator.identity.oauth.clients import GRANT_TYPES, Client
from orchestrator.identity.oauth.registration import AUTH_METHODS


def resource_metadata(public_url: str, agent_id: str) -> JsonObject:
    fields = {
        "resource": addresses.resource_of(public_url, agent_id),
        "authorization_servers": [public_url],
    }
    return _dump(ProtectedResourceMetadata, fields) | fields


def server_metadata(public_url: str) -> JsonObject:
    fields = {
        "issuer": public_url,
        "authorization_endpoint": f"{public_url}/oauth/authorize",
        "token_endpoint": f"{public_url}/oauth/token",
        "registration_endpoint": f"{public_url}/oauth/register",
        "revocation_endpoint": f"{public_url}/oauth/revoke",
        "response_modes_supported": ["query"],
        "grant_types_supported": GRANT_TYPES,
        "token_endpoint_auth_methods_supported": AUTH_METHODS,
        "revocation_endpoint_auth_methods_supported": AUTH_METHODS,
        "code_challenge_methods_supported": ["S256"],
        "client_id_metadata_document_supported": True,
        "authorization_response_iss_parameter_supported": True,
    }
    # Clients compare the issuer with `iss` as text, and the model would normalise it.
    return _dump(OAuthMetadata, fields) | {"issuer": public_url}


def registration(client: Client, method: str, secret: str | None) -> JsonObject:
    fields = {
        "client_id": client.id,
        "client_id_issued_at": int(now().timestamp()),
        "client_name": client.name,
        "client_secret": secret,
        "client_secret_expires_at": 0 if secret else None,
        "token_endpoint_auth_method": method,
        "grant_types": GRANT_TYPES,
    }
    return _dump(OAuthClientInformationFull, fields) | {"redirect_uris": client.redirect_uris}


def tokens(pair: TokenPair) -> JsonObject:
    fields = {
        "access_token": pair.access,
        "refresh_token": pair.refresh,
        "expires_in": int(ACCESS_LIFETIME.total_seconds()),
    }
    return _dump(OAuthToken, fields)


def _dump(model: type[BaseModel], fields: JsonObject) -> JsonObject:
    return model.model_validate(fields).model_dump(mode="json", exclude_none=True)
