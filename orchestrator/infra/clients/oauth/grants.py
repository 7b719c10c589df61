"""The authorization code grant with PKCE, and refreshing and revoking its tokens."""

import re
import secrets
from collections.abc import Sequence
from contextlib import suppress
from datetime import timedelta
from urllib.parse import quote

import httpx
from mcp.client.auth import PKCEParameters
from mcp.client.auth.utils import issuers_match

from orchestrator.domain.clock import now
from orchestrator.domain.json import Json, JsonObject
from orchestrator.infra.clients.challenges import valid_scopes
from orchestrator.infra.clients.oauth.errors import (
    ClientRejected,
    ConsentRefused,
    GrantEnded,
    OAuthError,
    ProviderUnavailable,
    safe_code,
)
from orchestrator.infra.clients.oauth.models import Authorization, Client, Provider, Tokens
from orchestrator.infra.clients.oauth.requests import Answer, send
from orchestrator.infra.clients.oauth.scopes import OFFLINE_ACCESS, recent_step_ups

_ENDPOINT = "the provider's token endpoint"
_TOKEN = re.compile(r"[ -~]{1,32768}")
_PASSING = ("server_error", "temporarily_unavailable", "slow_down", "ratelimited")
_UNKNOWN_CLIENT = ("invalid_client", "incorrect_client_credentials")
_MAX_LIFETIME_SECONDS = 10 * 365 * 86_400


def begin(
    provider: Provider, client: Client, scopes: Sequence[str], *, state: str | None = None
) -> Authorization:
    pkce, state = PKCEParameters.generate(), state or secrets.token_urlsafe(32)
    query = {
        "response_type": "code",
        "client_id": client.id,
        "redirect_uri": client.redirect_uri,
        "state": state,
        "code_challenge": pkce.code_challenge,
        "code_challenge_method": "S256",
        "resource": provider.resource,
    }
    if scopes:
        query["scope"] = " ".join(scopes)
    if OFFLINE_ACCESS in scopes:  # OpenID Connect ignores the scope without this.
        query["prompt"] = "consent"
    url = httpx.URL(provider.authorization_endpoint).copy_merge_params(query)
    return Authorization(
        url=str(url), state=state, verifier=pkce.code_verifier, scopes=tuple(scopes)
    )


async def finish(
    provider: Provider,
    client: Client,
    authorization: Authorization,
    *,
    code: str | None,
    iss: str | None,
    error: str | None = None,
    previous: Tokens | None = None,
) -> Tokens:
    """Redeems the provider's answer, whose `state` the caller has checked.

    `previous` are the tokens that lacked a scope, if that is why the user was asked.
    """
    if iss != provider.declared_issuer and (iss is not None or provider.sends_iss):  # RFC 9207
        raise OAuthError(
            "The answer does not carry the `iss` of the provider that was asked. Connect again."
        )
    if error == "access_denied":
        raise ConsentRefused("Consent was refused at the provider. Connect again to give it.")
    if error or not code:
        reason = safe_code(error) if error else "no code"
        raise OAuthError(f"The provider answered with {reason}. Check the server's `auth`.")
    form = {
        "grant_type": "authorization_code",
        "code": code,
        "code_verifier": authorization.verifier,
        "redirect_uri": client.redirect_uri,
    }
    tokens = await _request_tokens(provider, client, form)
    return tokens.model_copy(
        update={
            "scopes": tokens.scopes or authorization.scopes,
            "requested_scopes": authorization.scopes,
            "step_ups": recent_step_ups(previous) + 1 if previous else 0,
        }
    )


async def refresh(provider: Provider, client: Client, tokens: Tokens) -> Tokens:
    """Sends one request and never repeats it, since a rotated refresh token works once."""
    if tokens.refresh_token is None:
        raise GrantEnded("The provider gave no way to renew the connection. Connect again.")
    form = {"grant_type": "refresh_token", "refresh_token": tokens.refresh_token}
    fresh = await _request_tokens(provider, client, form)
    return tokens.model_copy(
        update={
            "access_token": fresh.access_token,
            "refresh_token": fresh.refresh_token or tokens.refresh_token,
            "issued_at": fresh.issued_at,
            "expires_at": fresh.expires_at,
            "scopes": fresh.scopes or tokens.scopes,
        }
    )


async def revoke(provider: Provider, client: Client, tokens: Tokens) -> bool:
    """Returns whether the provider confirmed it. A refresh token takes its access tokens along."""
    if provider.revocation_endpoint is None:
        return False
    form = {
        "token": tokens.refresh_token or tokens.access_token,
        "token_type_hint": "refresh_token" if tokens.refresh_token else "access_token",
    }
    try:
        answer = await _post(provider.revocation_endpoint, provider, client, form)
    except OAuthError:
        return False
    return answer.is_success and "error" not in answer.body


async def _post(url: str, provider: Provider, client: Client, form: dict[str, str]) -> Answer:
    if not issuers_match(client.issuer, provider.issuer):
        raise ClientRejected("The server has moved to another OAuth provider. Connect again.")
    basic, secret = None, client.secret or ""
    if client.auth_method == "client_secret_basic":
        # Notion refuses a request that also has `client_id` in the form.
        basic = quote(client.id, safe=""), quote(secret, safe="")
    elif client.auth_method == "client_secret_post":
        form = form | {"client_id": client.id, "client_secret": secret}
    else:
        form = form | {"client_id": client.id}
    return await send("POST", url, provider.reach, _ENDPOINT, data=form, auth=basic)


async def _request_tokens(provider: Provider, client: Client, form: dict[str, str]) -> Tokens:
    form = form | {"resource": provider.resource}
    answer = await _post(provider.token_endpoint, provider, client, form)
    if "error" in answer.body:  # GitHub sends errors with the status 200.
        raise _refusal(safe_code(answer.body["error"]))
    if not answer.is_success:  # Without an OAuth error, this may be a firewall speaking.
        raise OAuthError(
            f"The answer from {_ENDPOINT} was HTTP {answer.status}. Tell the server's operator."
        )
    return _read_tokens(answer.body)


def _refusal(code: str) -> OAuthError:
    if code in _PASSING:
        return ProviderUnavailable(f"The provider answered with {code}. Try again later.")
    if code in _UNKNOWN_CLIENT:
        return ClientRejected(
            f"The provider does not accept the OAuth client ({code}). If the server's `auth` has a "
            "`clientId`, check it and `clientSecret`. Then connect again."
        )
    # Providers have many names for a dead grant besides `invalid_grant`.
    return GrantEnded(f"The provider refused the grant ({code}). Connect again.")


def _read_tokens(body: JsonObject) -> Tokens:
    """Forgives what it can, because the answer may hold the only valid refresh token."""
    access, renewal = body.get("access_token"), body.get("refresh_token")
    is_bound = str(body.get("token_type")).lower() in ("dpop", "mac")
    if is_bound or not _is_token(access) or not (renewal is None or _is_token(renewal)):
        raise OAuthError(
            f"The answer from {_ENDPOINT} holds no bearer token. Tell the server's operator."
        )
    issued_at, expires_at, scope = now(), None, body.get("scope")
    with suppress(TypeError, ValueError, OverflowError):
        if 0 < (seconds := float(body.get("expires_in", 0))) < _MAX_LIFETIME_SECONDS:
            expires_at = issued_at + timedelta(seconds=seconds)
    return Tokens(
        access_token=body["access_token"],
        refresh_token=renewal,
        issued_at=issued_at,
        expires_at=expires_at,
        # GitHub separates scopes with commas.
        scopes=valid_scopes(scope.replace(",", " ").split()) if isinstance(scope, str) else (),
    )


def _is_token(value: Json) -> bool:
    return isinstance(value, str) and _TOKEN.fullmatch(value) is not None
