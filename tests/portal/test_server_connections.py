"""Connecting to a server that uses OAuth, in a real browser and at a real provider."""

import re

import pytest
from playwright.sync_api import expect

from tests.portal.test_chat import write
from tests.portal.test_configure import go, press, save
from tests.support.agents import call, echo_results
from tests.support.oauth_server import protected_server

LOOPBACK = ["http://127.0.0.1:"]


@pytest.fixture(scope="module")
def remote():
    with protected_server() as remote:
        yield remote


def authorize(page, login):
    page.get_by_label("Login").fill(login)
    press(page, "Authorize")


@pytest.fixture
def wiki(admin, remote, add_agent):
    """An agent whose one tool is on a server that each user connects."""
    auth = {"type": "oauth", "per": "user"}
    admin.post("/api/mcp-servers", {"name": "wiki", "url": remote.url, "auth": auth})
    url = admin.post("/api/mcp-servers/wiki/connect")["url"]
    admin.http.get(remote.consent(url, "owner"))
    add_agent(call("whoami", {}), echo_results, call("whoami", {}))
    admin.tool("whoami", server="wiki")
    admin.grant("whoami")


def test_an_administrator_goes_from_an_address_to_imported_tools(visit, inspect, admin, remote):
    page = visit(admin, "/admin/mcp-servers", also=LOOPBACK)
    press(page, "New server")
    page.get_by_label("Name", exact=True).fill("wiki")
    page.get_by_label("Address").fill(remote.url)
    save(page)
    page.get_by_role("link", name="wiki").click()

    expect(page.get_by_text("This server asks for OAuth")).to_be_visible()
    inspect(page, "server-asks-for-oauth")
    page.get_by_role("button", name="Each user").click()
    expect(page.get_by_text("Connect to see its tools")).to_be_visible()
    inspect(page, "server-connect")
    press(page, "Connect")
    authorize(page, "owner")

    page.get_by_label("whoami").check()
    press(page, "Import 1 tool")
    expect(page.get_by_text("Imported 1 tool.")).to_be_visible()
    assert [tool["mcpEndpoint"] for tool in admin.items("/api/tools")] == ["mcp://wiki/whoami"]


def test_the_form_takes_a_registered_app_and_never_shows_its_secret(visit, inspect, admin, remote):
    client_id, secret = remote.client(f"{admin.url}/api/connections/callback")
    page = visit(admin, "/admin/mcp-servers", also=LOOPBACK)
    press(page, "New server")
    page.get_by_label("Name", exact=True).fill("wiki")
    page.get_by_label("Address").fill(remote.url)
    page.get_by_label("Method").select_option("oauth")
    page.get_by_label("Connect per").select_option("user")
    page.get_by_label("Client ID").fill(client_id)
    page.get_by_label("Client secret").fill(secret)
    inspect(page, "server-form")
    save(page)

    page.get_by_role("link", name="wiki").click()
    press(page, "Edit")
    assert secret not in page.content()
    page.get_by_label("Connect per").select_option("tenant")
    save(page)
    press(page, "Connect")
    authorize(page, "company")

    expect(page.get_by_label("whoami")).to_be_visible()
    assert [each["per"] for each in admin.items("/api/connections")] == ["tenant"]


def test_a_chat_waits_for_consent_and_goes_on_where_it_was(visit, inspect, user, wiki):
    page = visit(user, "/chat/new/agent", also=LOOPBACK)
    write(page, "Who am I?")
    expect(page.get_by_role("article")).to_contain_text("Connect your account at wiki")
    inspect(page, "chat-connect")
    conversation = page.url
    press(page, "Connect")
    authorize(page, "reader")

    expect(page.get_by_text("The server is connected")).to_be_visible()
    assert page.url == conversation
    (run,) = user.items("/api/runs")
    assert "reader" in user.ended(run)["output"]

    go(page, "Connections")
    expect(page.get_by_role("region", name="Servers")).to_contain_text("wiki")
    inspect(page, "connections-servers")
    press(page, "Revoke the connection to wiki")
    press(page, "Revoke")
    expect(page.get_by_role("button", name="Connect wiki")).to_be_visible()
    assert [surface["kind"] for surface in user.pending(user.run())] == ["connect"]


def test_links_connect_nobody_else_and_the_request_can_be_declined(
    visit, inspect, admin, user, wiki
):
    run = user.run()
    (surface,) = user.pending(run)
    page = visit(user, f"/runs/{run['id']}", also=LOOPBACK)
    expect(page.get_by_role("button", name="Connect", exact=True)).to_be_visible()
    inspect(page, "run-connect")

    colleague = admin.user("colleague")
    other = visit(colleague, "/connections", also=LOOPBACK)
    expect(other.get_by_role("button", name="Connect wiki")).to_be_visible()
    other.goto(surface["connect"]["url"])
    expect(other.get_by_text("This link was made for someone else")).to_be_visible()
    other.goto(user.post("/api/mcp-servers/wiki/connect", {"surfaceId": surface["id"]})["url"])
    authorize(other, "colleague")
    expect(other.get_by_role("alert")).to_contain_text("Nothing was connected.")
    inspect(other, "connections-foreign")
    assert user.items("/api/connections") == colleague.items("/api/connections") == []

    page.goto(surface["connect"]["url"])
    expect(page.get_by_role("article")).to_contain_text("Connect your account at wiki")
    inspect(page, "connections-link")
    page.goto("/inbox")
    page.get_by_role("link", name=re.compile("Connect to use whoami")).click()
    expect(page.get_by_role("button", name="Decline")).to_be_visible()
    inspect(page, "inbox-connect")
    press(page, "Decline")
    user.ended(run)
    (result,) = user.messages(run, "tool")
    assert result["error"]
