"""Resources and prompts on /mcp pass the same gateway as tools."""

import asyncio
import base64

import pytest
from mcp import MCPError, types

from orchestrator.engine.commands.mcp_names import Namespace, Offer
from orchestrator.infra.clients.mcp import Feature
from orchestrator.registry.tools.readers import complaint_about_uri
from tests.cli.shell import Shell
from tests.support.library_server import library_server
from tests.support.mcp_callers import AT_ONCE, GENERATIONS, bearer, mcp_client, run_of
from tests.support.stack import WAIT
from tests.test_docs import examples

PAGE = "docs/reference/resources-and-prompts.md"


@pytest.fixture
def wiki(admin):
    with library_server("wiki") as library:
        library.texts = {"wiki://public/leave": "25 days", "wiki://hr/pay": "A lot"}
        library.prompts = ["summarise", "dismiss"]
        admin.post("/api/agents", {"name": "agent"})
        admin.post("/api/mcp-servers", {"name": "wiki", "url": library.url})
        yield library


@pytest.fixture
def drive(admin, wiki):
    with library_server("drive") as library:
        admin.post("/api/mcp-servers", {"name": "drive", "url": library.url})
        yield library


def grant(admin, server="wiki", **more):
    return admin.post(f"/api/mcp-servers/{server}/import", {"agentId": "agent", **more})


def connect(admin, mode="2026-07-28", **key):
    return mcp_client(admin.url, bearer(admin.post("/api/agents/agent/keys", key)), mode)


async def refusal(request):
    with pytest.raises(MCPError) as raised:
        await request
    return raised.value


async def uris(client):
    return [each.uri for each in (await client.list_resources()).resources]


async def text(client, uri):
    return (await client.read_resource(uri)).contents[0].text


@pytest.mark.parametrize("mode", GENERATIONS)
async def test_a_whole_import_grants_them_and_each_read_is_an_audited_call(admin, wiki, mode):
    wiki.templates, wiki.unlisted = ["wiki://pages/{id}"], {"wiki://pages/7": "Seven"}
    assert [each["name"] for each in grant(admin)["readers"]] == ["wiki_resources", "wiki_prompts"]
    async with connect(admin, mode) as client:
        assert [tool.name for tool in (await client.list_tools()).tools] == ["find"]
        assert await uris(client) == list(wiki.texts)
        (template,) = (await client.list_resource_templates()).resource_templates
        assert template.uri_template == "wiki://pages/{id}"
        read = await client.read_resource("wiki://pages/7")
        assert [(each.uri, each.text) for each in read.contents] == [("wiki://pages/7", "Seven")]
        prompt = await client.get_prompt("summarise", {"topic": "leave"})
        said = [(each.role, each.content.text) for each in prompt.messages]
        assert said == [("user", "wiki: leave"), ("assistant", "Gladly.")]
        ref = types.PromptReference(name="summarise")
        completed = await client.complete(ref, {"name": "topic", "value": "Par"})
        assert completed.completion.values == ["Paris"]
        for missing in ("wiki://pages/8", "other://thing"):
            error = await refusal(client.read_resource(missing))
            assert (error.code, error.data["uri"]) == (
                -32002 if mode == "legacy" else -32602,
                missing,
            )
    assert wiki.reads == ["wiki://pages/7", "summarise", "wiki://pages/8"]
    assert {"tool:decision", "tool:result"} <= {each["type"] for each in admin.audit(run_of(read))}


async def test_a_grant_of_a_tool_opens_nothing_else(admin, wiki):
    assert grant(admin, tools=["find"])["readers"] == []
    admin.post("/api/mcp-servers/wiki/import")
    async with connect(admin) as client:
        assert await uris(client) == (await client.list_prompts()).prompts == []
        for uri in ("wiki://hr/pay", "orchestrator://wiki/wiki://hr/pay"):
            assert (await refusal(client.read_resource(uri))).data["code"] == "not_found"
        assert (await client.call_tool("wiki_resources", {"uri": "wiki://hr/pay"})).is_error
    assert wiki.reads == []


async def test_the_manuals_file_grants_them_and_forbids_by_uri_and_name(admin, wiki, tmp_path):
    wiki.templates = ["wiki://public/{+path}"]
    (tmp_path / "wiki.yaml").write_text(*examples(PAGE, "yaml"))
    await asyncio.to_thread(Shell.of(admin), "apply", tmp_path / "wiki.yaml")
    async with mcp_client(admin.url, bearer(admin.post("/api/agents/helper/keys"))) as client:
        assert await text(client, "wiki://public/leave") == "25 days"
        assert (await refusal(client.read_resource("wiki://hr/pay"))).data["code"] == "denied"
        assert (await refusal(client.get_prompt("dismiss"))).data["code"] == "denied"
        error = await refusal(client.read_resource("wiki://public/../hr/pay"))
        assert error.data["code"] == "invalid_arguments"
    assert wiki.reads == ["wiki://public/leave"]


async def test_a_read_waits_for_approval_and_a_listing_or_completion_asks_nobody(admin, wiki):
    grant(admin, requireApproval=True)
    async with connect(admin) as client:
        assert await uris(client) == list(wiki.texts)
        completing = client.complete(
            types.PromptReference(name="dismiss"), {"name": "a", "value": ""}
        )
        assert (await refusal(completing)).data["code"] == "denied"
        pending = (await refusal(client.read_resource("wiki://hr/pay", meta=AT_ONCE))).data
        assert (pending["code"], wiki.reads) == ("approval_pending", [])
        (surface,) = admin.items("/api/surfaces", status="pending")
        assert not surface.get("clientGoneAt")
        admin.approve(surface)
        assert await text(client, "wiki://hr/pay") == "A lot"
    assert wiki.reads == ["wiki://hr/pay"]


async def test_guardrails_read_texts_blobs_prompts_and_listings(admin, wiki):
    wiki.texts = {"wiki://a": "PIN-1234", "wiki://b": b"PIN-1234", "wiki://PIN-1234": b"\x89PNG"}
    grant(admin)
    rule = {"name": "pins", "detector": "patterns", "patterns": [r"PIN-\d+"], "action": "redact"}
    admin.post("/api/guardrails", rule | {"stages": ["results"]})
    async with connect(admin) as client:
        redacted = await text(client, "wiki://a")
        assert "1234" not in redacted
        blob = (await client.read_resource("wiki://b")).contents[0].blob
        assert base64.b64decode(blob).decode() == redacted
        assert (await uris(client))[2] == f"wiki://{redacted}"
        prompt = await client.get_prompt("summarise", {"topic": "PIN-1234"})
        assert prompt.messages[0].content.text == f"wiki: {redacted}"


async def test_rate_limits_and_the_emergency_stop_apply(admin, wiki):
    admin.post("/api/tools", {"name": "pages", "mcpEndpoint": "mcp://wiki#resources"})
    admin.grant("pages", rateLimit={"calls": 1, "perSeconds": 3600})
    async with connect(admin) as client:
        assert await text(client, "wiki://hr/pay") == "A lot"
        assert (await refusal(client.read_resource("wiki://hr/pay"))).data["code"] == "rate_limited"
        admin.post("/api/stops", {"tenant": True})
        for request in (client.list_resources(), client.read_resource("wiki://public/leave")):
            assert "emergency stop" in (await refusal(request)).message
    assert wiki.reads == ["wiki://hr/pay"]


async def test_two_servers_are_not_confused_and_a_broken_one_is_reported(admin, wiki, drive):
    drive.texts, drive.prompts = {"wiki://hr/pay": "A copy", "drive://a": "A"}, ["summarise"]
    grant(admin), grant(admin, "drive")
    async with connect(admin) as client:
        copy, original = (f"orchestrator://{each}/wiki://hr/pay" for each in ("drive", "wiki"))
        assert await uris(client) == [copy, "drive://a", "wiki://public/leave", original]
        assert [(c.uri, c.text) for c in (await client.read_resource(copy)).contents] == [
            (copy, "A copy")
        ]
        assert (await refusal(client.read_resource("wiki://hr/pay"))).data[
            "code"
        ] == "ambiguous_name"
        names = [each.name for each in (await client.list_prompts()).prompts]
        assert names == ["drive__summarise", "wiki__summarise", "dismiss"]
        assert (await client.get_prompt(names[0])).messages[0].content.text == "drive: None"
        assert wiki.reads == []
        drive.is_broken = True
        listed = await client.list_resources()
        assert [each.uri for each in listed.resources] == ["wiki://public/leave", original]
        assert "'drive' did not list" in listed.meta["orchestrator/warnings"][0]


async def test_a_link_is_read_from_the_server_that_gave_it(admin, wiki, drive):
    wiki.unlisted = {"report://42": "The report"}
    grant(admin, requireApproval=False), grant(admin, "drive")
    async with connect(admin) as client:
        assert (await refusal(client.read_resource("report://42"))).data["code"] == "not_found"
        (link,) = (await client.call_tool("find", {})).content
        assert await text(client, link.uri) == "The report"
    assert drive.reads == []


@pytest.mark.filterwarnings("ignore:resources/(un)?subscribe")
async def test_a_subscriber_hears_only_of_a_resource_that_it_may_read(admin, wiki):
    grant(admin)
    rule = 'forbid (principal, action == Action::"wiki_resources", resource)'
    admin.policy(rule + ' when { context.args.uri like "*/hr/*" };')
    heard, key = asyncio.Queue(), admin.post("/api/agents/agent/keys")
    async with mcp_client(admin.url, bearer(key), "legacy", message_handler=heard.put) as client:
        denied = await refusal(client.session.subscribe_resource("wiki://hr/pay"))
        assert denied.data["code"] == "denied"
        await client.session.subscribe_resource("wiki://public/leave")
        update = await asyncio.wait_for(heard.get(), WAIT)
        assert update.params.uri == "wiki://public/leave"
        await client.session.unsubscribe_resource("wiki://public/leave")
        (held,) = (g for g in admin.items("/api/grants") if g["toolId"] == "wiki_resources")
        admin.delete(f"/api/grants/{held['id']}")
        change = await asyncio.wait_for(heard.get(), WAIT)
        assert change.method == "notifications/resources/list_changed"


@pytest.mark.filterwarnings("ignore:resources/(un)?subscribe")
async def test_a_server_of_the_handshake_versions_is_read_and_heard(admin):
    with library_server("old", by_handshake=True) as old:
        old.texts, old.prompts = {"old://note": "A note"}, ["greet"]
        admin.post("/api/agents", {"name": "agent"})
        admin.post("/api/mcp-servers", {"name": "old", "url": old.url})
        grant(admin, "old")
        heard, key = asyncio.Queue(), bearer(admin.post("/api/agents/agent/keys"))
        async with mcp_client(admin.url, key, "legacy", message_handler=heard.put) as client:
            assert await text(client, "old://note") == "A note"
            assert (await client.get_prompt("greet")).messages[0].content.text == "old: None"
            await client.session.subscribe_resource("old://note")
            assert (await asyncio.wait_for(heard.get(), WAIT)).params.uri == "old://note"


async def test_a_long_list_comes_in_pages(admin, wiki):
    wiki.texts = {f"wiki://{number}": "" for number in range(1500)}
    grant(admin)
    async with connect(admin) as client:
        first = await client.list_resources()
        second = await client.list_resources(cursor=first.next_cursor)
        assert (len(first.resources), second.next_cursor) == (1000, None)
        assert [each.uri for each in first.resources + second.resources] == list(wiki.texts)
        assert (await refusal(client.list_resources(cursor="ü"))).code == types.INVALID_PARAMS


async def test_each_user_gets_the_listing_of_their_own_credential(admin, wiki):
    admin.post("/api/credentials", {"key": "READER", "value": "shared-secret"})
    admin.patch("/api/mcp-servers/wiki", {"headers": {"X-Reader": "{{secrets.READER}}"}})
    wiki.texts = {}
    grant(admin)
    for user in ("ann", "bob"):
        admin.user(user)
        admin.post("/api/credentials", {"key": "READER", "value": f"{user}-secret", "userId": user})
    async with connect(admin, userId="ann") as ann, connect(admin, userId="bob") as bob:
        assert (await uris(ann), await uris(bob)) == (["mail://ann"], ["mail://bob"])
        assert (await refusal(bob.read_resource("mail://ann"))).data["code"] == "not_found"
    assert wiki.reads == []


@pytest.mark.parametrize(
    ("server", "own", "public"),
    [
        ("a", "a://x", "a://x"),
        ("a", "file:///x", "orchestrator://a/file:///x"),
        ("b", "file:///{+path}", "file:///{+path}"),
        ("a", "orchestrator://b/file:///y", "orchestrator://a/orchestrator://b/file:///y"),
    ],
)
def test_a_public_name_leads_back_to_its_server_alone(server, own, public):
    listed = ["a://x", "file:///x", "orchestrator://b/file:///y"]
    names = Namespace(Feature.RESOURCES, {"a": Offer(listed), "b": Offer([], ["file:///{+path}"])})
    assert names.public_name(server, own) == public
    assert names.owners(public) == [(server, own)]


@pytest.mark.parametrize("uri", ["a://b/../c", "a://b/..%2Fc", "a://%68r/x", "a://h\tr", "a://b/."])
def test_another_spelling_of_a_uri_is_refused(uri):
    assert complaint_about_uri(uri)


@pytest.mark.parametrize("uri", ["file:///a%20b/.env", "a://b/c..d", "a://b%2Fc?x=%C3%BC"])
def test_an_ordinary_uri_is_not(uri):
    assert complaint_about_uri(uri) is None
