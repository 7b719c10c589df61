import re

from playwright.sync_api import expect

from tests.engine.delegation.test_delegation import invoke
from tests.operations.overview.test_overview import spending
from tests.portal.test_inbox import MARKUP, OVER_100, REFUND, press
from tests.support.agents import call, calls, echo_results, fail, finish, say

REQUEST = "Order A-1042 arrived broken. Please refund it."


def test_a_delegating_run_from_the_list_to_the_overview(
    visit, inspect, admin, user, add_agent, mark
):
    add_agent(
        [calls(("echo", {"text": "A-1042"}), ("change_card", {}), (MARKUP, {})), spending(1200)],
        [invoke("billing"), spending(1500)],
        say("Your refund is on its way."),
        name="support",
    )
    refund = call("refund", {"amount": 249, "to": mark})
    add_agent([refund, spending(400)], echo_results, name="billing")
    add_agent(fail(MARKUP), name="triage")
    admin.post("/api/agents/support/delegates", {"agentId": "billing"})
    admin.post("/api/approval-policies", {"name": "finance", "approvers": {"users": ["admin"]}})
    admin.tool("refund", mcpEndpoint="mcp://tools/pay", inputSchema=REFUND)
    admin.tool("echo"), admin.tool("change_card", mcpEndpoint="mcp://tools/image")
    admin.policy(OVER_100, "large-refunds")
    admin.grant("echo", "support"), admin.grant("refund", "support")
    admin.grant("refund", "billing")
    page = visit(admin, "/admin/overview")
    expect(page.get_by_text("Nothing ran in this period")).to_be_visible()

    run = user.run(REQUEST, "support")
    user.run(MARKUP, "triage")
    page.get_by_role("link", name="Runs").click()
    requests = page.get_by_role("table").get_by_role("link")
    expect(requests).to_have_text([MARKUP, REQUEST])
    page.get_by_label("With delegated runs").click()
    expect(requests).to_have_text([MARKUP, "Do it", REQUEST])
    inspect(page, "runs")
    page.get_by_label("Status").select_option("Waiting")
    expect(requests).to_have_text(["Do it", REQUEST])
    page.get_by_label("Agent").select_option("support")
    page.reload()
    expect(requests).to_have_text([REQUEST])

    requests.click()
    steps = page.get_by_role("list", name="Timeline").get_by_role("listitem")
    expect(steps.filter(has_text="change_card")).to_contain_text(
        re.compile("Refused.*has no grant")
    )
    expect(steps.filter(has_text=MARKUP)).to_contain_text("unknown tool")
    expect(steps.filter(has_text="Step 2")).to_contain_text("1,500 tokens")
    tree = page.get_by_role("list", name="Delegation").get_by_role("listitem")
    expect(tree).to_have_text(["supportwaiting3,100 tokens", "billingwaiting400 tokens"])
    expect(page.get_by_role("definition").last).to_contain_text("unknown")
    inspect(page, "run")

    press(page, "Pause")
    expect(page.get_by_role("button", name="Resume")).to_be_visible()
    admin.approve(*user.pending(run))
    expect(steps.last).to_contain_text("approved")
    assert user.wait(run)["status"] == "paused"
    press(page, "Resume")
    expect(page.get_by_text("Your refund is on its way.")).to_be_visible()
    expect(page.get_by_role("button", name="Cancel")).to_have_count(0)
    page.get_by_role("link", name="billing", exact=True).click()
    expect(page.get_by_text("paid 249").first).to_be_visible()
    expect(page.get_by_role("link", name="a run of support")).to_be_visible()

    page.get_by_role("link", name="Overview").click()
    totals = ["31 failed", "51 denied", re.compile("1 approved, 0 rejected"), "3.1KCost: unknown"]
    expect(page.get_by_role("definition")).to_have_text(totals)
    expect(page.get_by_role("list", name="Volume").get_by_role("listitem")).to_have_count(24)
    inspect(page, "overview")
    page.get_by_role("link", name="7 days").click()
    days = page.get_by_role("list", name="Spend").get_by_role("listitem")
    expect(days).to_have_count(7)
    assert sum(int(day.split(": ")[1].replace(",", "")) for day in days.all_text_contents()) == 3100

    admin.post("/api/prices", {"model": "own", "inputUsd": 2.5, "outputUsd": 10})
    add_agent([say("Done"), finish(usage=[{"model": "own", "inputTokens": 10**6}])], name="priced")
    page.get_by_role("link", name="Budgets").click()
    press(page, "New budget")
    page.get_by_label("Name").fill("company")
    page.get_by_label("Period").select_option("month")
    page.get_by_label("Max cost USD").fill("2.25")
    press(page, "Save")
    expect(page.get_by_role("table")).to_contain_text("$2.25 a month")
    paid = user.run(agent="priced")
    assert user.run(agent="priced")["error"]["code"] == "budget_exceeded"
    page.get_by_role("link", name="company", exact=True).click()
    expect(page.get_by_role("region", name="Spent this month")).to_contain_text("at least $2.50")
    inspect(page, "budget")
    page.get_by_role("link", name="Overview").click()
    expect(page.get_by_role("list", name="Spend")).to_contain_text("$2.50")
    page.goto(f"/runs/{paid['id']}")
    expect(page.get_by_text("own: $2.50")).to_be_visible()


def test_a_user_cancels_their_run_and_an_auditor_only_watches(visit, admin, user, add_agent):
    add_agent(call("echo", {"text": "hi"}))
    admin.tool("echo")
    admin.grant("echo", requireApproval=True)
    run, others = user.run(), admin.run()
    watching = visit(admin.user("audit", "auditor"), f"/runs/{run['id']}")
    expect(watching.get_by_role("link", name="Approval", exact=True)).to_be_visible()
    expect(watching.get_by_role("button", name="Cancel")).to_have_count(0)

    page = visit(user, f"/runs/{others['id']}")
    expect(page.get_by_role("alert")).to_contain_text("You have no run")
    expect(page.get_by_role("link", name="Overview")).to_have_count(0)
    page.get_by_role("link", name="Runs").click()
    page.get_by_role("link", name="Go", exact=True).click()
    press(page, "Cancel")
    press(page, "Cancel the run")

    expect(page.get_by_role("dialog")).to_have_count(0)
    expect(watching.get_by_role("list", name="Delegation")).to_contain_text("cancelled")
    assert user.wait(run)["status"] == "cancelled"
