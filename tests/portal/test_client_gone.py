from playwright.sync_api import expect

from tests.support.mcp_requests import RawClient, abandoned_surface


def test_a_card_says_that_its_mcp_client_has_gone(visit, admin):
    admin.post("/api/agents", {"name": "agent"})
    admin.tool("pay")
    admin.grant("pay", requireApproval=True)
    client = RawClient(admin.http, admin.post("/api/agents/agent/keys", {}))
    surface = abandoned_surface(admin, client, "pay", {"amount": 5})

    card = visit(admin, f"/surfaces/{surface['id']}").get_by_role("article")

    expect(card).to_contain_text("The client that made this call has gone away")
    client.cancel()
    expect(card).to_contain_text("This was cancelled")
    expect(card).not_to_contain_text("gone away")
