from playwright.sync_api import expect

from tests.support.agents import status
from tests.support.stack import Caller

MARKUP = "<img src=x onerror=alert(1)>"


def press(page, name):
    dialogs = page.get_by_role("dialog")
    within = dialogs.last if dialogs.count() else page
    within.get_by_role("button", name=name, exact=True).click()


def go(page, name):
    page.get_by_role("navigation").get_by_role("link", name=name, exact=True).click()


def save(page):
    press(page, "Save")
    expect(page.get_by_role("dialog")).to_have_count(0)


def test_an_administrator_goes_from_nothing_to_an_agent_with_tools(visit, inspect, admin):
    page = visit(admin, "/admin/agents")
    expect(page.get_by_text("No agent yet")).to_be_visible()
    press(page, "New agent")
    page.get_by_label("Name").fill("support")
    page.get_by_label("Description").fill(MARKUP + "\u202e")
    page.get_by_label("AG-UI address").fill("localhost")
    page.get_by_label("Headers").fill("X-Key: a:b\n\nX-Team: red\n")
    page.get_by_label("Max steps").fill("7")
    press(page, "Save")
    expect(page.get_by_role("alert")).to_contain_text("must be a full address")
    inspect(page, "agent-form")
    page.get_by_label("AG-UI address").fill("")
    save(page)
    page.get_by_role("link", name="support").click()
    expect(page.get_by_text(MARKUP + "U+202E")).to_be_visible()

    press(page, "Edit")
    page.get_by_label("Description").fill("")
    page.get_by_label("Config").fill("{oops")
    press(page, "Save")
    expect(page.locator("textarea:invalid")).to_be_focused()
    page.get_by_label("Config").fill('{"model": "small"}')
    admin.patch("/api/agents/support", {"runtime": "set meanwhile"})
    press(page, "Save")
    expect(page.get_by_role("region", name="Changed meanwhile")).to_contain_text("set meanwhile")
    save(page)
    agent = admin.get("/api/agents/support")
    assert (agent.get("description"), agent["runtime"]) == (None, "set meanwhile")
    assert (agent["config"], agent["limits"]["maxSteps"]) == ({"model": "small"}, 7)
    assert list(agent["headers"]) == ["X-Key", "X-Team"]

    admin.post("/api/agents", {"name": "billing", "riskClassification": "supervised"})
    press(page, "Add a delegate")
    page.get_by_role("dialog").get_by_label("Agent").select_option("billing")
    save(page)
    expect(page.get_by_role("region", name="Delegates")).to_contain_text("billing")
    admin.post("/api/skills", {"name": "tone", "instructions": "Be brief."})
    press(page, "Add a skill")
    page.get_by_role("combobox", name="Skill").select_option("tone")
    save(page)
    expect(page.get_by_role("region", name="Skills")).to_contain_text("The latest")
    press(page, "New key")
    press(page, "Save")
    expect(page.get_by_role("dialog")).to_contain_text(f"{admin.url}/mcp")
    press(page, "Done")
    inspect(page, "agent")
    press(page, "Revoke this key")
    press(page, "Revoke")
    expect(page.get_by_role("region", name="Keys")).to_contain_text("None")

    go(page, "MCP servers")
    page.get_by_role("main").get_by_role("link", name="tools").click()
    page.get_by_label("pay").check()
    page.get_by_label("lookup").check()
    page.get_by_label("Also grant to").select_option("support")
    inspect(page, "server")
    press(page, "Import 2 tools")
    expect(page.get_by_text("Imported 2 tools")).to_be_visible()

    go(page, "Access")
    press(page, "billing, pay: not granted")
    page.get_by_label("Require approval").check()
    page.get_by_label("Set Rate limit").check()
    page.get_by_label("Calls", exact=True).fill("10")
    page.get_by_label("Per (seconds)").fill("60")
    save(page)
    expect(page.get_by_label("billing, pay: with approval")).to_be_visible()
    inspect(page, "access")
    press(page, "support, pay: granted")
    press(page, "Revoke this grant")
    press(page, "Revoke")
    expect(page.get_by_label("support, pay: not granted")).to_be_visible()
    assert {g["id"]: g["conditions"]["requireApproval"] for g in admin.items("/api/grants")} == {
        "support.lookup": False,
        "billing.pay": True,
    }

    page.get_by_role("link", name="pay").click()
    expect(page.get_by_role("region", name="Grants")).to_contain_text("billing")
    expect(page.get_by_role("region", name="Grants")).to_contain_text("10 in 60 s")
    inspect(page, "tool")
    press(page, "Delete this tool")
    press(page, "Delete")
    expect(page.get_by_role("main").get_by_role("link")).to_have_text(["lookup"])


def test_people_their_approval_policies_and_webhooks(visit, inspect, admin, agents):
    page = visit(admin, "/admin/users")
    press(page, "New user")
    page.get_by_label("ID", exact=True).fill("ana@example.com")
    page.get_by_label("auditor").check()
    page.get_by_label("Groups").fill("finance, on-call,")
    press(page, "Save")
    auditor = Caller(admin.http, page.get_by_role("dialog").locator("pre").inner_text())
    assert auditor.get("/api/me")["groups"] == ["finance", "on-call"]
    press(page, "Done")
    inspect(page, "users")
    page.get_by_role("link", name="ana@example.com").click()
    press(page, "Erase the content of ana@example.com")
    inspect(page, "erase")
    page.get_by_role("dialog").get_by_role("button", name="Erase").click()
    expect(page.get_by_role("dialog")).to_have_count(0)
    assert admin.audit(type="config:erase")[0]["data"]["userId"] == "ana@example.com"

    go(page, "Approval policies")
    press(page, "New approval policy")
    page.get_by_label("Name").fill("finance")
    page.get_by_label("Groups").fill("finance")
    page.get_by_label("Exclude requester").uncheck()
    steps = page.get_by_role("group", name="Escalation")
    for seconds, person in (("60", "dropped"), ("600", "admin")):
        press(page, "Add")
        steps.get_by_label("After").last.fill(seconds)
        steps.get_by_label("Users").last.fill(person)
    steps.get_by_role("button", name="Remove").first.click()
    expect(steps.get_by_label("Users")).to_have_value("admin")
    inspect(page, "approval-policy-form")
    save(page)
    policy = admin.get("/api/approval-policies/finance")
    assert policy["excludeRequester"] is False
    assert policy["escalation"] == [
        {"afterSeconds": 600, "approvers": {"users": ["admin"], "groups": []}}
    ]

    go(page, "Guardrails")
    press(page, "New guardrail")
    page.get_by_label("Name").fill("tickets")
    page.get_by_label("Detector").select_option("patterns")
    page.get_by_label("Action").select_option("ask")
    page.get_by_label("Approval policy").select_option("finance")
    page.get_by_label("Patterns").fill("T-\\d{3,4}\nfalcon\n")
    inspect(page, "guardrail-form")
    save(page)
    assert admin.get("/api/guardrails/tickets")["patterns"] == [r"T-\d{3,4}", "falcon"]
    admin.patch("/api/approval-policies/finance", {"approvers": {"users": ["admin"]}})
    admin.post("/api/agents", {"name": "agent", "agUiUrl": agents.add([]).url})
    (review,) = admin.pending(run := admin.run(f"T-123 {MARKUP}"))
    reviewing = visit(admin, f"/surfaces/{review['id']}")
    expect(reviewing.get_by_text(f"T-123 {MARKUP}")).to_be_visible()
    inspect(reviewing, "review")
    press(reviewing, "Reject")
    assert admin.ended(run)["error"]["code"] == "blocked"

    go(page, "Webhooks")
    press(page, "New webhook")
    page.get_by_label("Name").fill("alerts")
    page.get_by_label("Address").fill(agents.add(status(204)).url)
    page.get_by_label("run.finished").uncheck()
    press(page, "Save")
    expect(page.get_by_role("dialog")).to_contain_text("whsec_")
    press(page, "Done")
    page.get_by_role("link", name="alerts").click()
    press(page, "Send a test")
    expect(page.get_by_role("region", name="Deliveries")).to_contain_text("webhook.testdelivered")
    assert "run.finished" not in admin.get("/api/webhooks/alerts")["events"]

    go(page, "Credentials")
    press(page, "New credential")
    page.get_by_label("Key").fill("BILLING_KEY")
    page.get_by_label("Value").fill("sk-typed-in-the-portal-1234")
    page.get_by_label("Only for the user").fill("ana@example.com")
    save(page)
    expect(page.get_by_role("row", name="BILLING_KEY")).to_contain_text("ana@example.com")
    inspect(page, "credentials")
    asked = {"credentialKey": "BILLING_KEY", "userId": "ana@example.com"}
    assert admin.get("/api/credentials/resolve-preview", **asked)["masked"] == "sk-...1234"

    go(page, "Memory settings")
    press(page, "New memory setting")
    page.get_by_label("Window messages").fill("40")
    save(page)
    expect(page.get_by_role("row", name="tenant")).to_contain_text("40")
    shared = {"content": "Refunds over 100 go to finance", "scope": "group", "group": "care"}
    admin.post("/api/memory/import", {"entries": [shared]})
    go(page, "Memory")
    press(page, "Add entries")
    page.get_by_label("Content").fill(f"Prefers e-mail {MARKUP}")
    save(page)
    expect(page.get_by_role("row", name="Prefers")).to_contain_text(MARKUP)
    inspect(page, "memory")
    page.get_by_label("Find by words").fill("refund")
    expect(page.get_by_role("row", name="Prefers")).to_have_count(0)
    press(page, "Erase this entry")
    press(page, "Erase")
    expect(page.get_by_text("No entry has these words")).to_be_visible()

    reading = visit(auditor, "/admin/approval-policies/finance")
    expect(reading.get_by_text("Escalation")).to_be_visible()
    expect(reading.get_by_role("main").get_by_role("button")).to_have_count(0)


def test_a_developer_asks_and_an_administrator_decides_on_what_was_shown(
    visit, inspect, admin, agents
):
    developer = admin.user("dev", "developer")
    developer.post("/api/agents", {"name": "agent"})
    developer.tool("echo", description=MARKUP)
    admin.tool("pay")
    asking = visit(developer, "/admin/access")
    press(asking, "agent, pay: not granted")
    press(asking, "Save")
    expect(asking.get_by_role("dialog")).to_contain_text("once an administrator approves")
    expect(asking.get_by_role("link", name="Users")).to_have_count(0)
    developer.patch("/api/agents/agent", {"riskClassification": "autonomous"})

    page = visit(admin, "/admin/requests")
    tool, grant, change = (
        page.get_by_role("article").filter(has_text=text)
        for text in ("echo", "agent.pay", "A change")
    )
    expect(tool).to_contain_text(MARKUP)
    expect(change).to_contain_text("Nowsemi-autonomousAskedautonomous")
    inspect(page, "requests")
    developer.patch("/api/grants/agent.pay", {"permissions": ["read", "execute", "write"]})
    grant.get_by_role("button", name="Approve").click()
    expect(grant.get_by_role("alert")).to_contain_text("changed since")
    expect(grant).to_contain_text("write")
    grant.get_by_role("button", name="Approve").click()
    expect(grant).to_have_count(0)
    change.get_by_role("button", name="Approve").click()
    press(page, "Decline echo")
    press(page, "Decline")

    expect(page.get_by_text("No request waits")).to_be_visible()
    assert admin.get("/api/grants/agent.pay")["status"] == "active"
    assert admin.get("/api/agents/agent")["riskClassification"] == "autonomous"
    assert [tool["name"] for tool in admin.items("/api/tools")] == ["pay"]

    developer.patch("/api/agents/agent", {"agUiUrl": agents.add().url})
    admin.user("other", "developer").patch(
        "/api/agents/agent", {"requestedChange": None}, expect=403
    )
    page.goto("/admin/agents/agent")
    press(page, "Decline")
    expect(page.get_by_text("waits for an administrator")).to_have_count(0)
    agent = admin.post("/api/agents/agent/approve")
    assert (agent.get("agUiUrl"), agent["requestedChange"]) == (None, None)
    declined = admin.audit(type="config:change")[-1]
    assert (declined["actor"], declined["data"]["id"]) == ("admin", "agent")
