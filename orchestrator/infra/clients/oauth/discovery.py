"""Finds an MCP server's authorization server (RFC 9728, RFC 8414 and OpenID Connect Discovery)."""

import asyncio
from collections.abc import Iterable
from typing import TypeVar

import httpx
from mcp.client.auth.utils import (
    build_oauth_authorization_server_metadata_discovery_urls,
    build_protected_resource_metadata_discovery_urls,
    issuers_match,
)
from mcp.shared.auth import OAuthMetadata, ProtectedResourceMetadata
from mcp.shared.auth_utils import check_resource_allowed
from pydantic import BaseModel, ValidationError

from orchestrator.domain.calls import Challenge
from orchestrator.domain.json import JsonObject
from orchestrator.infra.clients.challenges import read_challenge, valid_scopes
from orchestrator.infra.clients.http import is_private
from orchestrator.infra.clients.oauth.errors import OAuthError, ProviderUnavailable
from orchestrator.infra.clients.oauth.models import Provider, Reach
from orchestrator.infra.clients.oauth.requests import check_address, send, stream

M = TypeVar("M", bound=BaseModel)

DISCOVERY_SECONDS = 30.0
_SERVER_METADATA = "the server's OAuth metadata"
_PROVIDER_METADATA = "the provider's metadata"
_PROBE = {"jsonrpc": "2.0", "id": 1, "method": "tools/list"}


async def discover(url: str, challenge: Challenge | None = None) -> Provider:
    try:
        async with asyncio.timeout(DISCOVERY_SECONDS):
            return await _discover(url, challenge)
    except TimeoutError:
        raise ProviderUnavailable(
            "Finding the server's OAuth provider took too long. Try again later."
        ) from None


async def _discover(url: str, challenge: Challenge | None) -> Provider:
    resource = _canonical(url)
    check_address(resource, "any", "the server")
    reach = await _reach_of(httpx.URL(resource))
    if challenge is None or challenge.insufficient_scope:
        challenge = await _ask_for_challenge(url) or challenge
    if named := challenge and challenge.resource_metadata:
        check_address(named, reach, _SERVER_METADATA)
    scopes = challenge.scopes if challenge else ()

    candidates = build_protected_resource_metadata_discovery_urls(named or None, resource)
    if document := await _first_document(candidates, "resource", reach, _SERVER_METADATA):
        provider = await _named_provider(document, resource, reach)
    else:
        provider = await _provider_at_origin(resource, reach, is_protected=challenge is not None)
    check_address(provider.authorization_endpoint, reach, "the provider's consent page")
    check_address(provider.token_endpoint, reach, "the provider's token endpoint")
    return provider.model_copy(update={"scopes": scopes or provider.scopes})


def _canonical(url: str) -> str:
    """Leaves out the query and the user name, which may hold a key that is not the provider's."""
    try:
        parsed = httpx.URL(url)
    except (httpx.InvalidURL, UnicodeError):
        return ""
    path = parsed.raw_path.decode().partition("?")[0]
    return f"{parsed.scheme}://{parsed.netloc.decode()}{'' if path == '/' else path}"


def _origin(url: str) -> str:
    return "/".join(_canonical(url).split("/")[:3])


async def _reach_of(server: httpx.URL) -> Reach:
    if not await is_private(server):
        return "public"
    return "https" if server.scheme == "https" else "any"


async def _ask_for_challenge(url: str) -> Challenge | None:
    """A server of the HTTP+SSE transport challenges only a GET."""
    accept = {"accept": "application/json, text/event-stream"}
    for method, body in (("POST", _PROBE), ("GET", None)):
        async with stream(method, url, "the server", json=body, headers=accept) as response:
            if challenge := read_challenge(response.status_code, response.headers):
                return challenge
    return None


async def _first_document(
    urls: Iterable[str], member: str, reach: Reach, what: str
) -> JsonObject | None:
    """An outage must not pass for absence, which would select an older way to sign in."""
    outage = None
    for url in dict.fromkeys(urls):
        try:
            answer = await send("GET", url, reach, what)
        except ProviderUnavailable as error:
            outage = error
            continue
        if answer.is_success and member in answer.body:
            return answer.body
    if outage:
        raise outage
    return None


def _validated(model: type[M], document: JsonObject, what: str) -> M:
    try:
        return model.model_validate(document)
    except ValidationError as error:
        member = error.errors()[0]["loc"][0]
        raise OAuthError(f"There is no valid `{member}` in {what}. Tell its operator.") from None


async def _named_provider(document: JsonObject, url: str, reach: Reach) -> Provider:
    metadata = _validated(ProtectedResourceMetadata, document, _SERVER_METADATA)
    # These are compared as text, so they are read as written and not as the model normalises them.
    resource, issuer = document["resource"], document["authorization_servers"][0]
    if not check_resource_allowed(url, _canonical(resource)):
        raise OAuthError(
            "The server's OAuth metadata describes another `resource` than the server's URL, so a "
            "token would be meant for someone else. Use the URL that the server's operator gives."
        )
    check_address(issuer, reach, "the provider")
    candidates = build_oauth_authorization_server_metadata_discovery_urls(issuer, url)
    found = await _first_document(candidates, "issuer", reach, _PROVIDER_METADATA)
    if found is None:
        raise OAuthError(
            f"The provider at {_origin(issuer)} publishes no OAuth metadata, or only behind a "
            "redirect. Tell the server's operator."
        )
    provider = _provider(found, resource, issuer, reach)
    if _origin(provider.declared_issuer) != _origin(issuer):
        raise _wrong_issuer()
    if "S256" not in found.get("code_challenge_methods_supported", ()):
        raise _no_pkce()
    return provider.model_copy(update={"scopes": valid_scopes(metadata.scopes_supported or ())})


async def _provider_at_origin(resource: str, reach: Reach, *, is_protected: bool) -> Provider:
    """In MCP 2025-03-26 the server's origin is the provider. It must use PKCE, unannounced."""
    origin = _origin(resource)
    candidates = build_oauth_authorization_server_metadata_discovery_urls(origin, resource)
    found = await _first_document(candidates, "issuer", reach, _PROVIDER_METADATA)
    if found is None and not is_protected:
        raise OAuthError(
            "The server asks for no token and publishes no OAuth metadata. Check its URL, or "
            "remove its `auth`."
        )
    found = found or {
        "issuer": origin,
        "authorization_endpoint": f"{origin}/authorize",
        "token_endpoint": f"{origin}/token",
        "registration_endpoint": f"{origin}/register",
    }
    provider = _provider(found, resource, origin, reach)
    if "S256" not in found.get("code_challenge_methods_supported", ["S256"]):
        raise _no_pkce()
    return provider


def _provider(document: JsonObject, resource: str, issuer: str, reach: Reach) -> Provider:
    metadata = _validated(OAuthMetadata, document, _PROVIDER_METADATA)
    provider = Provider(
        resource=resource,
        issuer=issuer,
        declared_issuer=document["issuer"],
        reach=reach,
        authorization_endpoint=document["authorization_endpoint"],
        token_endpoint=document["token_endpoint"],
        registration_endpoint=document.get("registration_endpoint"),
        revocation_endpoint=document.get("revocation_endpoint"),
        supported_scopes=valid_scopes(metadata.scopes_supported or ()),
        auth_methods=tuple(metadata.token_endpoint_auth_methods_supported or ()),
        sends_iss=bool(metadata.authorization_response_iss_parameter_supported),
        takes_client_documents=bool(metadata.client_id_metadata_document_supported),
    )
    if not issuers_match(provider.declared_issuer, issuer):
        # Atlassian declares another name than the one it is found under. A false name would serve
        # to steal that issuer's codes, which it cannot if they go to that issuer's own origin.
        receivers = filter(None, (provider.token_endpoint, provider.revocation_endpoint))
        if any(_origin(url) != _origin(provider.declared_issuer) for url in receivers):
            raise _wrong_issuer()
    return provider


def _wrong_issuer() -> OAuthError:
    return OAuthError(
        "The provider's metadata names another `issuer` than the one it was fetched from, so it "
        "cannot be trusted. Tell the server's operator."
    )


def _no_pkce() -> OAuthError:
    return OAuthError(
        "The provider's metadata does not list S256 in `code_challenge_methods_supported`, and MCP "
        "requires PKCE. Tell the server's operator, or give a token in `headers`."
    )
