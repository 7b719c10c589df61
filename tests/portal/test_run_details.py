from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

import pytest
from playwright.sync_api import expect

from tests.portal.test_inbox import MARKUP, press
from tests.support.agents import call, calls, say

pytestmark = pytest.mark.usefixtures("width")


def test_a_run_is_found_and_read_and_its_developer_sees_no_content(
    visit, inspect, admin, user, agents, mark
):
    developer = admin.user("dev", "developer")
    made = ("pay", {"amount": 249, "to": mark}), ("fail", {}), ("big", {"bytes": 150_000})
    agent = agents.add(calls(*made, ("echo", {"text": MARKUP})), say("Done"))
    developer.post("/api/agents", {"name": "agent", "agUiUrl": agent.url})
    rules = {"name": "finance", "approvers": {"users": ["admin"]}, "allowEdit": True}
    admin.post("/api/approval-policies", rules)
    for tool in ("pay", "fail", "big", "echo"):
        admin.tool(tool)
        admin.grant(tool, **({"approvalPolicy": "finance"} if tool == "pay" else {}))
    run = user.run("Refund order A-1042")
    admin.approve(*user.pending(run), editedArgs={"amount": 20, "to": mark})
    user.ended(run)

    # In this zone the run's day is not the day in UTC.
    started = datetime.fromisoformat(run["createdAt"])
    zone = "Etc/GMT-14" if started.hour >= 11 else "Etc/GMT+12"
    day = started.astimezone(ZoneInfo(zone)).date()
    page = visit(user, "/runs", timezone_id=zone)
    link, nothing = page.get_by_role("link", name="A-1042"), page.get_by_text("No run matches")
    page.get_by_label("To", exact=True).fill(str(day - timedelta(days=1)))
    expect(nothing).to_be_visible()
    page.get_by_label("To", exact=True).fill(str(day))
    page.get_by_label("From").fill(str(day))
    expect(link).to_be_visible()
    page.get_by_label("Search").fill("no such words")
    expect(nothing).to_be_visible()
    page.get_by_label("Search").fill(mark)
    expect(link).to_be_visible()
    inspect(page, "runs-search")

    link.click()
    rows = page.get_by_role("region", name="Tool calls").get_by_role("listitem")
    for text in ('"amount": 249', "as edited by admin", '"amount": 20', "paid 20"):
        expect(rows.first).to_contain_text(text)
    expect(rows.nth(1)).to_contain_text("the tool failed")
    expect(rows.last).to_contain_text(MARKUP)
    inspect(page, "run-calls")
    press(page, "Show it")
    press(page, "Show the next part")
    page.wait_for_function("() => document.querySelector('main').textContent.length > 150000")

    watching = visit(developer, "/runs")
    watching.get_by_role("link", name="Withheld").click()
    listed = watching.get_by_role("region", name="Tool calls")
    expect(listed).to_contain_text("tool error")
    expect(watching.get_by_role("list", name="Timeline")).to_be_visible()
    assert [t for t in ("A-1042", mark, "paid") if t in watching.inner_text("body")] == []
    inspect(watching, "run-withheld")

    admin.delete("/api/users/requester/content")
    watching.reload()
    expect(listed).to_contain_text("The calls of one run were erased.")


def test_the_rule_that_is_always_approved_leads_to_its_page(visit, inspect, admin, user, add_agent):
    add_agent(calls(*[("echo", {"text": str(n)}) for n in range(5)]), say("Done"))
    add_agent(call("echo", {"text": "Hi"}), name="intern", riskClassification="supervised")
    admin.tool("echo"), admin.grant("echo", requireApproval=True), admin.grant("echo", "intern")
    for surface in user.pending(user.run()):
        user.approve(surface)
    user.run(agent="intern")

    page = visit(admin, "/admin/less-to-approve")
    rows = page.locator("tbody tr")
    expect(rows.first).to_contain_text("always approved")
    expect(rows.last).to_contain_text("Risk class of intern")
    expect(rows.last).to_contain_text("1 pending")
    inspect(page, "less-to-approve")
    page.get_by_role("link", name="Grant to agent").click()
    expect(page.get_by_role("region", name="Grants")).to_contain_text("Always")
