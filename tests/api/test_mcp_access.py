"""Who and what gets into /mcp."""

import json

import pytest
from starlette.datastructures import Headers

from orchestrator.api.mcp.validation import require_allowed_origin
from orchestrator.domain.errors import Forbidden
from tests.support.stack import Caller

KEYS = "/api/agents/agent/keys"
ACCEPTING = {"Accept": "application/json, text/event-stream", "Content-Type": "application/json"}


def post(admin, token, headers=None, method="tools/list", **params):
    body = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
    return Caller(admin.http, token).send("POST", "/mcp", body, ACCEPTING | (headers or {}))


@pytest.fixture
def key(admin, user):
    admin.post("/api/agents", {"name": "agent"})
    return admin.post(KEYS, {"userId": "requester"})


def test_only_administrators_make_keys_and_only_mcp_takes_them(admin, user, key):
    developer = admin.user("dev", "developer")
    developer.post("/api/agents", {"name": "own"})
    admin.user("reader", "auditor")

    developer.post("/api/agents/own/keys", expect=403)
    user.post(KEYS, expect=403)
    admin.post(KEYS, {"userId": "nobody"}, expect=422)
    admin.post(KEYS, {"userId": "reader"}, expect=422)
    assert post(admin, key["token"]).status_code == 200
    assert "only call" in Caller(admin.http, key["token"]).get("/api/me", expect=401)["detail"]
    assert post(admin, admin.token).status_code == post(admin, None).status_code == 401
    assert post(admin, key["token"], {"X-Delegation-Token": "aod_x.y"}).status_code == 401
    (event,) = [e for e in admin.audit() if e["data"].get("resource") == "keys"]
    assert (event["actor"], event["data"]["userId"]) == ("admin", "requester")
    assert key["token"] not in json.dumps([admin.audit(), admin.items(KEYS)])


def test_a_key_ends_with_its_time_its_user_or_its_agent(admin, key):
    brief, own = admin.post(KEYS, {"expiresInSeconds": 1e-6}), admin.post(KEYS)
    assert "expired" in post(admin, brief["token"]).json()["detail"]

    admin.patch("/api/users/requester", {"roles": ["auditor"]})
    assert post(admin, key["token"]).status_code == 403
    admin.delete("/api/users/requester")
    admin.user("requester")
    assert post(admin, key["token"]).status_code == 401
    assert post(admin, own["token"]).status_code == 200
    admin.delete("/api/agents/agent")
    admin.post("/api/agents", {"name": "agent"})
    assert post(admin, own["token"]).status_code == 401


@pytest.mark.parametrize(
    ("params", "complaint"),
    [
        ({"name": "e\0cho"}, "cannot be a tool's name"),
        ({"_meta": {"orchestrator/wait": "no"}}, "must be true, false"),
        ({"_meta": {"orchestrator/idempotencyKey": 1}}, "must be a string"),
        ({"arguments": {"text": float("nan")}}, "invalid_arguments"),
        ({"arguments": {"text": json.loads("[" * 80 + "]" * 80)}}, "nests deeper"),
        ({"arguments": {"text": "\ud800"}}, "Parse error"),
        ({"arguments": {"text": "x" * 5 * 2**20}}, "too large"),
    ],
)
def test_a_malformed_call_is_told_why(admin, key, params, complaint):
    admin.tool("echo")
    admin.grant("echo")

    response = post(admin, key["token"], method="tools/call", **{"name": "echo"} | params)

    assert complaint in response.text


def test_other_sites_are_refused(admin, key):
    for header in [{"Host": "other.example"}, {"Origin": "https://other.example"}]:
        assert post(admin, key["token"], header).status_code == 403


@pytest.mark.parametrize("host", ["Agents.example", "agents.example:443", "api:4000", "[::1]:4000"])
def test_behind_a_proxy_the_public_address_is_ours(host):
    public = "https://agents.example/platform"

    def request_from(origin):
        require_allowed_origin(Headers({"host": host, "origin": origin}), public, frozenset())

    request_from("https://agents.example")
    with pytest.raises(Forbidden):
        request_from("https://agents.example.test")
