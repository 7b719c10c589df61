"""What ends or forbids a read of a resource holds for its other spellings and for its updates."""

from contextlib import ExitStack

import pytest

from orchestrator.registry.tools.readers import plain_uri
from tests.operations.retention.conftest import until
from tests.support.library_server import library_server
from tests.support.mcp_callers import bearer, failure_of, mcp_client, new_agent_key
from tests.support.mcp_requests import RawClient
from tests.support.windows import windows

FORBID = 'forbid (principal, action == Action::"wiki_resources", resource) when '


@pytest.fixture
def key(admin):
    return new_agent_key(admin)


@pytest.fixture
def wiki(admin, key):
    with library_server("wiki") as library:
        library.texts = {"wiki://hr/pay": "A lot", "wiki://public/a%20b": "Open"}
        admin.post("/api/mcp-servers", {"name": "wiki", "url": library.url})
        admin.post("/api/mcp-servers/wiki/import", {"agentId": "agent"})
        yield library


@pytest.mark.parametrize(
    ("uri", "plain"),
    [
        ("MAIL://pay%40corp/Inbox", "mail://pay@corp/Inbox"),
        ("file://LocalHost/srv//hr%2Fpay", "file:///srv/hr/pay"),
        ("file:/srv\\hr", "file:///srv/hr"),
        ("file:////srv", "file:///srv"),
        ("https://Wiki.example/A", "https://wiki.example/A"),
        ("web://Page/https://x/y", "web://Page/https://x/y"),
        ("urn:a:B", "urn:a:B"),
        ("notes//a", "notes/a"),
    ],
)
def test_the_decoded_form_of_a_uri(uri, plain):
    assert plain_uri(uri) == plain


async def test_a_forbidden_uri_is_forbidden_in_its_other_spellings(admin, key, wiki):
    admin.policy(FORBID + '{ context.args.uri like "wiki://hr/*" };')
    async with mcp_client(admin.url, bearer(key)) as client:
        for uri in ("WIKI://hr/pay", "wiki://hr%2Fpay", "wiki://hr\\pay"):
            result = await client.call_tool("wiki_resources", {"uri": uri})
            assert failure_of(result)["code"] == "denied"
        await client.read_resource("wiki://public/a%20b")
    assert wiki.reads == ["wiki://public/a%20b"]


@pytest.mark.parametrize(
    ("conditions", "allowed", "denied"),
    [
        ('{ URI like "w://hr/*" }', "w://Home", ["w://HR/pay", "w://Hr%2Fpay"]),
        ('{ URI like "w://HR/*" }', "w://Home", ["w://HR/pay", "w://hr/pay"]),
        ('{ URI == "w://Café" }', "w://Cafe", ["w://CAFÉ", "w://cafe\u0301", "w://CAF%C3%89"]),
        ('{ ["w://A", "w://b"].contains(URI) }', "w://C", ["w://a", "w://B"]),
        ('{ !(URI like "w://Public/*") }', "w://Public/A", ["w://public/A", "w://hr"]),
        ('{ URI != (if true then "w://A" else "w://B") }', "w://A", ["w://a"]),
        ('{ URI like "w://hr/*" } unless { URI == "w://hr/FAQ" }', "w://hr/FAQ", ["w://HR/pay"]),
    ],
)
async def test_letter_case_escapes_no_forbid_and_widens_no_exception(
    admin, key, wiki, conditions, allowed, denied
):
    wiki.texts[allowed] = "Open"
    admin.policy(FORBID + conditions.replace("URI", "context.args.uri") + ";")
    async with mcp_client(admin.url, bearer(key)) as client:
        for uri in denied:
            result = await client.call_tool("wiki_resources", {"uri": uri})
            assert failure_of(result)["code"] == "denied", uri
        await client.call_tool("wiki_resources", {"uri": allowed})
    assert wiki.reads == [allowed]


def test_a_later_policy_stops_updates(admin, key, wiki):
    client = RawClient(admin.http, key)
    for uri in wiki.texts:
        assert client.ask("resources/subscribe", {"uri": uri}) == {}
    admin.policy(FORBID + '{ context.args.uri like "wiki://hr/*" };')

    # The server announces both as soon as they are watched.
    with client.notifications() as messages:
        assert next(messages)["params"] == {"uri": "wiki://public/a%20b"}
        admin.delete(f"/api/agents/agent/keys/{key['id']}")
        assert "wiki://hr/pay" not in str(list(messages))


def test_a_stream_tells_nothing_once_its_key_has_expired(admin, key):
    admin.tool("pay")
    with ExitStack() as streams:
        for window in windows(1):
            with window:
                brief = admin.post("/api/agents/agent/keys", {"expiresInSeconds": window.seconds})
                client = RawClient(admin.http, brief, session=False)
                methods = streams.enter_context(client.listening())
        until(lambda: admin.http.post("/mcp", headers=bearer(brief)).status_code == 401)
        admin.grant("pay")
        assert list(methods) == []


async def test_readers_break_no_policy_over_all_tools_and_do_not_escape_it(admin, key, wiki):
    admin.delete("/api/tools/find")
    admin.tool("echo")
    admin.grant("echo")
    everything = 'forbid (principal, action in Action::"execute", resource) when '
    admin.policy(everything + '{ context.args.text like "*secret*" };')
    admin.post("/api/tools", {"name": "more", "mcpEndpoint": "mcp://other#prompts"})

    async with mcp_client(admin.url, bearer(key)) as client:
        assert not (await client.call_tool("echo", {"text": "open"})).is_error
        result = await client.call_tool("wiki_resources", {"uri": "wiki://hr/pay"})
    assert (failure_of(result)["code"], wiki.reads) == ("denied", [])
