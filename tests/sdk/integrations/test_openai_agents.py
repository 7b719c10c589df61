"""Saved states, handoffs, agents as tools and MCP servers, in the OpenAI Agents SDK."""

import asyncio

import pytest
from agents import Agent, Runner, RunState, WebSearchTool, function_tool, handoff
from agents.mcp import MCPServerStreamableHttp
from agents.testing import ScriptedModel, function_call
from pydantic import BaseModel

from agentic_sdk.integrations._common import UngovernedToolError
from agentic_sdk.integrations.openai_agents import govern, mcp_tools_of
from tests.sdk.integrations.programs import openai_model, statuses

PAY = ("pay", {"to": "ada", "amount": 5})
FORBID = "forbid (principal, action, resource);"


def clerk(*tools, call=PAY, **fields):
    return Agent(name="Clerk", model=openai_model(call), tools=list(tools), **fields)


def front_desk(**fields):
    steps = [[function_call("transfer_to_clerk", {}, call_id="handoff")]]
    return Agent(name="Desk", model=ScriptedModel(steps), **fields)


def handing_to(target):
    """Hides the handoff's own result from the scripted model."""
    return handoff(target, input_filter=lambda data: data.clone(new_items=()))


async def said(agent, start="Go"):
    return (await Runner.run(agent, start)).final_output


@pytest.mark.parametrize("nested", [False, True])
async def test_a_saved_state_that_is_resumed_twice_pays_once(register, pay, paid, nested):
    def build():
        inner = clerk(function_tool(pay, needs_approval=True))
        if not nested:
            return govern(inner)
        model = openai_model(("clerk", {"input": "Pay"}))
        return govern(Agent(name="Desk", model=model, tools=[inner.as_tool("clerk", "")]), inner)

    register(agent := build())
    saved = (await Runner.run(agent, "Go")).to_state().to_string()
    for _ in range(2):
        state = await RunState.from_string(agent := build(), saved)
        state.approve(*state.get_interruptions())
        assert await said(agent, state) == "Paid 5 to ada, payment 1"


async def test_the_target_of_a_handoff_is_governed(admin, register, pay, paid):
    target = clerk(function_tool(pay))
    with pytest.raises(UngovernedToolError, match="transfer_to_clerk leads to the agent 'Clerk'"):
        govern(front_desk(handoffs=[handing_to(target)]))

    register(desk := govern(front_desk(handoffs=[handing_to(target)]), target))
    admin.policy(FORBID)
    assert "denied" in await said(desk)
    assert paid == []


async def test_an_agent_in_handoffs_is_found_without_being_named(admin, register, pay, paid):
    target = clerk(function_tool(pay))
    register(govern(front_desk(handoffs=[target])))
    admin.policy(FORBID)
    assert "denied" in await said(target)
    assert paid == []


async def test_an_agent_as_a_tool_is_governed_in_the_users_session(admin, register, pay, paid):
    inner = clerk(function_tool(pay), call=("pay", {"to": "account-4711"}))
    model = openai_model(("clerk", {"input": "Pay account-4711"}))
    desk = Agent(name="Desk", model=model, tools=[inner.as_tool("clerk", "")])
    with pytest.raises(UngovernedToolError, match="'Clerk'"):
        govern(desk)

    register(govern(desk, inner))
    admin.patch("/api/agents/shop", {"trustUserMessage": True})
    admin.policy(
        'forbid (principal, action == Action::"pay", resource) '
        'when { context.untrustedArgs.contains("to") };'
    )
    assert "denied" in await said(desk, "Pay the invoice")
    assert "Paid" in await said(desk, "Pay account-4711")


async def test_later_tools_and_clones_are_governed(admin, register, pay, paid):
    register(clerk(function_tool(pay)))
    admin.policy(FORBID)
    agent = govern(clerk())
    assert "denied" in await said(agent.clone(tools=[function_tool(pay)]))
    agent.tools.append(function_tool(pay))
    assert "denied" in await said(agent)
    agent.tools.append(WebSearchTool())
    with pytest.raises(UngovernedToolError, match="web_search"):
        await said(agent)
    assert paid == []


async def test_an_mcp_servers_tools_are_governed(admin, register, tools, mark):
    async with MCPServerStreamableHttp({"url": tools.url}) as server:
        agent = govern(clerk(call=("echo", {"text": mark}), mcp_servers=[server]))
        register(agent, more=[t for t in await mcp_tools_of(agent) if t["name"] == "echo"])
        assert mark in await said(agent)
        admin.policy(FORBID)
        assert "denied" in await said(agent)
    assert len(tools.calls("echo", text=mark)) == 1


def test_a_hosted_tool_is_refused_unless_it_is_exempt():
    agent = clerk(WebSearchTool())
    with pytest.raises(UngovernedToolError, match=r"exempt=\['web_search'\]"):
        govern(agent)
    assert govern(agent, exempt=["web_search"]) is agent


async def test_a_tool_that_times_out_is_not_recorded_as_ended(admin, register):
    @function_tool(timeout=0.01)
    async def pay() -> str:
        await asyncio.Event().wait()

    register(agent := govern(clerk(pay, call=("pay", {}))))
    assert "timed out" in await said(agent)
    assert statuses(admin) == []


async def test_a_refusal_need_not_fit_the_tools_output_type(admin, register):
    class Receipt(BaseModel):
        number: int

    @function_tool(output_type=Receipt)
    def pay() -> Receipt:
        return Receipt(number=1)

    register(agent := govern(clerk(pay, call=("pay", {}))))
    assert await said(agent) == '{"number":1}'
    admin.policy(FORBID)
    assert "denied" in await said(agent)
