from playwright.sync_api import expect

from tests.operations.schedules.conftest import runs, shown
from tests.support.agents import say


def test_a_user_schedules_an_agent_follows_its_run_and_pauses_it(
    visit, inspect, admin, user, add_agent
):
    add_agent(say("Done"))
    page = visit(user, "/admin/schedules")
    page.get_by_role("button", name="New schedule").click()
    page.get_by_label("Agent", exact=True).select_option("agent")
    for label, value in {
        "Name": "report",
        "Input": "Sum up yesterday",
        "Cron": "30 25 * * *",
        "Time zone": "Asia/Tokyo",
    }.items():
        page.get_by_label(label, exact=True).fill(value)
    page.get_by_role("button", name="Save").click()
    expect(page.get_by_role("dialog")).to_contain_text("bad hour")
    inspect(page, "schedule-form")
    page.get_by_label("Cron", exact=True).fill("30 8 1 1 *")
    page.get_by_role("button", name="Save").click()
    expect(page.get_by_role("row", name="report")).to_contain_text("8:30:00")
    inspect(page, "schedules")

    user.patch("/api/schedules/report", {"cron": None, "everySeconds": 1})
    runs(user, 1)
    page.get_by_role("link", name="report", exact=True).click()
    part = page.get_by_role("region", name="Runs")
    part.get_by_role("button", name="Pause").click()
    expect(part).to_contain_text("Next: paused")
    assert shown(user)["paused"]
    admin.patch("/api/agents/agent", {"allowedUsers": {"users": ["admin"]}})
    part.get_by_role("link").first.click()
    page.get_by_role("link", name="report", exact=True).click()
    expect(part).to_contain_text("is not among the")
    inspect(page, "schedule")
