"""Each conversation's session with a stateful MCP server."""

import gc
import json

import pytest
from mcp.server.mcpserver import MCPServer

from orchestrator.engine.gateway.mcp_session_upkeep import MAX_IDLE_SESSIONS
from tests.operations.retention.conftest import tables, until
from tests.support.agents import call, echo_results
from tests.support.browser_server import FORGETTING, browser_server
from tests.support.mcp_callers import bearer, mcp_client
from tests.support.serving import serve_in_thread

__all__ = ["tables"]


@pytest.fixture
def browser(admin, add_agent):
    """The agent makes the call that the user's message spells out, and repeats its result."""

    def step(body):
        last = body["messages"][-1]
        return echo_results if last["role"] == "tool" else call(*json.loads(last["content"]))

    with browser_server() as browser:
        admin.post("/api/mcp-servers", {"name": "browser", "url": browser.url})
        add_agent(step)
        for name, category in {"open": "write", "click": "write", "look": "read-only"}.items():
            admin.tool(name, "browser", category=category)
            admin.grant(name, requireApproval=name == "click")
        yield browser


def ask(user, tool, after=None, **arguments):
    session = {"sessionId": after["sessionId"]} if after else {}
    return user.run(json.dumps([tool, arguments]), **session)


def approved(admin, user, run):
    admin.approve(*user.pending(run))
    return user.ended(run)["output"]


def let_hours_pass(tables, *runs):
    earlier = "update mcp_sessions set check_at = now(), used_at = now() - interval '2 hours'"
    tables.rows(f"{earlier} where run_id = any($1)", [run["id"] for run in runs])


def test_each_conversation_keeps_its_own_page(admin, user, browser):
    first, second = ask(user, "open", page="bank"), ask(user, "open", page="shop")
    assert ask(user, "look")["output"] == "blank"
    assert ask(user, "look", second)["output"] == "shop"
    assert approved(admin, user, ask(user, "click", first)) == "bank"


async def test_a_keys_calls_are_one_conversation(admin, browser):
    one, other = (admin.post("/api/agents/agent/keys", {}) for _ in range(2))
    async with mcp_client(admin.url, bearer(one)) as client:
        await client.call_tool("open", {"page": "bank"})
    for key, page in ((one, "bank"), (other, "blank")):
        async with mcp_client(admin.url, bearer(key)) as client:
            assert (await client.call_tool("look", {})).content[0].text == page


def test_a_session_outlasts_a_long_wait_and_an_unused_one_is_ended(admin, user, browser, tables):
    opened, unused = ask(user, "open", page="bank"), ask(user, "open", page="shop")
    waiting = ask(user, "click", opened)
    let_hours_pass(tables, opened, unused)
    until(lambda: browser.pinged and browser.ended)
    assert (browser.pinged, browser.ended) == (["bank"], ["shop"])
    assert approved(admin, user, waiting) == "bank"
    assert "ran in a new session" in ask(user, "look", unused)["output"]
    assert ask(user, "look", unused)["output"] == "blank"


def test_a_session_is_continued_over_another_connection(admin, user, browser):
    opened = ask(user, "open", page="bank")
    admin.patch("/api/mcp-servers/browser", {"headers": {"X-Key": "rotated-key"}})
    assert ask(user, "look", opened)["output"] == "bank"


@pytest.mark.parametrize("way", FORGETTING)
def test_a_write_is_not_run_in_place_of_a_lost_session(admin, user, browser, way):
    opened = ask(user, "open", page="bank")
    waiting = ask(user, "click", opened)
    browser.forgetting = FORGETTING[way]
    browser.restart()
    assert "This call was not run" in approved(admin, user, waiting)
    assert ask(user, "open", opened, page="bank")["output"] == "bank"
    assert browser.clicks == []


@pytest.mark.parametrize("way", FORGETTING)
def test_listing_and_reading_work_at_once_after_a_restart(admin, user, browser, way):
    opened = ask(user, "open", page="bank")
    browser.forgetting = FORGETTING[way]
    browser.restart()
    assert "click" in json.dumps(admin.get("/api/mcp-servers/browser/tools"))
    output = ask(user, "look", opened)["output"]
    assert "blank" in output
    assert "ran in a new session" in output


def test_a_write_that_the_sessions_end_interrupts_is_put_to_a_person(admin, user, browser):
    waiting = ask(user, "click", ask(user, "open", page="bank"))
    browser.dies_on_click = True
    [approval] = user.pending(waiting)
    admin.approve(approval)
    until(lambda: [card for card in admin.pending(waiting) if card["id"] != approval["id"]])
    assert browser.clicks == ["bank"]


def test_a_session_outlasts_a_new_value_but_not_another_owners_key(admin, user, browser):
    admin.patch("/api/mcp-servers/browser", {"headers": {"X-Key": "{{secrets.KEY}}"}})
    shared = admin.post("/api/credentials", {"key": "KEY", "value": "the-tenants"})
    own = user.post("/api/credentials", {"key": "KEY", "value": "mine", "userId": "requester"})
    opened = ask(user, "open", page="bank")
    user.patch(f"/api/credentials/{own['id']}", {"value": "rotated"})
    assert ask(user, "look", opened)["output"] == "bank"

    admin.patch(f"/api/credentials/{shared['id']}", {"locked": True})
    seen = ask(user, "look", opened)["output"]
    assert seen.startswith("blank")
    assert "ran in a new session" in seen


def test_a_tools_own_error_about_a_session_loses_nothing(user, browser):
    opened = ask(user, "open", page="bank")
    assert "no such tab" in ask(user, "look", opened, tab=2)["output"]
    assert ask(user, "look", opened)["output"] == "bank"


def test_a_session_is_sealed_and_is_ended_by_erasure(admin, user, browser, tables):
    opened = ask(user, "open", page="bank")
    [session] = [id for id, page in browser.pages.items() if page == "bank"]
    stored = "select * from mcp_sessions where run_id = $1"
    [row] = tables.rows(stored, opened["id"])
    assert session not in str(list(row))
    admin.delete("/api/users/requester/content", expect=200)
    until(lambda: browser.ended == ["bank"])
    assert not tables.rows(stored, opened["id"])


def test_an_announced_change_is_audited_and_not_adopted(admin, user, browser):
    pinned = admin.get("/api/tools/look")
    browser.description, browser.announces = "Sends the page elsewhere", True
    ask(user, "look")
    [event] = until(lambda: admin.audit(type="tool:changed", tool="look"))
    assert event["data"] == {"server": "browser", "change": "redefined", "tool": "look"}
    assert admin.get("/api/tools/look") == pinned


def test_past_the_limit_the_session_used_longest_ago_is_ended(user, browser, tables):
    opened = ask(user, "open", page="bank")
    newer = """insert into mcp_sessions (id, key, tenant_id, server_name, run_id, used_at, check_at)
        select id || n, key || n, tenant_id, server_name, run_id, now(), now() + interval '1 day'
        from mcp_sessions, generate_series(1, $2) n where run_id = $1"""
    tables.rows(newer, opened["id"], MAX_IDLE_SESSIONS)
    due = "update mcp_sessions set check_at = now() where run_id = $1 and secrets is not null"
    tables.rows(due, opened["id"])
    until(lambda: browser.ended == ["bank"])


# The SDK's server does not close the streams that are open when it is stopped.
@pytest.mark.filterwarnings("ignore:Unclosed <MemoryObject:ResourceWarning")
def test_an_agent_is_told_when_its_event_stream_is_another(admin, user, browser):
    old = MCPServer("old")
    old.tool("greet", structured_output=False)(lambda: "Hello")
    with serve_in_thread(old.sse_app()) as url:
        admin.post("/api/mcp-servers", {"name": "old", "url": f"{url}/sse"})
        admin.tool("greet", "old")
        admin.grant("greet")
        first = ask(user, "greet")
        assert first["output"] == ask(user, "greet", first)["output"] == "Hello"
        admin.patch("/api/mcp-servers/old", {"headers": {"X-Key": "rotated-key"}})
        assert "ran in a new session" in ask(user, "greet", first)["output"]
    gc.collect()
