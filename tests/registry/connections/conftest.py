from contextlib import ExitStack
from uuid import uuid4

import httpx
import pytest

from tests.support.agents import call, echo_results
from tests.support.oauth_server import protected_server
from tests.support.stack import NO_TLS, WAIT, Caller


class Person(Caller):
    """Someone with a browser of their own, and an account called `login` at the provider."""

    def __init__(self, http, token, remote):
        super().__init__(http, token)
        self.remote, self.login = remote, uuid4().hex

    def begin(self, **body):
        return self.post("/api/mcp-servers/remote/connect", body or None)["url"]

    def connect(self, **body):
        back = self.http.get(self.remote.consent(self.begin(**body), self.login))
        assert back.headers.get("location") == f"{self.url}/connections?connected=remote", back.text

    def asked(self, run):
        (surface,) = self.pending(run)
        assert surface["kind"] == "connect"
        return surface


@pytest.fixture(scope="package")
def remote():
    with protected_server() as remote:
        yield remote


@pytest.fixture
def in_browser(remote):
    with ExitStack() as stack:

        def open_for(caller):
            http = httpx.Client(base_url=caller.url, timeout=WAIT + 30, verify=NO_TLS)
            return Person(stack.enter_context(http), caller.token, remote)

        yield open_for


@pytest.fixture
def set_up(admin, in_browser, remote, add_agent):
    """Returns the connected administrator. The agent calls the tool that the message names."""

    def step(body):
        last = body["messages"][-1]
        asked = [message for message in body["messages"] if message["role"] == "user"][-1]
        return echo_results if last is not asked else call(asked["content"])

    def add_server(per="user", **auth):
        server = {
            "name": "remote",
            "url": remote.url,
            "auth": {"type": "oauth", "per": per, **auth},
        }
        admin.post("/api/mcp-servers", server)
        add_agent(step)
        for name in ("whoami", "publish"):
            admin.tool(name, "remote")
            admin.grant(name)
        person = in_browser(admin)
        person.connect()
        return person

    return add_server


@pytest.fixture
def alice(admin, in_browser):
    return in_browser(admin.user("alice"))


@pytest.fixture
def bob(admin, in_browser):
    return in_browser(admin.user("bob"))
