"""The rules as a pure function, and the clients on loopback servers of the test's own."""

from contextlib import asynccontextmanager

import httpx
import httpx2
import pytest
from starlette.responses import PlainTextResponse, RedirectResponse

from orchestrator.infra.clients import http
from orchestrator.infra.clients.address_guard import find_address_refusal
from orchestrator.infra.clients.addresses import AddressRules, entries
from orchestrator_cli.settings import StartupError, from_environment
from tests.support.serving import serve_in_thread


def rules(allow="", deny=""):
    return AddressRules(entries(allow), entries(deny))


@pytest.mark.parametrize(
    ("allow", "deny", "host", "address", "objection"),
    [
        ("", "", "a.test", "10.0.0.1", None),
        ("", "", "a.test", "127.0.0.1", None),
        ("", "", "a.test", "169.254.0.7", "link-local"),
        ("", "", "a.test", "::ffff:169.254.0.7", "link-local"),
        ("", "", "a.test", "64:ff9b::a9fe:7", "link-local"),
        ("", "", "a.test", "fe80::1%eth0", "link-local"),
        ("", "", "a.test", "fd00:ec2::254", "link-local"),
        ("a.test * 0.0.0.0/0", "", "a.test", "169.254.0.7", "link-local"),
        ("169.254.0.7", "", "a.test", "169.254.0.7", None),
        ("* 169.254.0.7", "", "a.test", "169.254.0.8", "link-local"),
        ("", "10.0.0.0/8", "a.test", "10.9.9.9", "DENY"),
        ("", "::ffff:10.0.0.0/104", "a.test", "10.9.9.9", "DENY"),
        ("a.test", "10.0.0.0/8", "a.test", "10.9.9.9", "DENY"),
        ("", "127.0.0.0/8", "a.test", "0.0.0.0", "DENY"),
        ("", "[::1]:443", "a.test", "::", "DENY"),
        ("", "10.0.0.1:80", "a.test", "10.0.0.1", None),
        ("", ' "B.test",\r\n A.Test.; ', "a.TEST.", "10.0.0.1", "DENY"),
        ("*.a.test", "", "x.y.a.test", "10.0.0.1", None),
        ("*.a.test", "", "notata.test", "10.0.0.1", "does not list"),
        ("*.a.test", "", "a.test", "10.0.0.1", "does not list"),
        ("a.test:80", "", "a.test", "10.0.0.1", "does not list"),
        ("public", "", "a.test", "1.2.3.4", None),
        ("public", "", "public", "192.168.0.1", "does not list"),
        ("public", "", "a.test", None, "does not list"),
        ("a.test", "", "a.test", None, None),
    ],
)
def test_the_rules(allow, deny, host, address, objection):
    found = rules(allow, deny).objection(host, 443, address)

    assert objection in found if objection else found is None


@pytest.mark.parametrize(
    "entry", ["https://a.test", "a.test/path", "10.0.0", "10.0.0.0/33", "a.test:70000", "a*.test"]
)
def test_an_entry_that_would_match_nothing_stops_the_start(monkeypatch, entry):
    monkeypatch.setenv("ORCHESTRATOR_OUTBOUND_DENY", f"b.test, {entry}")

    with pytest.raises(StartupError, match=r"DENY is not usable: .* is not like") as error:
        from_environment()
    assert entry in str(error.value)


class Site:
    """Redirects to its query, if it gets one. It serves as a proxy too."""

    def __init__(self):
        self.hosts = []

    async def __call__(self, scope, receive, send):
        if scope["type"] == "http":
            self.hosts.append(dict(scope["headers"])[b"host"].decode())
            onward = scope["query_string"].decode()
            response = RedirectResponse(onward) if onward else PlainTextResponse("here")
            await response(scope, receive, send)


@pytest.fixture(scope="module")
def sites():
    first, second = Site(), Site()
    with serve_in_thread(first) as first.url, serve_in_thread(second) as second.url:
        for site in (first, second):
            site.port = site.url.rpartition(":")[2]
        yield first, second


@pytest.fixture(params=[http.http_client, http.model_http_client], ids=["httpx", "httpx2"])
def client_under(request):
    @asynccontextmanager
    async def made(**lists):
        http.set_address_rules(rules(**lists))
        async with request.param() as client:
            yield client

    yield made
    http.set_address_rules(AddressRules())


async def refused(sending):
    with pytest.raises((httpx.ConnectError, httpx2.ConnectError)) as error:
        await sending
    return str(find_address_refusal(error.value))


async def test_a_name_and_a_redirect_are_judged_by_where_they_lead(client_under, sites):
    allowed, denied = sites
    async with client_under(allow="127.0.0.1", deny=f"127.0.0.0/8:{denied.port}") as client:
        assert (await client.get(f"http://localhost:{allowed.port}")).text == "here"
        assert allowed.hosts[-1] == f"localhost:{allowed.port}"
        assert "OUTBOUND" in await refused(client.get(f"http://localhost:{denied.port}"))
        assert "DENY" in await refused(client.get(f"http://2130706433:{denied.port}"))
        redirected = client.get(f"{allowed.url}/?{denied.url}", follow_redirects=True)
        assert "DENY" in await refused(redirected)
    assert denied.hosts == []


async def test_a_proxy_is_no_way_round(client_under, sites, monkeypatch):
    proxy, behind = sites
    monkeypatch.setenv("http_proxy", proxy.url)
    monkeypatch.setenv("no_proxy", "")
    async with client_under(deny="127.0.0.1") as client:
        assert "DENY" in await refused(client.get(f"http://localhost:{behind.port}"))
    assert f"localhost:{behind.port}" not in proxy.hosts

    async with client_under(allow="localhost") as client:
        await client.get(f"http://localhost:{behind.port}")
    assert proxy.hosts.pop() == f"localhost:{behind.port}"
