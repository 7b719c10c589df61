"""Whoever takes a deleted id starts with nothing, and namesakes are kept apart."""

import pytest

from tests.governance.budgets.test_budgets import answering, refusal
from tests.support.agents import call, say
from tests.support.tool_server import ToolServer


def remember(caller, content, **scope):
    caller.post("/api/memory/import", {"entries": [{"content": content, **scope}]})


def store(caller, expect=None, **scope):
    body = {"key": "KEY", "value": "a-long-value", **scope}
    return caller.post("/api/credentials", body, expect=expect)


def preview(admin, expect=None, **scope):
    path = "/api/credentials/resolve-preview"
    return admin.get(path, credentialKey="KEY", expect=expect, **scope)


def recreate(admin, id, *roles):
    admin.delete(f"/api/users/{id}")
    return admin.user(id, *roles)


def test_a_new_user_inherits_nothing_from_a_deleted_one(admin, add_agent):
    add_agent(answering())
    admin.post("/api/budgets", {"name": "each", "period": "day", "maxTokens": 1, "eachUser": True})
    alice, once = admin.user("alice", "developer"), {"Idempotency-Key": "once"}
    run = alice.run("My diagnosis", headers=once)
    remember(alice, "Likes tea")
    store(admin, userId="alice")
    alice.post("/api/agents", {"name": "hers"})

    newcomer = recreate(admin, "alice", "developer")

    for path in ("runs", "sessions", "memory", "credentials"):
        assert newcomer.items(f"/api/{path}") == []
    newcomer.get(f"/api/sessions/{run['sessionId']}/messages", expect=404)
    newcomer.patch("/api/agents/hers", {"description": "Mine"}, expect=403)
    preview(admin, userId="alice", expect=404)
    assert newcomer.get("/api/usage", userId="alice")["items"] == []
    again = newcomer.run("My diagnosis", headers=once)
    assert (again["status"], again["id"] != run["id"]) == ("completed", True)
    assert newcomer.post("/api/memory/import", {"entries": [{"content": "Likes tea"}]})["added"]
    assert admin.messages(run)[0]["content"] == "My diagnosis"


def test_a_deleted_users_content_can_still_be_erased(admin, add_agent):
    add_agent(say("Hello"))
    alice = admin.user("alice")
    runs = [alice.run(), admin.user("shop", "service").run(onBehalfOf="alice")]
    remember(alice, "Likes tea")
    admin.delete("/api/users/alice")

    erased = admin.delete("/api/users/alice/content")

    assert (erased["runs"], erased["memories"]) == (1, 1)
    assert admin.delete("/api/users/alice/content")["runs"] == 0
    assert [admin.wait(run)["output"] for run in runs] == [None, "Hello"]


def test_a_new_user_cannot_answer_what_waited_for_a_deleted_one(admin, user, add_agent):
    add_agent(call("pay", {"amount": 1}))
    admin.tool("pay")
    admin.grant("pay", requireApproval=True)
    (surface,) = user.pending(user.run())

    newcomer = recreate(admin, "requester")

    assert newcomer.items("/api/surfaces") == []
    assert not newcomer.send("GET", f"/api/surfaces/{surface['id']}").is_success
    newcomer.approve(surface, expect=403)


def test_a_new_user_has_neither_the_vote_nor_the_seat_of_a_deleted_approver(admin, user, add_agent):
    add_agent(call("pay", {"amount": 1}))
    ann, _ = admin.user("ann"), admin.user("bob")
    admin.user("cy")
    policy = {"name": "two", "approvers": {"users": ["ann", "bob", "cy"]}, "quorum": 2}
    admin.post("/api/approval-policies", policy)
    admin.tool("pay")
    admin.grant("pay", approvalPolicy="two")
    (surface,) = user.pending(user.run())
    ann.approve(surface)
    admin.delete("/api/users/ann")

    created = admin.post("/api/users", {"id": "ann", "roles": ["user"]})

    newcomer = type(admin)(admin.http, created["token"])
    assert "'two'" in created["warnings"][0]
    (vote,) = admin.get(f"/api/surfaces/{surface['id']}")["votes"]
    assert vote["userId"].startswith("deleted:ann:")
    user.run()
    assert newcomer.items("/api/surfaces") == []


def test_a_file_that_names_the_new_user_as_an_approver_is_obeyed(admin):
    resources = {
        "users": [{"id": "ann", "roles": ["user"]}],
        "approvalPolicies": [{"name": "one", "approvers": {"users": ["ann"]}}],
    }
    admin.post("/api/apply", {"resources": resources})
    admin.delete("/api/users/ann")

    admin.post("/api/apply", {"resources": resources})

    assert admin.get("/api/approval-policies/one")["approvers"]["users"] == ["ann"]


def test_a_new_agent_inherits_no_memory_session_or_spending(admin, user, add_agent):
    add_agent(answering())
    run = user.run("My diagnosis")
    remember(admin, "The door code", scope="agent", agentId="agent")
    admin.delete("/api/agents/agent")

    add_agent(answering())

    assert admin.items("/api/memory", agentId="agent") == []
    assert admin.get("/api/usage", agentId="agent")["items"] == []
    assert user.run(sessionId=run["sessionId"], expect=409)["code"] == "other_agent"
    alias = user.get(f"/api/sessions/{run['sessionId']}")["agentId"]
    admin.post("/api/agents", {"id": alias, "name": "heir"}, expect=422)
    assert user.messages(run)[0]["content"] == "My diagnosis"


def test_erasing_an_account_spares_a_services_user_of_that_name(admin, add_agent):
    add_agent(say("Hello"))
    alice, shop = admin.user("alice"), admin.user("shop", "service")
    runs = [alice.run(), shop.run(onBehalfOf="alice")]
    for caller in (alice, shop):
        remember(caller, "Likes tea", userId="alice")
        store(caller, userId="alice")

    assert admin.post("/api/memory/erase", {"userId": "alice"}) == {"erased": 1}
    erased = admin.delete("/api/users/alice/content")

    assert erased == {"runs": 1, "memories": 0, "credentials": 1, "otherOwners": ["shop"]}
    assert [admin.wait(run)["output"] for run in runs] == [None, "Hello"]
    assert len(shop.items("/api/memory")) == len(shop.items("/api/credentials")) == 1


def test_a_name_that_two_services_use_is_not_erased_on_a_guess(admin, add_agent):
    add_agent(say("Hello"))
    shop, bank = (admin.user(id, "service") for id in ("shop", "bank"))
    for service in (shop, bank):
        service.run(onBehalfOf="alice")
        remember(service, "Likes tea", userId="alice")
    shop.run(onBehalfOf="bob")

    refused = admin.delete("/api/users/alice/content", expect=409)

    assert (refused["code"], "bank, shop" in refused["detail"]) == ("ambiguous_user", True)
    admin.post("/api/memory/erase", {"userId": "alice"}, expect=409)
    assert admin.post("/api/memory/erase", {"userId": "alice", "ownerId": "bank"})["erased"] == 1
    assert admin.delete("/api/users/bob/content")["runs"] == 1


@pytest.mark.parametrize("covers", [{"eachUser": True}, {"userId": "alice"}])
def test_namesakes_have_a_budget_and_a_usage_report_each(admin, add_agent, covers):
    add_agent(answering())
    admin.post("/api/budgets", {"name": "fair", "period": "day", "maxTokens": 1, **covers})
    shop, bank = (admin.user(id, "service") for id in ("shop", "bank"))

    assert [each.run(onBehalfOf="alice")["status"] for each in (shop, bank)] == ["completed"] * 2

    assert "'fair'" in refusal(shop.run(onBehalfOf="alice"))
    items = admin.get("/api/usage", by="user")["items"]
    assert [(i["key"], i["accountId"]) for i in items] == [("alice", "bank"), ("alice", "shop")]
    assert admin.get("/api/usage", userId="alice", expect=409)["code"] == "ambiguous_user"
    assert shop.get("/api/usage", userId="alice", accountId="shop")["total"]["totalTokens"] == 10**6
    bank.get("/api/usage", userId="alice", accountId="shop", expect=403)
    assert admin.user("alice").get("/api/usage", userId="alice")["items"] == []


def test_a_budget_can_name_one_services_user(admin, add_agent):
    add_agent(answering())
    shop, bank = (admin.user(id, "service") for id in ("shop", "bank"))
    budget = {"name": "one", "period": "day", "maxTokens": 1, "accountId": "shop"}
    admin.post("/api/budgets", budget, expect=422)
    admin.post("/api/budgets", budget | {"userId": "alice"})

    statuses = [each.run(onBehalfOf="alice")["status"] for each in (shop, bank, shop, bank)]

    assert statuses == ["completed", "completed", "failed", "completed"]


def test_a_credential_stored_under_a_bare_name_is_not_shared_by_namesakes(admin, add_agent):
    add_agent(say("Hello"))
    admin.user("shop", "service").run(onBehalfOf="alice")
    store(admin, userId="alice")
    assert preview(admin, userId="alice", accountId="shop")["source"] == "user-byok"

    admin.user("bank", "service")

    refused = preview(admin, userId="alice", accountId="bank", expect=404)
    assert "`accountId`" in refused["detail"]
    assert store(admin, userId="bob", expect=422)["code"] == "ambiguous_user"
    admin.delete("/api/users/shop")
    preview(admin, userId="alice", accountId="bank", expect=404)


def test_a_new_user_may_not_use_an_agent_that_was_open_to_a_deleted_one(admin, add_agent):
    add_agent(say("Hello"), allowedUsers={"users": ["alice"]})
    assert admin.user("alice").run()["output"] == "Hello"

    newcomer = recreate(admin, "alice")

    assert not newcomer.send("POST", "/api/runs", {"agentId": "agent", "input": "Go"}).is_success
    assert admin.run()["output"] == "Hello"


def test_a_new_user_does_not_continue_a_deleted_ones_thread(admin, add_agent):
    agent = add_agent(say("Hello"), say("Hello"))

    for secret in ("My diagnosis", "Who was here?"):
        message = {"id": secret, "role": "user", "content": secret}
        body = {"threadId": "t", "runId": "r", "messages": [message]}
        assert "Hello" in admin.user("alice").send("POST", "/api/agents/agent/ag-ui", body).text
        admin.delete("/api/users/alice")

    assert [m["content"] for m in agent.requests[-1]["messages"]] == ["Who was here?"]


def test_a_new_user_does_not_get_a_deleted_ones_session_with_a_server(admin, add_agent):
    add_agent(*[call("pay", {"amount": 1}), say("Done")] * 3)
    with ToolServer(handshake_only=True) as server:
        admin.post("/api/mcp-servers", {"name": "stateful", "url": server.url})
        admin.tool("pay", server="stateful")
        admin.grant("pay")
        alice = admin.user("alice")
        alice.run(sessionId="talk")
        alice.run(sessionId="talk")

        recreate(admin, "alice").run()

        first, second, newcomers = (each["headers"]["mcp-session-id"] for each in server.calls())
    assert first == second != newcomers
