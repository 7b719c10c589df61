"""What the page sends is what the person meant, when they meant it, and in their own name."""

import csv
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

import pytest
from playwright.sync_api import expect

from orchestrator.engine.surfaces import a2ui
from tests.portal.test_inbox import link, press
from tests.support.agents import await_approval, call, echo_results, interrupt, say

pytestmark = pytest.mark.usefixtures("width")


@pytest.fixture
def payment(admin, user, add_agent, mark):
    """A run whose payment waits for the administrator."""
    rules = {"name": "ops", "approvers": {"users": ["admin"]}, "allowEdit": True}
    admin.post("/api/approval-policies", rules)
    add_agent(call("pay", {"amount": 480, "to": mark}), echo_results)
    admin.tool("pay", inputSchema={"type": "object", "properties": {"amount": {"type": "number"}}})
    admin.grant("pay", approvalPolicy="ops")
    return user.run()


def asked(page, act, *, leave):
    """Does something that must ask first, and answers. Returns the kind of prompt."""
    page.once("dialog", lambda dialog: dialog.accept() if leave else dialog.dismiss())
    with page.expect_event("dialog") as prompt:
        act()
    return prompt.value.type


def test_a_decision_is_never_queued(visit, inspect, admin, user, payment, tools, mark):
    page = visit(admin, link(*admin.pending(payment)))
    card, sent = page.get_by_role("article"), []
    expect(card).to_contain_text("480")
    page.on("request", lambda request: request.method == "POST" and sent.append(request.post_data))

    page.context.set_offline(True)
    press(page, "Approve")
    expect(card).to_contain_text("You are offline, so this was not sent")
    inspect(page, "offline")
    page.context.set_offline(False)
    page.route("**/resolve", lambda route: (route.fetch(), route.abort()), times=1)
    press(page, "Reject")

    expect(card).to_contain_text("You rejected this")
    assert ['"confirmed":true' in body for body in sent] == [True, False]
    user.ended(payment)
    assert tools.calls(to=mark) == []

    admin.post("/api/stops", {"tenant": True})
    page.goto("/admin/stops")
    page.get_by_role("button", name="Lift").click()
    lift = page.get_by_role("dialog").get_by_role("button", name="Lift")
    page.context.set_offline(True)
    lift.click()
    expect(page.get_by_role("dialog")).to_contain_text("You are offline")
    page.context.set_offline(False)
    page.route("**/api/stops/*", lambda route: route.fulfill(status=504, body="Timeout"), times=1)
    lift.click()
    expect(page.get_by_role("dialog")).to_contain_text("not known whether this took effect")
    assert len(admin.items("/api/stops")) == 1


def test_an_edited_amount_takes_a_decimal_comma(visit, inspect, admin, user, payment, tools, mark):
    page = visit(admin, link(*admin.pending(payment)))
    press(page, "Edit")
    page.get_by_role("textbox", name="amount").fill("1,250")
    expect(page.get_by_text("Write 1250 or 1.250")).to_be_visible()
    expect(page.get_by_role("button", name="Approve with changes")).to_be_disabled()
    inspect(page, "ambiguous-amount")
    for _ in range(3):
        asked(page, lambda: page.keyboard.press("Escape"), leave=False)
    asked(page, lambda: press(page, "Close"), leave=False)
    page.get_by_role("textbox", name="amount").fill("12,50")
    press(page, "Approve with changes")

    user.ended(payment)
    assert [sent["arguments"]["amount"] for sent in tools.calls(to=mark)] == [12.5]


def test_a_budget_takes_a_decimal_comma_and_is_never_rounded(visit, admin):
    page = visit(admin, "/admin/budgets")
    page.get_by_role("button", name="budget").first.click()
    page.get_by_label("Name").fill("lunch")
    page.get_by_label("Period").select_option("day")
    cost = page.get_by_role("dialog").locator("[inputmode=decimal]").first
    cost.fill("9007199254740993")
    expect(page.get_by_text("This would be rounded")).to_be_visible()
    cost.fill("")
    cost.press_sequentially("12,50")
    press(page, "Save")

    expect(page.get_by_role("dialog")).to_have_count(0)
    assert [budget["maxCostUsd"] for budget in admin.items("/api/budgets")] == [12.5]


def test_answers_in_chat_are_checked_and_shown(visit, inspect, user, add_agent):
    fields = {"tip": {"type": "number", "title": "Tip"}}
    agent = add_agent(
        await_approval(*a2ui.picker("city", "Which city?", [("osl", "Oslo"), ("lim", "Lima")])),
        interrupt("How much?", responseSchema={"type": "object", "properties": fields}),
        say("Booked"),
    )
    page = visit(user, f"/chat/{user.run()['sessionId']}")
    city, tip = (page.get_by_role("article").nth(n) for n in range(2))
    press(page, "Submit")
    expect(city.get_by_role("alert")).to_contain_text("nothing is chosen")
    city.get_by_label("Oslo").check()
    press(page, "Submit")
    tip.get_by_label("Tip").press_sequentially("1,250")
    press(page, "Submit")
    expect(tip).to_contain_text("Write 1250 or 1.250")
    inspect(page, "agent-amount")
    tip.get_by_label("Tip").fill("12,50")
    press(page, "Submit")
    expect(page.get_by_role("log")).to_contain_text("Booked")

    assert agent.requests[-1]["resume"][0]["payload"] == {"tip": 12.5}
    expect(tip).to_contain_text("Tip: 12.50")
    page.reload()
    expect(city).to_contain_text("Oslo")
    expect(tip).to_contain_text("Tip: 12.50")
    inspect(page, "answers")


def test_a_tab_notices_that_someone_else_signed_in(visit, inspect, admin, user):
    first = visit(user, "/connections")
    expect(first.get_by_role("banner")).to_contain_text("requester")

    second = first.context.new_page()
    second.goto(admin.post("/api/sign-in-links")["url"])

    expect(first.get_by_role("alert")).to_contain_text("This tab showed requester")
    inspect(first, "other-person")
    press(first, "Continue as that person")
    expect(first.get_by_role("banner")).to_contain_text("admin")
    expect(second.get_by_role("banner")).to_contain_text("admin")


def test_leaving_the_cedar_editor_asks_first(visit, admin):
    page = visit(admin, "/admin/policies")
    page.get_by_role("link", name="New policy").click()
    draft, away = page.get_by_label("Cedar"), page.get_by_role("main").get_by_role("link").first
    draft.click()
    draft.fill("// Half a thought")

    assert asked(page, away.click, leave=False) == "confirm"
    assert asked(page, lambda: page.evaluate("history.back()"), leave=False) == "confirm"
    assert asked(page, lambda: page.close(run_before_unload=True), leave=False) == "beforeunload"
    expect(draft).to_have_value("// Half a thought")

    asked(page, lambda: page.evaluate("history.back()"), leave=True)
    expect(page).to_have_url("/admin/policies")
    expect(draft).to_have_count(0)


def test_an_export_covers_the_viewers_days(visit, inspect, admin):
    zone = "Pacific/Kiritimati"
    page = visit(admin, "/admin/audit", timezone_id=zone)
    first = admin.audit()[0]
    day = datetime.fromisoformat(first["at"]).astimezone(ZoneInfo(zone)).date()

    def export(day):
        for end in ("From", "Until"):
            page.get_by_label(end).fill(str(day))
        press(page, "Export")
        with page.expect_download() as download:
            page.get_by_role("link", name="CSV").click()
        return list(csv.DictReader(download.value.path().read_text().splitlines())), download

    page.get_by_label("Actor").fill("nobody")
    rows, download = export(day)
    assert first["type"] in rows[0].values()
    assert f"to={day}T10%3A00%3A00" in download.value.url
    expect(page.get_by_role("dialog")).to_contain_text("Only the dates apply")
    inspect(page, "export")
    press(page, "Close")
    assert export(day - timedelta(days=1))[0] == []
    press(page, "Close")
    press(page, "Search")
    page.reload()
    expect(page.get_by_label("Until")).to_have_value(str(day - timedelta(days=1)))
    inspect(page, "audit-period")
