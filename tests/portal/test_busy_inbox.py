"""The inbox with many requests waiting."""

import re

import pytest
from playwright.sync_api import expect

from tests.portal.test_inbox import MARKUP, press
from tests.support.waiting_calls import finance_team, wait_for_approvals

pytestmark = pytest.mark.usefixtures("width")


def test_an_approver_searches_selects_confirms_and_looks_back(
    visit, inspect, admin, user, add_agent, tools, mark
):
    first, second = finance_team(admin)
    payments = [("pay", {"amount": n, "to": mark}) for n in (11, 22, 2**53 + 1)]
    ids = wait_for_approvals(admin, user, add_agent, *payments, ("echo", {"text": MARKUP}))
    page = visit(first, "/inbox")
    rows = page.get_by_role("list", name="Waiting").get_by_role("listitem")
    page.get_by_role("searchbox").fill("<B>BOLD")
    expect(rows).to_have_text([re.compile(re.escape(MARKUP))])
    press(page, "Filters")
    page.get_by_label("Age", exact=True).select_option("Over a day")
    press(page, "Clear the search and filters")
    expect(rows).to_have_count(4)
    expect(page.get_by_role("searchbox")).to_have_value("")
    page.get_by_label("Tool", exact=True).select_option("pay")
    expect(rows).to_have_count(3)
    page.get_by_label("Select all shown").check()

    late = ("pay", {"amount": 44, "to": mark})
    wait_for_approvals(admin, user, add_agent, late, name="latecomer")
    expect(rows).to_have_count(4)
    expect(page.get_by_text("3 selected")).to_be_visible()
    inspect(page, "inbox-selected")
    press(page, "Approve…")
    dialog = page.get_by_role("dialog")
    expect(dialog.get_by_role("listitem")).to_have_count(3)
    expect(dialog).to_contain_text("9007199254740993")
    inspect(page, "inbox-confirm")
    assert tools.calls(to=mark) == []
    second.answer({"id": ids[2]}, confirmed=False)
    dialog.get_by_label("Reason for all").fill("Checked")
    press(page, "Approve 3 calls")

    expect(dialog).to_contain_text("2 calls approved")
    expect(dialog.get_by_role("alert")).to_contain_text("Too late: it was rejected")
    inspect(page, "inbox-results")
    press(page, "Done")
    expect(rows).to_have_text([re.compile("amount: 44")])
    page.get_by_role("link", name="Decided").click()
    decided = page.get_by_role("list", name="Decided").get_by_role("listitem")
    expect(decided).to_have_text([re.compile("You approved.*Checked", re.I)] * 2)
    inspect(page, "inbox-decided")


def test_next_goes_on_past_skipped_requests_and_past_the_page(
    visit, inspect, admin, user, add_agent
):
    approver, _ = finance_team(admin)
    wait_for_approvals(admin, user, add_agent, *(("pay", {"amount": n}) for n in range(52)))
    entries = approver.items("/api/inbox")
    page = visit(approver, "/inbox")

    def go(link, to):
        page.get_by_role("link", name=link).click()
        expect(page).to_have_url(re.compile(entries[to]["id"]))
        expect(page.get_by_role("definition").first).to_have_text(entries[to]["preview"].split()[1])

    rows = page.get_by_role("list", name="Waiting").get_by_role("link")
    rows.nth(47).click()
    go("Next request", 48)
    inspect(page, "inbox-long")
    page.get_by_role("link", name="Back to the list").click()
    expect(rows.nth(48)).to_be_in_viewport()
    page.get_by_label(f"Select pay: {entries[48]['preview']}", exact=True).check()
    approve = page.get_by_role("button", name="Approve…")
    expect(approve).to_be_in_viewport()
    approve.click(trial=True)  # fails if the shell's header covers it
    rows.nth(49).click()
    go("Next request", 50)
    press(page, "Reject")
    expect(page.get_by_text("You rejected this")).to_be_visible()
    go("Next request", 51)
    go("Back to the first", 0)
