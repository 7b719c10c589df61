"""The agent on the SDK's page."""

import sys
from types import ModuleType

import pytest

from agentic_sdk import PlatformMCPClient, create_server
from tests.support.serving import serve_in_thread
from tests.support.tool_server import PNG
from tests.test_docs import examples


def test_the_example_asks_and_then_pays_once_approved(admin, user):
    page = {"__name__": "page"}
    exec(examples("docs/how-to/sdk.md", "python")[0], page)
    agent = page["Refunds"]()
    (needed,) = agent.required_tools

    with serve_in_thread(create_server(agent)) as url:
        admin.post("/api/agents", {"name": "agent", "agUiUrl": f"{url}/ag-ui"})
        admin.tool(needed.tool_id)
        admin.grant(needed.tool_id, **needed.conditions)
        run = user.run()
        for context in ({"selected": ["25"]}, {"confirmed": True}):
            user.wait(run)
            user.answer(*user.pending(run), **context)

        assert user.ended(run)["output"] == "paid 25"


def test_the_example_runs_on_the_mock_as_shown(monkeypatch, capsys):
    agent, trial = examples("docs/how-to/sdk.md", "python")
    monkeypatch.setitem(sys.modules, "refunds", refunds := ModuleType("refunds"))

    exec(agent, vars(refunds))
    exec(trial, {})

    assert [capsys.readouterr().out] == examples("docs/how-to/sdk.md", "text")


@pytest.mark.parametrize("path", ["", "/", "/mcp/"])
async def test_the_mcp_client_takes_the_platforms_address_and_keeps_files(admin, add_agent, path):
    add_agent()
    admin.tool("image")
    admin.grant("image")
    key = admin.post("/api/agents/agent/keys", {})["token"]

    async with PlatformMCPClient(f"{admin.url}{path}", token=key) as mcp:
        result = await mcp.call_tool("image")

    source = {"type": "data", "value": PNG, "mimeType": "image/png"}
    assert (result.output, result.parts[1]) == ("a dot", {"type": "image", "source": source})


async def test_a_loop_of_ones_own_repeats_a_pending_call(admin, add_agent, tools, mark):
    add_agent()
    admin.tool("pay")
    admin.grant("pay", requireApproval=True)
    key = admin.post("/api/agents/agent/keys", {})["token"]
    payment = {"amount": 5, "to": mark}

    async with PlatformMCPClient(f"{admin.url}/mcp", token=key) as mcp:
        assert [tool.name for tool in await mcp.list_tools()] == ["pay"]
        pending = await mcp.call_tool("pay", payment, idempotency_key="one", wait=False)
        admin.approve(*admin.items("/api/surfaces", status="pending"))
        paid = await mcp.call_tool("pay", payment, idempotency_key="one")

    assert (pending.error, paid.error, paid.output) == ("approval_pending", None, "paid 5")
    assert len(tools.calls("pay", to=mark)) == 1
