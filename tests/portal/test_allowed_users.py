from playwright.sync_api import expect

from tests.portal.test_configure import press, save
from tests.support.agents import say


def test_an_administrator_says_who_may_use_an_agent(visit, admin, user, add_agent):
    add_agent(say("Hi"))
    page = visit(admin, "/admin/agents/agent")

    press(page, "Edit")
    page.get_by_label("Set Allowed users").check()
    page.get_by_role("dialog").get_by_label("Groups").fill("finance")
    save(page)

    expect(page.get_by_text("finance")).to_be_visible()
    assert admin.get("/api/agents/agent")["allowedUsers"] == {"users": [], "groups": ["finance"]}
    user.run(expect=403)
