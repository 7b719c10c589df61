"""Obtains a client ID: a configured one, our metadata document's URL, or a new registration."""

from datetime import UTC, datetime
from typing import get_args

import httpx
from mcp.client.auth.utils import is_valid_client_metadata_url, issuers_match

from orchestrator.domain.json import JsonObject
from orchestrator.infra.clients.http import needs_review
from orchestrator.infra.clients.oauth.errors import OAuthError, safe_code
from orchestrator.infra.clients.oauth.models import AuthMethod, Client, Provider
from orchestrator.infra.clients.oauth.requests import send

_ENDPOINT = "the provider's registration endpoint"
_LATEST_EXPIRY = 2**33


async def get_client(
    provider: Provider,
    redirect_uri: str,
    *,
    previous: Client | None = None,
    client_id: str | None = None,
    client_secret: str | None = None,
    document_url: str | None = None,
) -> Client:
    """`previous` is the client that was last used for this server, whatever its provider was."""
    if client_id:
        _require_same_issuer(provider, previous, client_id, client_secret or None)
        methods: list[AuthMethod] = ["client_secret_basic", "client_secret_post"]
        return Client(
            kind="configured",
            issuer=provider.issuer,
            id=client_id,
            secret=client_secret or None,
            auth_method=_auth_method(provider, methods) if client_secret else "none",
            redirect_uri=redirect_uri,
        )
    if previous and previous.kind == "registered" and previous.fits(provider, redirect_uri):
        return previous
    if document_url and _can_use_document(provider, document_url):
        return Client(
            kind="document",
            issuer=provider.issuer,
            id=document_url,
            auth_method="none",
            redirect_uri=redirect_uri,
        )
    return await _register(provider, redirect_uri)


def client_document(document_url: str, redirect_uri: str) -> JsonObject:
    return {"client_id": document_url, **_metadata(redirect_uri, "none")}


def _metadata(redirect_uri: str, auth_method: AuthMethod) -> JsonObject:
    is_local = httpx.URL(redirect_uri).host in ("localhost", "127.0.0.1", "::1")
    return {
        "client_name": "Agentic Orchestrator",
        "application_type": "native" if is_local else "web",
        "redirect_uris": [redirect_uri],
        "grant_types": ["authorization_code", "refresh_token"],
        "response_types": ["code"],
        "token_endpoint_auth_method": auth_method,
    }


def _require_same_issuer(
    provider: Provider, previous: Client | None, client_id: str, secret: str | None
) -> None:
    if previous is None or previous.kind != "configured":
        return
    is_same_client = previous.secret == secret if secret else previous.id == client_id
    if is_same_client and not issuers_match(previous.issuer, provider.issuer):
        raise OAuthError(
            "The server names another OAuth provider than the one that its `clientId` was first "
            "used with. If that is expected, register a client with the new provider, and set "
            "`clientId` and `clientSecret` again."
        )


def _can_use_document(provider: Provider, url: str) -> bool:
    if not (provider.takes_client_documents and is_valid_client_metadata_url(url)):
        return False
    return provider.reach != "public" or not needs_review(url)  # The provider must fetch it.


def _auth_method(provider: Provider, preferred: list[AuthMethod]) -> AuthMethod:
    offered = provider.auth_methods or ("client_secret_basic",)  # The default of RFC 8414.
    for method in preferred:
        if method in offered:
            return method
    if "none" in offered:
        return "none"
    raise OAuthError(
        "The provider takes neither a client secret nor a public client at its token endpoint. "
        "Give a token in the server's `headers` instead."
    )


async def _register(provider: Provider, redirect_uri: str) -> Client:
    remedy = (
        f"Register an application there with the redirect URI {redirect_uri}, and set `clientId` "
        "and `clientSecret` in the server's `auth`."
    )
    if provider.registration_endpoint is None:
        raise OAuthError(f"The provider does not let clients register themselves. {remedy}")
    # Providers disagree on whether `client_id` belongs in the form beside a Basic header.
    method = _auth_method(provider, ["client_secret_post", "client_secret_basic"])
    url, metadata = provider.registration_endpoint, _metadata(redirect_uri, method)
    # Some providers grant only the scopes that a client registered, and others refuse the member.
    scope = " ".join(dict.fromkeys((*provider.scopes, *provider.supported_scopes)))
    for body in [metadata | {"scope": scope}, metadata] if scope else [metadata]:
        answer = await send("POST", url, provider.reach, _ENDPOINT, json=body)
        if answer.is_success and "error" not in answer.body:
            return _registered(answer.body, provider, redirect_uri, method)
    reason = safe_code(answer.body["error"]) if "error" in answer.body else f"HTTP {answer.status}"
    raise OAuthError(f"The provider refused to register the orchestrator ({reason}). {remedy}")


def _registered(
    body: JsonObject, provider: Provider, redirect_uri: str, requested: AuthMethod
) -> Client:
    client_id, secret = body.get("client_id"), body.get("client_secret")
    method = body.get("token_endpoint_auth_method", requested) if secret else "none"
    is_usable = isinstance(client_id, str) and isinstance(secret, str | None)
    if not is_usable or method not in get_args(AuthMethod):
        raise OAuthError(f"The answer from {_ENDPOINT} is not a usable client. Tell its operator.")
    expiry = body.get("client_secret_expires_at")
    expires = secret and isinstance(expiry, int) and 0 < expiry < _LATEST_EXPIRY
    return Client(
        kind="registered",
        issuer=provider.issuer,
        id=body["client_id"],
        secret=secret,
        secret_expires_at=datetime.fromtimestamp(body["client_secret_expires_at"], UTC)
        if expires
        else None,
        auth_method=method,
        redirect_uri=redirect_uri,
    )
