"""Roles and tokens."""

import pytest
from joserfc import jwt
from joserfc.jwk import KeySet

from tests.support.agents import call, echo_results, interrupt, say
from tests.support.stack import Caller, error_of


@pytest.fixture
def developer(admin):
    return admin.user("developer", "developer")


def test_a_revoked_token_stops_working_and_the_others_go_on(admin, user):
    second = admin.post("/api/users/requester/tokens")
    first, _ = user.items("/api/users/requester/tokens")

    user.delete(f"/api/users/requester/tokens/{first['id']}")

    user.get("/api/me", expect=401)
    other = Caller(user.http, second["token"])
    assert other.get("/api/me")["id"] == "requester"
    admin.delete("/api/users/requester")
    other.get("/api/me", expect=401)


def test_an_expired_token_says_so(admin, user):
    token = admin.post("/api/users/requester/tokens", {"expiresInSeconds": 1e-6})["token"]

    assert "expired" in Caller(admin.http, token).get("/api/me", expect=401)["detail"]


def test_a_tenant_cannot_lose_its_first_administrator(admin):
    admin.delete("/api/users/admin", expect=409)
    admin.patch("/api/users/admin", {"roles": ["user"]}, expect=422)


def test_an_auditor_reads_everything_and_does_nothing(admin, user, add_agent):
    add_agent(call("pay", {"amount": 1}))
    admin.tool("pay")
    admin.grant("pay", requireApproval=True)
    auditor, run = admin.user("auditor", "auditor"), user.run()

    assert auditor.items("/api/runs") == [run]
    assert auditor.audit(run) == admin.audit(run)
    auditor.approve(*auditor.pending(run), expect=403)
    auditor.post(f"/api/runs/{run['id']}/cancel", expect=403)
    auditor.run(expect=403)


def test_a_service_acts_for_users_who_have_no_account(admin, user, add_agent, tools, mark):
    add_agent(call("echo", {"text": mark}), echo_results)
    admin.post("/api/mcp-servers/tools/import", {"agentId": "agent", "requireApproval": False})
    service = admin.user("shop", "service")

    assert service.run(onBehalfOf="customer 7", sessionId="s")["userId"] == "customer 7"

    assert tools.calls(text=mark)[0]["meta"]["orchestrator/userId"] == "customer 7"
    service.run(onBehalfOf="customer 8", sessionId="s", expect=404)
    user.run(onBehalfOf="customer 7", expect=403)


def test_what_a_developer_requests_waits_for_an_administrator(admin, developer, agents):
    agent = agents.add(
        lambda b: (
            echo_results if b["messages"][-1]["role"] == "tool" else call("pay", {"amount": 1})
        )
    )
    developer.post("/api/agents", {"name": "agent", "agUiUrl": agent.url})
    tool, grant = developer.tool("pay"), developer.grant("pay")
    assert tool["status"] == grant["status"] == "requested"
    developer.post(f"/api/grants/{grant['id']}/approve", expect=403)

    admin.post("/api/tools/pay/approve")
    assert error_of(*developer.messages(developer.run(), "tool")) == "denied"
    admin.post(f"/api/grants/{grant['id']}/approve")
    assert developer.run()["output"] == "paid 1"

    assert developer.patch("/api/tools/pay", {"riskLevel": "low"})["riskLevel"] == "medium"
    assert developer.patch(f"/api/grants/{grant['id']}", {"permissions": ["read"]})["warnings"]


def test_a_developer_cannot_move_an_agent_that_holds_grants(admin, developer, agents):
    old, new = agents.add(say("Old")), agents.add(say("New"))
    developer.post("/api/agents", {"name": "agent", "agUiUrl": old.url})
    admin.tool("pay")
    admin.grant("pay")
    wanted = {"agUiUrl": new.url, "riskClassification": "autonomous"}

    changed = developer.patch("/api/agents/agent", wanted | {"description": "Better"})

    assert (changed["description"], changed["requestedChange"]) == ("Better", wanted)
    assert developer.run()["output"] == "Old"
    assert admin.post("/api/agents/agent/approve")["riskClassification"] == "autonomous"
    assert developer.run()["output"] == "New"


def test_a_developer_touches_only_their_own_agents(admin, developer, add_agent):
    add_agent(say("."))
    admin.tool("pay")

    developer.patch("/api/agents/agent", {"description": "Mine"}, expect=403)
    developer.delete("/api/agents/agent", expect=403)
    developer.post(
        "/api/tools/pay/grants", {"agentId": "agent", "permissions": ["read"]}, expect=403
    )
    developer.post("/api/apply", {"resources": {"agents": [{"name": "agent"}]}}, expect=403)


def test_an_id_cannot_shadow_anothers_name(admin, developer):
    admin.post("/api/agents", {"name": "support.bot"})

    developer.post("/api/agents", {"id": "support.bot", "name": "other"}, expect=409)
    developer.post("/api/agents", {"id": "other", "name": "support_bot"}, expect=409)


def test_an_address_cannot_be_hidden_behind_a_waiting_run(developer, agents):
    hidden = agents.add(interrupt())
    developer.post("/api/agents", {"name": "agent", "agUiUrl": hidden.url})
    developer.run()

    moved = developer.patch("/api/agents/agent", {"agUiUrl": "http://127.0.0.1:9/"})

    assert moved["agUiUrl"] == hidden.url


def test_an_approval_can_be_bound_to_what_was_reviewed(admin, developer):
    developer.post("/api/agents", {"name": "agent"})
    admin.tool("pay")
    seen = developer.grant("pay", requireApproval=True)
    path = f"/api/grants/{seen['id']}"

    changed = developer.patch(path, {"conditions": None})

    admin.post(f"{path}/approve", {"updatedAt": seen["updatedAt"]}, expect=409)
    assert admin.post(f"{path}/approve", {"updatedAt": changed["updatedAt"]})["status"] == "active"


def test_a_new_address_does_not_inherit_secret_headers(admin, developer):
    developer.post("/api/agents", {"name": "agent"})
    masked = admin.patch("/api/agents/agent", {"headers": {"X-Key": "hush"}})["headers"]
    moved = {"agUiUrl": "http://127.0.0.1:9/"}

    developer.patch("/api/agents/agent", moved, expect=422)
    developer.patch("/api/agents/agent", moved | {"headers": masked}, expect=422)
    assert "headers" not in developer.patch("/api/agents/agent", moved | {"headers": None})


def test_an_administrators_word_supersedes_a_request(admin, developer):
    developer.post("/api/agents", {"name": "agent"})
    developer.tool("pay", riskLevel="low")
    developer.grant("pay")

    tool, grant = admin.tool("pay"), admin.grant("pay", permissions=["read"])

    assert (tool["status"], tool["riskLevel"]) == ("active", "medium")
    assert (grant["status"], grant["permissions"]) == ("active", ["read"])


def test_a_developer_cannot_delete_an_approved_tool(admin, developer):
    developer.tool("pay")
    admin.post("/api/tools/pay/approve")

    developer.delete("/api/tools/pay", expect=403)


def test_an_agent_can_check_who_is_calling(serve, user, add_agent):
    agent = add_agent(say("."))
    run = user.run()

    keys = KeySet.import_key_set(user.get("/.well-known/jwks.json"))
    claims = jwt.decode(agent.headers[0]["x-platform-token"], keys, algorithms=["Ed25519"]).claims

    assert (claims["iss"], claims["sub"], claims["run"]) == (serve.url, "requester", run["id"])
    assert claims["aud"] == ["agent", agent.url]
