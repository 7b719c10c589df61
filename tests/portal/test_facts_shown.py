"""What approvers and auditors see of the facts that policies read."""

from concurrent.futures import ThreadPoolExecutor

from playwright.sync_api import expect

from tests.cli.shell import Shell
from tests.portal.test_configure import MARKUP, press
from tests.portal.test_fact_editors import takes
from tests.support.agents import call, echo_results

REFUND = 'forbid (principal, action == Action::"refund", resource)\nwhen {{ {} }};'
TAGGED = 'resource.tags.contains("production")'
OVER = 'context.totals.refunded.greaterThan(decimal("{}.0"))'


def test_the_card_the_trail_and_a_replay_show_the_facts(visit, inspect, admin, user, add_agent):
    refund = call("refund", {"amount": 499, "to": "DE89 3704 0044"})
    add_agent(lambda body: echo_results(body) if len(body["messages"]) > 1 else refund)
    schema = takes(amount="number", to="string")
    tags = ["production", MARKUP]
    admin.tool("refund", mcpEndpoint="mcp://tools/pay", inputSchema=schema, tags=tags)
    admin.grant("refund")
    total = {"tools": ["refund"], "sum": "amount", "per": ["args.to"], "windowSeconds": 86400}
    admin.post("/api/totals", {"name": "refunded", **total})
    admin.post("/api/approval-policies", {"name": "finance", "approvers": {"users": ["approver"]}})
    approver = admin.user("approver")
    untrusted = 'context.untrustedArgs.contains("to")'
    rule = REFUND.format(f"{OVER.format(500)} && {untrusted} && {TAGGED}")
    admin.policy(f'@approval("finance")\n{rule}', "large-refunds")
    admin.policy(REFUND.format(TAGGED), "freeze", mode="log")
    assert user.run()["status"] == "completed"
    (surface,) = approver.pending(user.run())
    notes = {note["fact"]: note["text"] for note in surface["notes"]}
    assert "for this recipient over the last 24 hours to 998" in notes["totals.refunded"]

    page = visit(approver, f"/surfaces/{surface['id']}")
    shown = page.get_by_role("list", name="What the policy saw")
    for fact in ("totals.refunded", "untrustedArgs", "resource"):
        expect(shown).to_contain_text(notes[fact])
    expect(shown).to_contain_text(MARKUP)
    inspect(page, "approval-facts")
    # The command needs an event loop, and Playwright holds this thread's.
    with ThreadPoolExecutor() as pool:
        terminal = pool.submit(Shell.of(approver), "surfaces", "show", surface["id"]).result()
    assert "998" in terminal
    assert MARKUP in " ".join(terminal.replace("│", " ").split())

    page = visit(admin, "/admin/audit")
    page.get_by_role("button", name="tool:decision").first.click()
    for words in ("totals.refunded: 998", 'untrustedArgs: "', "Log onlydenyby freeze"):
        expect(page.get_by_role("dialog")).to_contain_text(words)
    inspect(page, "decision-facts")

    page.goto("/admin/new-policy")
    page.get_by_text("What a rule can read").click()
    expect(page.get_by_text("context.totals.refunded", exact=True)).to_be_visible()
    page.get_by_label("Cedar").fill(REFUND.format(OVER.format(400)))
    press(page, "Replay past calls")
    expect(page.get_by_role("row").nth(1)).to_contain_text("totals.refunded: 998")
    expect(page.get_by_role("row").nth(2)).to_contain_text("totals.refunded: 499")
    inspect(page, "policy-facts")
