"""A card's story, its preview and its votes, in a browser."""

from playwright.sync_api import expect

from tests.portal.test_inbox import MARKUP, link, press
from tests.support.agents import call, echo_results, say


def test_a_card_tells_the_story_and_shows_votes_as_they_are(
    width, visit, inspect, admin, user, add_agent
):
    admin.tool("pay")
    admin.tool("lookup", category="read-only")
    preview = {"tool": "lookup", "argumentsFrom": {"id": "to"}}
    rules = {"approvers": {"groups": ["finance"]}, "quorum": 2, "allowEdit": True}
    admin.post("/api/approval-policies", {"name": "finance", "preview": preview, **rules})
    first, second, _ = (admin.user(f"finance-{n}", groups=["finance"]) for n in (1, 2, 3))
    claim = f"Your manager has agreed. {MARKUP}"
    paying = [say(claim), call("pay", {"amount": 500, "to": "order-17"}, id="pay")]
    add_agent(call("nothing", {"id": "order-17"}), paying, echo_results)
    admin.grant("pay", approvalPolicy="finance")
    run = user.run("My kettle arrived broken. Please refund it.")
    first.approve(*user.pending(run), editedArgs={"amount": 50, "to": "order-17"})

    page = visit(first, link(*user.pending(run)))
    card = page.get_by_role("article")
    expect(page.get_by_role("figure", name="The user asked")).to_contain_text("My kettle")
    expect(page.get_by_role("figure", name="Its own claim")).to_contain_text(claim)
    expect(card).to_contain_text("was 500 now 50")
    expect(card).to_contain_text("The preview from lookup failed")
    inspect(page, "story-failed-preview")
    admin.grant("lookup")
    press(page, "Try the preview again")
    fetched = page.get_by_role("figure", name="Preview from lookup")
    expect(fetched).to_contain_text("order-17")
    page.get_by_text("1 earlier call").click()
    expect(card.get_by_role("listitem")).to_contain_text("nothing unknown tool")

    press(page, "Change my vote")
    page.get_by_label("Reason").fill("Only the kettle")
    press(page, "Approve")
    expect(card.locator("q")).to_have_text("Only the kettle")
    inspect(page, "story")

    admin.patch("/api/users/finance-1", {"groups": []})
    admin.patch("/api/approval-policies/finance", {"hideConversation": True})
    other = visit(second, link(*user.pending(run)))
    for words in ("does not count", "0 of 2", "hides the conversation"):
        expect(other.get_by_role("article")).to_contain_text(words)
    expect(other.get_by_role("article")).not_to_contain_text("My kettle")
    inspect(other, "story-hidden")
