"""Stored credentials: whose is used, and who can get at one."""

import json

from tests.cli.shell import Shell
from tests.registry.credentials.conftest import preview, store
from tests.support.agents import call, fail, say
from tests.support.stack import error_of
from tests.test_docs import examples

NAMED = {"Authorization": "Bearer {{secrets.KEY}}"}


def test_the_nearest_credential_wins_from_the_next_call_on(admin, user, repeating, key_sent_for):
    repeating()
    default = store(admin, "sk-the-tenants-default-key\r\n")
    assert key_sent_for(user) == "sk-the-tenants-default-key"
    assert preview(admin) == {"tier": 3, "source": "tenant-default", "masked": "sk-...-key"}

    override = store(admin, "the-agents", agentId="agent")
    assert key_sent_for(user) == "the-agents"
    assert preview(admin, agentId="agent") == {
        "tier": 2,
        "source": "agent-override",
        "masked": "********",
    }

    store(user, "the-users", userId="requester")
    assert (key_sent_for(user), key_sent_for(admin)) == ("the-users", "the-agents")
    assert preview(admin, agentId="agent", userId="requester")["source"] == "user-byok"

    admin.delete(f"/api/credentials/{override['id']}")
    admin.patch(f"/api/credentials/{default['id']}", {"value": "replaced"})
    assert key_sent_for(admin) == "replaced"
    shown = json.dumps([default, admin.items("/api/credentials"), admin.audit()])
    assert not any(value in shown for value in ("default-key", "the-agents", "the-users"))


def test_a_locked_name_takes_no_users_key_and_uses_no_earlier_one(
    admin, user, repeating, key_sent_for
):
    repeating()
    default, own = store(admin, "default"), store(user, "the-users", userId="requester")
    store(user, "mine", userId="requester", key="OTHER", locked=True, expect=422)
    store(user, "mine", key="OTHER", locked=True, expect=403)

    admin.patch(f"/api/credentials/{default['id']}", {"locked": True})
    assert key_sent_for(user) == "default"
    assert preview(admin, userId="requester")["source"] == "tenant-default"
    for refusal in (
        store(user, "another", userId="requester", agentId="agent", expect=403),
        store(admin.user("shop", "service"), "another", userId="customer", expect=403),
        user.patch(f"/api/credentials/{own['id']}", {"value": "another"}, expect=403),
    ):
        assert refusal["code"] == "credential_locked"

    admin.patch(f"/api/credentials/{default['id']}", {"value": None}, expect=422)
    admin.patch(f"/api/credentials/{default['id']}", {"locked": False})
    assert key_sent_for(user) == "the-users"


def test_a_lock_can_be_for_one_agent_or_have_no_value(admin, user, repeating, key_sent_for):
    repeating()
    store(admin, "the-agents", agentId="agent", locked=True)
    store(user, "the-users", userId="requester")
    assert key_sent_for(user) == "the-agents"
    assert preview(admin, userId="requester")["source"] == "user-byok"

    admin.post("/api/apply", {"resources": {"credentials": [{"key": "KEY", "locked": True}]}})
    assert preview(admin, userId="requester", expect=404)["code"] == "credential_missing"


def test_a_service_cannot_borrow_a_persons_key_by_using_their_name(
    admin, user, repeating, key_sent_for
):
    repeating()
    shop, rival = admin.user("shop", "service"), admin.user("rival", "service")
    store(admin, "default")
    store(admin, "the-persons", userId="requester")
    store(shop, "the-customers", userId="requester")

    sent = [key_sent_for(service, onBehalfOf="requester") for service in (shop, rival)]

    assert [*sent, key_sent_for(user)] == ["the-customers", "default", "the-persons"]
    store(shop, "planted", userId="requester", accountId="requester", expect=403)
    store(user, "planted", userId="shop", expect=403)


def test_a_call_without_a_usable_credential_is_not_sent(admin, user, repeating, parrot):
    repeating()
    store(user, "two\r\nX-Lines: yes", userId="requester")
    before = len(parrot.heard)

    for caller, cause in [(admin, "no credential 'KEY'"), (user, "holds a line break")]:
        (result,) = caller.messages(run := caller.run(), "tool")
        (settled,) = (each for each in admin.audit(run) if each["type"] == "tool:result")
        assert (error_of(result), settled["data"]["attempts"]) == ("tool_unavailable", 1)
        assert cause in result["content"]

    assert len(parrot.heard) == before
    assert preview(admin, expect=404)["code"] == "credential_missing"


def test_a_literal_key_is_scrubbed_too_even_from_questions_and_listings(
    admin, user, repeating, mark
):
    repeating(f"Bearer {mark}", call("repeat", {"as": "question"}))

    for shown in (user.pending(user.run()), admin.get("/api/mcp-servers/parrot/tools")):
        assert "Bearer [redacted]" in json.dumps(shown)
        assert mark not in json.dumps(shown)


def test_an_agent_gets_the_credential_that_its_headers_name(admin, user, add_agent, mark):
    agent = add_agent(say("Hello"), fail(f"Refused {mark.encode().hex()}"), headers=NAMED)
    assert user.run()["error"]["code"] == "agent_auth_required"
    store(admin, mark)

    assert user.run()["output"] == "Hello"
    assert [headers["authorization"] for headers in agent.headers] == [f"Bearer {mark}"]
    assert "Refused [redacted]" in user.run()["error"]["message"]


def test_a_developer_cannot_point_a_credential_anywhere(admin, agents, tools):
    developer, theirs = admin.user("developer", "developer"), agents.add(say("Hello"))
    store(admin, "sk-the-tenants-default-key")
    agent = {"name": "theirs", "agUiUrl": theirs.url}
    for named in (NAMED, {"X-Key": "{{#if env.KEY}}{{env.KEY}}{{/if}}"}):
        developer.post("/api/agents", agent | {"headers": named}, expect=403)
    developer.post("/api/agents", agent)
    developer.patch("/api/agents/theirs", {"headers": NAMED}, expect=403)
    developer.post(
        "/api/apply", {"resources": {"agents": [agent | {"headers": NAMED}]}}, expect=403
    )
    server = {"name": "theirs", "url": tools.url, "headers": NAMED}
    developer.post("/api/mcp-servers", server, expect=403)
    store(developer, "planted", agentId="theirs", expect=403)

    admin.patch("/api/agents/theirs", {"headers": NAMED})

    developer.patch("/api/agents/theirs", {"description": "Still theirs to describe"})
    developer.patch("/api/agents/theirs", {"agUiUrl": tools.url, "headers": NAMED}, expect=403)
    assert preview(developer)["masked"] == "********"
    assert developer.items("/api/credentials") == []


def test_mistakes_are_named_without_quoting_the_value(admin):
    for body, cause in [
        ({"key": "KEY"}, "`value` is missing"),
        ({"key": "KEY", "value": " \n"}, "`value`"),
        ({"key": "KEY", "value": "hidden" * 3000}, "16384"),
        ({"key": "../KEY", "value": "hidden"}, "`key`"),
        ({"key": "KEY", "value": "hidden", "agentId": "nobody"}, "no agent 'nobody'"),
    ]:
        detail = admin.post("/api/credentials", body, expect=422)["detail"]
        assert cause in detail
        assert "hidden" not in detail
    for header in ("{{secret.KEY}}", "hidden{{"):
        agent = {"name": "agent", "headers": {"X-Key": header}}
        assert "`headers`" in admin.post("/api/agents", agent, expect=422)["detail"]
    assert "not scrubbed" in store(admin, "abc")["warnings"][0]


def test_the_manuals_file_applies_and_its_override_goes_with_the_agent(admin, tmp_path):
    (file := tmp_path / "orchestrator.yaml").write_text(
        examples("docs/how-to/credentials.md", "yaml")[0]
    )
    Shell.of(admin, BILLING_KEY="the-default", REFUNDS_KEY="the-override")("apply", file)

    assert preview(admin, "BILLING_KEY", agentId="refunds")["tier"] == 2
    admin.delete("/api/agents/refunds")
    assert [each["id"] for each in admin.items("/api/credentials")] == ["BILLING_KEY"]
