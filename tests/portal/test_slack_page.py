"""Setting up Slack in the Portal."""

from playwright.sync_api import expect

from tests.support.slack import BOT_TOKEN, SIGNING_SECRET, WORKSPACE, slack_workspace


def test_an_administrator_adds_a_slack_app_and_tests_it(visit, inspect, admin, width):
    admin.patch("/api/users/admin", {"email": "admin@example.com"})
    with slack_workspace() as slack:
        slack.member("U0ADMIN", "admin@example.com")
        page = visit(admin, "/admin/slack-apps")
        page.get_by_role("button", name="New Slack app").first.click()
        typed = {
            "Name": "acme",
            "Workspace ID": WORKSPACE,
            "Bot token": BOT_TOKEN,
            "Signing secret": SIGNING_SECRET,
            "API address": slack.api_url,
        }
        for label, text in typed.items():
            page.get_by_role("dialog").get_by_label(label).first.fill(text)
        inspect(page, "slack-form")
        page.get_by_role("button", name="Save").click()
        page.get_by_role("link", name="acme").click()
        page.get_by_role("button", name="Send a test").click()

        expect(page.get_by_role("region", name="Deliveries")).to_contain_text("delivered")
        assert slack.message("U0ADMIN", "This is a test")
        inspect(page, "slack-app")
