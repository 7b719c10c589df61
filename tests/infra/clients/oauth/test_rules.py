"""The OAuth client's rules that need no server."""

from datetime import timedelta

import pytest

from orchestrator.domain.calls import Challenge
from orchestrator.domain.clock import now
from orchestrator.infra.clients import oauth
from orchestrator.infra.clients.challenges import read_challenge
from orchestrator.infra.clients.oauth.requests import check_address

BACK = "https://orchestrator.example/callback"
PROVIDER = oauth.Provider(
    resource="https://mcp.example/mcp",
    issuer="https://login.example",
    declared_issuer="https://login.example",
    reach="public",
    authorization_endpoint="https://login.example/authorize",
    token_endpoint="https://login.example/token",
    scopes=("default",),
)


def lacking(*scopes):
    return Challenge(scopes=scopes, insufficient_scope=True)


@pytest.mark.parametrize(
    ("status", "header", "expected"),
    [
        (401, "", Challenge()),
        (401, 'Basic scope="a", bearer Scope = b', Challenge(scopes=("b",))),
        (
            401,
            r'Bearer error_description="no \" scope=a", scope="b c"',
            Challenge(scopes=("b", "c")),
        ),
        (
            401,
            'Bearer resource_metadata="https://a/b,c"',
            Challenge(resource_metadata="https://a/b,c"),
        ),
        (403, 'Bearer error="insufficient_scope", scope="write"', lacking("write")),
        (403, 'Bearer error="invalid_token"', None),
        (500, 'Bearer error="insufficient_scope"', None),
    ],
)
def test_reading_a_challenge(status, header, expected):
    assert read_challenge(status, {"www-authenticate": header}) == expected


@pytest.mark.parametrize(
    ("choice", "expected"),
    [
        ({}, ("default",)),
        ({"challenge": Challenge(scopes=("a",))}, ("a",)),
        ({"challenge": Challenge(scopes=("a",)), "configured": ["b"]}, ("b",)),
        ({"challenge": lacking("a"), "configured": ["b"]}, ("b", "a")),
    ],
)
def test_choosing_scopes(choice, expected):
    assert oauth.choose_scopes(PROVIDER, **choice) == expected


@pytest.mark.parametrize(
    ("scope", "step_ups", "hours_ago", "expected"),
    [
        ("new", 2, 0, True),
        ("new", 3, 0, False),
        ("new", 3, 1, True),
        ("withheld", 0, 0, False),
        ("withheld", 0, 1, True),
        ("granted", 0, 1, False),
    ],
)
def test_the_limit_on_asking_for_more_scope(scope, step_ups, hours_ago, expected):
    tokens = oauth.Tokens(
        access_token="a",
        scopes=("granted",),
        requested_scopes=("granted", "withheld"),
        step_ups=step_ups,
        consented_at=now() - timedelta(hours=hours_ago),
    )
    assert oauth.can_step_up(tokens, lacking(scope)) is expected


@pytest.mark.parametrize(
    ("url", "reach", "problem"),
    [
        ("javascript:alert(1)", "any", "not a valid URL"),
        ("https://name:word@login.example", "any", "not a valid URL"),
        ("http://login.example", "https", "not HTTPS"),
        ("http://login.example", "public", "not HTTPS"),
        ("https://127.0.0.2", "public", "not permitted"),
    ],
)
def test_addresses_that_are_refused_without_a_request(url, reach, problem):
    with pytest.raises(oauth.OAuthError, match=problem):
        check_address(url, reach, "the provider")


async def test_a_configured_secret_stays_with_its_first_issuer():
    first = await oauth.get_client(PROVIDER, BACK, client_id="id", client_secret="old")
    moved = PROVIDER.model_copy(update={"issuer": "https://other.example"})
    with pytest.raises(oauth.OAuthError, match="another OAuth provider"):
        await oauth.get_client(moved, BACK, previous=first, client_id="other", client_secret="old")
    new = await oauth.get_client(moved, BACK, previous=first, client_id="id", client_secret="new")
    assert new.issuer == moved.issuer


async def test_our_document_is_the_client_only_where_the_provider_can_fetch_it():
    provider = PROVIDER.model_copy(update={"takes_client_documents": True})
    url = "https://orchestrator.example/client.json"
    assert (await oauth.get_client(provider, BACK, document_url=url)).id == url
    for unreachable in (
        "http://orchestrator.example/client.json",
        "https://a.internal/client.json",
    ):
        with pytest.raises(oauth.OAuthError, match=f"redirect URI {BACK}"):
            await oauth.get_client(provider, BACK, document_url=unreachable)
