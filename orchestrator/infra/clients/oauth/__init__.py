"""The OAuth client for MCP servers. It stores nothing: callers keep the values that it returns."""

from orchestrator.infra.clients.oauth.discovery import discover
from orchestrator.infra.clients.oauth.errors import (
    ClientRejected,
    ConsentRefused,
    GrantEnded,
    OAuthError,
    ProviderUnavailable,
)
from orchestrator.infra.clients.oauth.grants import begin, finish, refresh, revoke
from orchestrator.infra.clients.oauth.models import Authorization, Client, Provider, Tokens
from orchestrator.infra.clients.oauth.registration import client_document, get_client
from orchestrator.infra.clients.oauth.requests import REQUEST_SECONDS
from orchestrator.infra.clients.oauth.scopes import can_step_up, choose_scopes

__all__ = [
    "REQUEST_SECONDS",
    "Authorization",
    "Client",
    "ClientRejected",
    "ConsentRefused",
    "GrantEnded",
    "OAuthError",
    "Provider",
    "ProviderUnavailable",
    "Tokens",
    "begin",
    "can_step_up",
    "choose_scopes",
    "client_document",
    "discover",
    "finish",
    "get_client",
    "refresh",
    "revoke",
]
