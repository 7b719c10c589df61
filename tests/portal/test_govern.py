import json

from playwright.sync_api import expect

from tests.portal.test_configure import MARKUP, go, press
from tests.support.agents import call, echo_results

POLICY = """@approval("finance")
forbid (principal, action == Action::"pay", resource)
when { context.args.amount.greaterThan(decimal("100.0")) };"""


def pays_what_it_is_told(body):
    if len(body["messages"]) > 1:
        return echo_results(body)
    return call("pay", {"amount": int(body["messages"][0]["content"]), "to": MARKUP})


def test_a_policy_is_tried_and_saved_calls_are_stopped_and_the_trail_shows_it(
    visit, inspect, admin, user, add_agent
):
    add_agent(pays_what_it_is_told)
    admin.tool("pay")
    admin.grant("pay")
    admin.post("/api/approval-policies", {"name": "finance", "approvers": {"groups": ["finance"]}})
    admin.user("approver", groups=["finance"])
    large = user.run("500")
    user.run("5")

    page = visit(admin, "/admin/policies")
    page.get_by_role("link", name="New policy").click()
    expect(page.get_by_text("Valid against")).to_be_visible()
    page.get_by_label("Name").fill("large payments")
    page.get_by_label("Cedar").fill(POLICY.replace('"pay"', '"pai"'))
    expect(page.get_by_role("alert")).to_contain_text('Did you mean "pay"?')
    expect(page.get_by_role("button", name="Save")).to_be_disabled()
    page.get_by_label("Cedar").fill(POLICY)
    press(page, "Replay past calls")
    expect(page.get_by_text("1 of the last 2 calls")).to_be_visible()
    expect(page.get_by_role("row").last).to_contain_text(f'500,"to":"{MARKUP}"}}allowaskfinance')
    inspect(page, "policy")
    page.get_by_label("Cedar").fill(POLICY.replace("100.0", "200.0"))
    expect(page.get_by_role("table")).to_have_count(0)
    press(page, "Save")
    expect(page.get_by_text("Saved", exact=True)).to_be_visible()
    page.reload()
    expect(page.get_by_label("Cedar")).to_have_value(POLICY.replace("100.0", "200.0"))
    assert user.run("500")["status"] == "awaiting_input"
    go(page, "Policies")
    expect(page.get_by_role("table")).to_contain_text("enforced")
    inspect(page, "policies")
    admin.patch("/api/policies/large_payments", {"cedar": POLICY})
    page.get_by_role("link", name="large payments").click()
    expect(page.get_by_label("Cedar")).to_have_value(POLICY)

    go(page, "Emergency stop")
    press(page, "Stop a tool")
    page.get_by_role("combobox", name="Tool").select_option("pay")
    page.get_by_label("Reason").fill(MARKUP)
    press(page, "Stop now")
    expect(page.get_by_role("table")).to_contain_text(MARKUP)
    expect(page.get_by_role("navigation")).to_contain_text("1 on")
    assert "denied" in user.run("5")["output"]
    inspect(page, "stops")
    press(page, "Lift the stop on the tool pay")
    press(page, "Lift")
    expect(page.get_by_text("Nothing is stopped")).to_be_visible()
    press(page, "Stop everything")
    press(page, "Stop now")
    expect(page.get_by_role("table")).to_contain_text("everything")
    assert [stop["tenant"] for stop in admin.items("/api/stops")] == [True]
    admin.delete("/api/stops/tenant")

    page = visit(admin.user("audrey", "auditor"), "/admin/audit")
    press(page, "Check the whole chain")
    expect(page.get_by_text("The whole chain is intact")).to_be_visible()
    inspect(page, "audit")
    page.get_by_role("combobox", name="Event").select_option("tool:decision")
    page.get_by_role("textbox", name="Run").fill(f" {large['id']} ")
    page.get_by_label("From").fill("2020-01-01")
    press(page, "Search")
    page.reload()
    expect(page.get_by_label("From")).to_have_value("2020-01-01")
    press(page, "tool:decision")
    expect(page.get_by_role("dialog")).to_contain_text("Todayaskfinance")
    expect(page.get_by_role("dialog")).to_contain_text(MARKUP)
    inspect(page, "decision")
    page.keyboard.press("Escape")
    expect(page.get_by_role("dialog")).to_have_count(0)
    press(page, "Export")
    with page.expect_download() as download:
        page.get_by_role("link", name="Signed JSON Lines").click()
    trailer = json.loads(download.value.path().read_text().splitlines()[-1])
    assert trailer["count"] == len(admin.audit())
