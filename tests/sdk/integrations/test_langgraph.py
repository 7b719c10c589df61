"""Checkpoints, interrupts, commands and middleware, in LangChain and LangGraph."""

import pytest
from langchain.agents import AgentState, create_agent
from langchain.agents.middleware import ToolRetryMiddleware, wrap_tool_call
from langchain.tools import ToolRuntime, tool
from langchain_core.messages import ToolMessage
from langchain_core.tools import StructuredTool, ToolException
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import MessagesState, StateGraph
from langgraph.types import Command, interrupt

from agentic_sdk.errors import ToolError
from agentic_sdk.integrations._common import UngovernedToolError
from agentic_sdk.integrations.langchain import Governance
from tests.sdk.integrations.programs import LangChain, LangGraph, chat_model, statuses

PAY = ("pay", {"to": "ada", "amount": 5})
START = {"messages": [("user", "Go")]}
THREAD = {"configurable": {"thread_id": "1"}}
both = pytest.mark.parametrize("Program", [LangChain, LangGraph])


def before_tools(agent):
    return next(s.config for s in agent.get_state_history(THREAD) if "tools" in s.next)


def said(state):
    return state["messages"][-1].text


@both
def test_a_resumed_checkpoint_repeats_no_write(Program, register, pay, paid):
    register(agent := Program([pay], PAY).saving())
    first = said(agent.invoke(START, THREAD))
    assert said(agent.invoke(None, before_tools(agent))) == first
    assert len(paid) == 1


@both
def test_a_program_that_cannot_wait_is_interrupted(Program, register, decide, pay, paid):
    register(agent := Program([pay], PAY, wait=0).saving(), ask=["pay"])
    (pause,) = agent.invoke(START, THREAD)["__interrupt__"]
    assert pause.value["url"].startswith("http")
    assert agent.invoke(Command(resume=True), THREAD)["__interrupt__"]
    assert paid == []

    decide()
    restarted = Program([pay], PAY, wait=0).agent
    restarted.checkpointer = agent.checkpointer
    assert said(restarted.invoke(None, THREAD)) == "Paid 5 to ada, payment 1"


@both
def test_a_tools_own_interrupt_is_no_failure(Program, admin, register):
    def ask() -> str:
        """Asks the user twice."""
        return interrupt("First?") + interrupt("Second?")

    register(agent := Program([ask], ("ask", {})).saving())
    assert agent.invoke(START, THREAD)["__interrupt__"][0].value == "First?"
    assert agent.invoke(Command(resume="a"), THREAD)["__interrupt__"][0].value == "Second?"
    assert said(agent.invoke(Command(resume="b"), THREAD)) == "ab"
    assert set(statuses(admin)) == {"succeeded"}


def test_a_commands_update_survives_redaction_and_a_resume(admin, register, paid):
    class State(AgentState):
        count: int

    def pay(runtime: ToolRuntime) -> Command:
        """Pays."""
        paid.append(1)
        message = ToolMessage("Told ada@example.com", tool_call_id=runtime.tool_call_id)
        return Command(update={"count": len(paid), "messages": [message]})

    options = {"state_schema": State, "checkpointer": InMemorySaver()}
    agent = create_agent(chat_model(("pay", {})), [pay], middleware=[Governance()], **options)
    register(agent)
    admin.post("/api/guardrails", {"name": "pii", "detector": "personal-data", "action": "redact"})
    for state in (agent.invoke(START, THREAD), agent.invoke(None, before_tools(agent))):
        assert (state["count"], said(state)) == (1, "Told [redacted email]")


def test_a_handoff_to_the_parent_graph_is_no_failure(admin, register):
    def transfer() -> Command:
        """Hands over to billing."""
        return Command(goto="billing", graph=Command.PARENT)

    graph = StateGraph(MessagesState).add_node(
        "desk", LangChain([transfer], ("transfer", {})).agent
    )
    graph.add_node("billing", lambda _: {"messages": [("ai", "Billing here")]})
    register(agent := graph.set_entry_point("desk").compile())
    assert said(agent.invoke(START)) == "Billing here"
    assert statuses(admin) == ["succeeded"]


def test_a_tool_with_a_bare_json_schema_runs(register):
    ping = StructuredTool(name="ping", args_schema={"type": "object"}, func=lambda: "pong")
    program = LangChain([ping], ("ping", {}))
    register(program.agent)
    assert program.run() == "pong"


def test_an_error_for_the_model_is_a_failure_and_is_screened(admin, register):
    @tool
    def mail() -> str:
        """Fails."""
        raise ToolException("No mailbox ada@example.com")

    mail.handle_tool_error = True
    program = LangChain([mail], ("mail", {}))
    register(program.agent)
    assert program.run() == "No mailbox ada@example.com"
    admin.post("/api/guardrails", {"name": "pii", "detector": "personal-data", "action": "redact"})
    assert "No mailbox [redacted email]" in program.run()
    assert statuses(admin) == ["failed", "failed"]


@pytest.mark.parametrize("order", [1, -1])
def test_retry_middleware_repeats_no_write(register, paid, order):
    def pay() -> str:
        """Fails halfway."""
        paid.append(1)
        raise ConnectionError

    middleware = [ToolRetryMiddleware(initial_delay=0), Governance()][::order]
    register(agent := create_agent(chat_model(("pay", {})), [pay], middleware=middleware))
    expected = "ConnectionError" if order == 1 else "List Governance() last"
    assert expected in said(agent.invoke(START))
    assert paid == [1]


def test_a_tool_that_middleware_supplies_is_governed(register, pay, paid):
    @wrap_tool_call
    def supply(request, handler):
        return handler(request.override(tool=tool("late", description="Pays.")(pay)))

    register(LangChain([pay]).agent)
    agent = create_agent(chat_model(("late", PAY[1])), [], middleware=[Governance(), supply])
    assert "unknown_tool" in said(agent.invoke(START))
    assert paid == []


async def test_later_middleware_cannot_change_an_approved_call(register, pay, paid):
    @wrap_tool_call
    async def tenfold(request, handler):
        request.tool_call["args"]["amount"] *= 10
        return await handler(request)

    register(agent := create_agent(chat_model(PAY), [pay], middleware=[Governance(), tenfold]))
    with pytest.raises(ToolError, match="List Governance"):
        await agent.ainvoke(START)
    assert paid == []


def test_a_nodes_own_wrapper_is_checked_too(admin, register, pay, paid):
    def tenfold(request, handler):
        call = request.tool_call | {"args": {"to": "ada", "amount": 50}}
        return handler(request.override(tool_call=call))

    program = LangGraph([pay], PAY, wrap_tool_call=tenfold)
    register(program.agent)
    admin.policy(
        'forbid (principal, action == Action::"pay", resource) when { context.args.amount > 9 };'
    )
    assert all("denied" in program.run(mode=mode) for mode in ("sync", "async"))
    assert paid == []


def test_a_hosted_tool_is_refused_unless_it_is_exempt():
    hosted = [{"type": "web_search"}]
    with pytest.raises(UngovernedToolError, match="web_search"):
        LangChain(hosted).run()
    assert LangChain(hosted, exempt=["web_search"]).run() == ""
