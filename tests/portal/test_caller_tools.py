"""Tools that run in the caller: their form, their approval card and their run."""

from playwright.sync_api import expect

from tests.portal.test_configure import press, save
from tests.support.stack import Caller

SCHEMA = {"type": "object", "properties": {"order": {"type": "string"}}}
REFUND = {"name": "refund", "description": "Refunds an order.", "inputSchema": SCHEMA}


def test_such_a_tool_and_its_agent_are_shown_and_edited(visit, inspect, admin):
    admin.post("/api/functions", {"agent": "shop", "functions": [REFUND]})
    page = visit(admin, "/admin/tools")
    expect(page.get_by_role("main")).to_contain_text("own program")
    page.goto("/admin/tools/refund")
    press(page, "Edit")
    expect(page.get_by_label("Runs in the caller")).to_be_checked()
    page.get_by_label("Tags").fill("money")
    inspect(page, "caller-tool-form")
    save(page)
    expect(page.get_by_role("main")).to_contain_text("money")
    inspect(page, "caller-tool")
    assert admin.get("/api/tools/refund")["runsIn"] == "caller"

    press(page, "Edit")
    page.get_by_label("Runs in the caller").uncheck()
    page.get_by_label("MCP endpoint").fill("mcp://tools/pay")
    save(page)
    assert "runsIn" not in admin.get("/api/tools/refund")

    page.goto("/admin/agents/shop")
    press(page, "Edit")
    page.get_by_label("Trust the user").check()
    save(page)
    assert admin.get("/api/agents/shop")["trustUserMessage"] is True
    inspect(page, "caller-agent")


def test_its_call_is_approved_on_a_card_and_read_as_a_run(visit, inspect, admin):
    key = admin.post("/api/functions", {"agent": "shop", "functions": [REFUND]})["agentKey"]
    program = Caller(admin.http, key)

    def ask(wait):
        body = {"tool": "refund", "arguments": {"order": "A-17"}}
        return program.post("/api/calls", body, headers={"Idempotency-Key": "1"}, wait=wait)

    page = visit(admin, ask(0)["url"].removeprefix(admin.url))
    expect(page.get_by_role("main")).to_contain_text("A-17")
    inspect(page, "caller-card")
    press(page, "Approve")
    call = ask(30)
    assert call["status"] == "run"
    inspect(page, "caller-card-approved")
    program.post(f"/api/calls/{call['id']}/result", {"result": "Refunded."})

    page.goto(f"/runs/{call['runId']}")
    expect(page.get_by_role("main")).to_contain_text("completed", ignore_case=True)
    expect(page.get_by_role("main")).to_contain_text('refund {"order":"A-17"}')
    inspect(page, "caller-run")
