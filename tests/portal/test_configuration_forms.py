"""Forms store what was meant: secrets, concurrent edits, defaults and references."""

import pytest
from playwright.sync_api import expect

from tests.portal.test_configure import press, save

pytestmark = pytest.mark.usefixtures("width")

FORBID = "forbid (principal, action, resource) when { %s };"


def patches_of(page):
    sent = []
    page.on("request", lambda r: r.method == "PATCH" and sent.append(r.post_data_json))
    return sent


def append(field, text):
    field.press("Control+End")
    field.press_sequentially(text)


def test_only_what_is_typed_replaces_a_secret(visit, inspect, admin):
    admin.post("/api/credentials", {"key": "KEY", "value": "sk-the-first-secret-1234"})
    admin.post("/api/agents", {"name": "agent", "headers": {"X-Kept": "a", "X-New": "b"}})
    page = visit(admin, "/admin/credentials/KEY")
    sent = patches_of(page)
    press(page, "Edit")
    expect(page.get_by_label("Value")).to_be_empty()
    inspect(page, "stored-secret")
    append(page.get_by_label("Value"), "pk-the-second-one-5678")
    save(page)

    page.goto("/admin/agents/agent")
    press(page, "Edit")
    append(page.get_by_label("Headers"), "c")
    save(page)
    assert sent == [
        {"value": "pk-the-second-one-5678"},
        {"headers": {"X-Kept": "********", "X-New": "c"}},
    ]


def test_the_second_administrator_sees_the_conflict_and_loses_nothing(visit, inspect, admin):
    admin.post("/api/agents", {"name": "agent"})
    admin.tool("pay")
    admin.grant("pay", rateLimit={"calls": 10, "perSeconds": 60})
    admin.policy(FORBID % "false")
    page = visit(admin, "/admin/access")
    sent, conflict = patches_of(page), page.get_by_role("region", name="Changed meanwhile")
    press(page, "agent, pay: granted")
    page.get_by_label("Calls", exact=True).fill("5")
    admin.patch("/api/grants/agent.pay", {"conditions.requireApproval": True})
    press(page, "Save")
    expect(conflict).to_contain_text("Require approvalWasNoTheirsYes")
    expect(page.get_by_label("Calls", exact=True)).to_have_value("5")
    expect(page.get_by_label("Require approval")).to_be_checked()
    inspect(page, "grant-conflict")
    save(page)
    assert sent == [{"conditions.rateLimit.calls": 5}] * 2
    conditions = admin.get("/api/grants/agent.pay")["conditions"]
    assert (conditions["requireApproval"], conditions["rateLimit"]["calls"]) == (True, 5)

    page.goto("/admin/policies/rule")
    mine, theirs = FORBID % "1 > 2", FORBID % "3 > 4"
    page.get_by_label("Cedar", exact=True).fill(mine)
    admin.patch("/api/policies/rule", {"cedar": theirs, "mode": "log"})
    press(page, "Save")
    expect(conflict).to_contain_text(f"{theirs}You changed this too")
    inspect(page, "policy-conflict")
    assert admin.get("/api/policies/rule")["cedar"] == theirs
    press(page, "Save")
    expect(page.get_by_text("Saved", exact=True)).to_be_visible()
    assert admin.get("/api/policies/rule").items() >= {"cedar": mine, "mode": "log"}.items()


def test_a_list_with_nothing_chosen_keeps_its_default(visit, inspect, admin):
    page = visit(admin, "/admin/guardrails")
    press(page, "New guardrail")
    page.get_by_label("Name").fill("keys")
    page.get_by_label("Detector").select_option("secrets")
    page.get_by_role("group", name="Kinds").get_by_role("checkbox").first.dblclick()
    with page.expect_request(lambda request: request.method == "POST") as created:
        save(page)
    assert created.value.post_data_json == {"name": "keys", "detector": "secrets"}

    page.goto("/admin/memory-settings")
    press(page, "New memory setting")
    page.get_by_role("group", name="Writes").get_by_label("agent").dblclick()
    save(page)
    assert admin.get("/api/memory-settings/tenant").get("writes") is None

    admin.patch("/api/memory-settings/tenant", {"writes": []})
    page.goto("/admin/memory-settings/tenant")
    expect(page.get_by_text("It may change nothing")).to_be_visible()
    press(page, "Edit")
    page.get_by_label("It may change nothing").uncheck()
    inspect(page, "memory-writes")
    save(page)
    assert admin.get("/api/memory-settings/tenant").get("writes") is None


def test_references_are_picked_and_a_deletion_names_their_users(visit, inspect, admin):
    agents = [{"id": f"a{n}", "name": f"agent {n}"} for n in range(101)]
    admin.post("/api/apply", {"resources": {"agents": [*agents, {"id": "z1", "name": "support"}]}})
    page = visit(admin, "/admin/guardrails")
    press(page, "New guardrail")
    page.get_by_label("Name").fill("keys")
    page.get_by_label("Detector").select_option("secrets")
    page.get_by_placeholder("Find among 102").fill("supp")
    page.get_by_label("Add an agent").select_option(label="support (z1)")
    inspect(page, "picker")
    save(page)
    assert admin.get("/api/guardrails/keys")["agents"] == ["z1"]

    page.goto("/admin/agents/z1")
    press(page, "Delete this agent")
    expect(page.get_by_role("dialog").get_by_role("listitem")).to_have_text(["Guardrail keys"])
    inspect(page, "in-use")
    press(page, "Delete")
    expect(page.get_by_role("dialog")).to_have_count(0)
    page.goto("/admin/guardrails/keys")
    press(page, "Edit")
    press(page, "Remove z1 (does not exist)")
    save(page)
    assert admin.get("/api/guardrails/keys")["agents"] == []

    page.goto("/admin/approval-policies")
    press(page, "New approval policy")
    page.get_by_label("Users").fill("admin, adm")
    expect(page.get_by_text("Not found: adm.")).to_be_visible()
    expect(page.locator("datalist option")).to_have_attribute("value", "admin, admin")
    inspect(page, "user-suggestions")


def test_an_import_does_not_inherit_the_last_grantee(visit, admin):
    admin.post("/api/agents", {"name": "agent"})
    admin.post(
        "/api/mcp-servers", {"name": "second", "url": admin.get("/api/mcp-servers/tools")["url"]}
    )
    page = visit(admin, "/admin/mcp-servers/tools")
    grantee = page.get_by_label("Also grant to")
    page.get_by_label("pay").check()
    grantee.select_option("agent")
    press(page, "Import 1 tool")
    expect(page.get_by_text("Imported 1 tool")).to_be_visible()
    page.get_by_label("lookup").check()
    expect(grantee).to_have_value("")

    grantee.select_option("agent")
    page.get_by_role("main").get_by_role("link", name="MCP servers").click()
    page.get_by_role("link", name="second").click()
    page.get_by_label("lookup").check()
    expect(grantee).to_have_value("")


def test_an_administrator_locks_a_credentials_name(visit, inspect, admin, user):
    admin.post("/api/credentials", {"key": "KEY", "value": "sk-the-first-secret-1234"})
    page = visit(admin, "/admin/credentials/KEY")
    press(page, "Edit")
    page.get_by_label("Lock this name").check()
    inspect(page, "locked-credential")
    save(page)

    own = {"key": "KEY", "value": "their-own", "userId": "requester"}
    assert user.post("/api/credentials", own, expect=403)["code"] == "credential_locked"
    kept = admin.get("/api/credentials/resolve-preview", credentialKey="KEY")
    assert kept["masked"] == "sk-...1234"

    page.goto("/admin/credentials")
    press(page, "New credential")
    page.get_by_label("Key").fill("ACCOUNT")
    page.get_by_label("Lock this name").check()
    save(page)
    assert admin.get("/api/credentials/ACCOUNT")["locked"]
