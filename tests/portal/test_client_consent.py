"""The official MCP clients sign in through the consent page, in a real browser."""

import json
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import httpx
import pytest
from playwright.sync_api import expect

from tests.portal.test_configure import MARKUP, go, press
from tests.support.agents import say
from tests.support.identity_provider import identity_provider
from tests.support.node import NODE_MODULES, node
from tests.support.stack import Caller

# The clients and the identity provider listen on ports of their own.
LOOPBACK = ["http://127.0.0.1:"]


class OfficialClient:
    def __init__(self, process):
        self.process = process

    def send(self, **command):
        print(json.dumps(command), file=self.process.stdin, flush=True)
        return self.read()

    def read(self):
        return json.loads(self.process.stdout.readline())

    def pay(self, to):
        return self.send(name="pay", arguments={"amount": 1, "to": to})


@pytest.fixture
def address(admin, user, add_agent):
    add_agent(say("Hi"), allowedUsers={"users": ["requester"], "groups": ["finance"]})
    admin.tool("pay", description="Pays a supplier.")
    admin.grant("pay")
    return f"{admin.url}/mcp/agent"


@pytest.fixture
def start_client(address):
    with ExitStack() as stack:

        def start(*command):
            pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
            process = stack.enter_context(subprocess.Popen([*command, address], text=True, **pipes))
            stack.callback(process.kill)
            return OfficialClient(process)

        yield start


@pytest.fixture
def link(admin, address):
    """An authorization link of a client whose name is markup."""
    back = "http://127.0.0.1:1/callback"
    metadata = {"client_name": MARKUP, "redirect_uris": [back]}
    client = admin.http.post(
        "/oauth/register", json=metadata | {"token_endpoint_auth_method": "none"}
    )
    query = {
        "client_id": client.raise_for_status().json()["client_id"],
        "redirect_uri": back,
        "resource": address,
        "response_type": "code",
        "code_challenge": "A" * 43,
        "code_challenge_method": "S256",
        "state": "mine",
    }
    return str(httpx.URL(f"{admin.url}/oauth/authorize", params=query))


def signed_in(visit, person):
    page = visit(person, "/connections", also=LOOPBACK)
    expect(page.get_by_text("No client has been allowed.")).to_be_visible()
    return page


def revoke(page):
    press(page, "Revoke this client")
    press(page, "Revoke")
    expect(page.get_by_text("No client has been allowed.")).to_be_visible()


def answer(page, button):
    """Presses the button, and returns the query that the client of `link` is sent."""
    page.route("http://127.0.0.1:1/**", lambda route: route.fulfill(body="Done"))
    press(page, button)
    page.wait_for_url("http://127.0.0.1:1/**")
    return httpx.URL(page.url).params


def test_the_python_client_signs_in_by_token_and_works_until_it_is_revoked(
    visit, inspect, user, start_client, tools, mark
):
    client = start_client(sys.executable, "-P", Path(__file__).with_name("oauth_client.py"))
    page = visit(Caller(user.http, None), client.pay(mark)["open"], also=LOOPBACK)
    page.get_by_label("Token").fill(user.token)
    page.keyboard.press("Enter")

    expect(page.get_by_text("Python client")).to_be_visible()
    expect(page.get_by_role("list", name="Tools")).to_contain_text("pay")
    inspect(page, "consent")
    press(page, "Allow")

    assert "pay" in client.read()["tools"]
    assert client.send(refresh=True) == {"rotated": True}
    assert "pay" in client.pay(mark)["tools"]
    assert len(tools.calls("pay", to=mark)) == 2

    expect(page.get_by_text("You can close this tab and return")).to_be_visible()
    page.goto("/connections")
    expect(page.get_by_role("region", name="Clients")).to_contain_text("Python client")
    inspect(page, "connections-clients")
    revoke(page)

    assert "open" in client.pay(mark)
    assert len(tools.calls("pay", to=mark)) == 2


def test_the_typescript_client_signs_in_through_the_company_until_an_administrator_revokes_it(
    visit, inspect, admin, start_client, tools, mark
):
    client = start_client(node(), NODE_MODULES.with_name("oauth_client.mjs"))
    with identity_provider() as provider:
        provider.connect(admin)
        provider.person("ana", "staff", "treasury")
        door = f"/sign-in/{admin.get('/api/me')['tenantId']}"
        page = visit(Caller(admin.http, None), door, also=LOOPBACK)
        page.goto(client.pay(mark)["open"])
        press(page, "Continue with Example Inc.")
        page.get_by_label("Login").fill("ana")
        page.keyboard.press("Enter")
        expect(page.get_by_text("Signed in as ana@example.com")).to_be_visible()
        press(page, "Allow")

        assert "pay" in client.read()["tools"]
        assert client.send(refresh=True) == {"rotated": True}
        assert "pay" in client.pay(mark)["tools"]
    assert len(tools.calls("pay", to=mark)) == 2
    assert {run["userId"] for run in admin.items("/api/runs")} == {"ana@example.com"}

    page = signed_in(visit, admin)
    page.get_by_role("link", name="Everyone").click()
    expect(page.get_by_role("region", name="Clients")).to_contain_text("ana@example.com")
    inspect(page, "connections-everyones")
    revoke(page)

    assert "open" in client.pay(mark)
    assert len(tools.calls("pay", to=mark)) == 2


def test_a_consent_link_opened_in_another_browser_connects_nobody(
    visit, inspect, admin, user, link
):
    page = signed_in(visit, user)
    page.goto(link)
    expect(page.get_by_text(MARKUP)).to_be_visible()
    expect(page.get_by_text("Its own claim, unverified")).to_be_visible()
    expect(page.get_by_role("definition").last).to_contain_text("127.0.0.1")
    consent_page = page.url

    other = signed_in(visit, user)
    other.goto(consent_page)
    expect(other.get_by_role("heading")).to_have_text("This link does not work here")
    expect(other.get_by_role("button")).to_have_count(0)
    inspect(other, "consent-foreign")

    sent = answer(page, "Decline")
    assert (sent["error"], sent["state"], sent.get("code")) == ("access_denied", "mine", None)
    assert admin.items("/api/client-connections") == []
    page.goto(consent_page)
    expect(page.get_by_role("heading")).to_have_text("This link does not work here")


def test_someone_who_may_not_use_the_agent_is_told_so(visit, inspect, admin, link):
    page = signed_in(visit, admin.user("outsider"))
    page.goto(link)

    expect(page.get_by_role("heading")).to_have_text("You have no access to this agent")
    expect(page.get_by_role("button", name="Allow")).to_have_count(0)
    inspect(page, "consent-no-access")
    assert answer(page, "Return to the client")["error"] == "access_denied"


def test_an_agents_page_shows_its_address_only_where_it_is_open(
    visit, inspect, admin, address, add_agent
):
    add_agent(say("Hi"), name="closed")
    page = visit(admin, "/admin/agents/closed")
    part = page.get_by_role("region", name="Address for MCP clients")
    expect(part).to_contain_text("Closed.")

    go(page, "Agents")
    page.get_by_role("link", name="agent", exact=True).click()
    expect(part).to_contain_text(address)
    inspect(page, "agent-address")
    press(page, "Edit")
    page.get_by_label("Tool listing").select_option("search")
    press(page, "Save")
    expect(page.get_by_role("dialog")).to_have_count(0)
    assert admin.get("/api/agents/agent")["toolListing"] == "search"
