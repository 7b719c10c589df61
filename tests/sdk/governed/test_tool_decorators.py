"""Each framework's own tool decorator above `@governed`."""

from typing import Annotated

from agents import RunContextWrapper, function_tool
from agents.tool_context import ToolContext
from langchain_core.messages import AIMessage
from langchain_core.runnables import RunnableConfig
from langchain_core.tools import InjectedToolCallId, tool
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import InjectedState, ToolNode, ToolRuntime
from pydantic_ai import Agent, RunContext
from pydantic_ai.models.test import TestModel

from agentic_sdk import governed
from agentic_sdk.testing import MockCalls


async def test_openai_agents():
    def pay(context: RunContextWrapper[str], amount: int) -> str:
        """Pays.

        Args:
            amount: In cents.
        """
        return f"{context.context} paid {amount}"

    plain, wrapped = function_tool(pay), function_tool(governed(pay))
    context = ToolContext("Ada", tool_name="pay", tool_call_id="1", tool_arguments="{}")
    with MockCalls() as calls:
        assert await wrapped.on_invoke_tool(context, '{"amount": 5}') == "Ada paid 5"

    assert calls.asked == [("pay", {"amount": 5})]
    assert (wrapped.description, wrapped.params_json_schema) == ("Pays.", plain.params_json_schema)


def test_langchain():
    @tool
    @governed
    def pay(
        amount: int,
        runtime: ToolRuntime,
        config: RunnableConfig,
        state: Annotated[dict, InjectedState],
        id: Annotated[str, InjectedToolCallId],
    ) -> str:
        """Pays."""
        return f"{amount} {runtime.tool_call_id} {id} {len(state['messages'])} {config['tags']}"

    graph = StateGraph(MessagesState).add_node("tools", ToolNode([pay])).add_edge(START, "tools")
    request = AIMessage("", tool_calls=[{"name": "pay", "args": {"amount": 5}, "id": "c"}])
    with MockCalls() as calls:
        state = graph.compile().invoke({"messages": [request]}, {"tags": ["t"]})

    assert state["messages"][-1].content == "5 c c 1 ['t']"
    assert calls.asked == [("pay", {"amount": 5})]
    assert list(pay.tool_call_schema.model_fields) == ["amount"]


async def test_pydantic_ai():
    agent = Agent(TestModel(), deps_type=str)

    @agent.tool
    @governed
    async def pay(context: RunContext[str], amount: int, currency: str = "EUR") -> str:
        return f"{context.deps} paid {amount}"

    with MockCalls() as calls:
        assert (await agent.run("Go", deps="Ada")).output == '{"pay":"Ada paid 0"}'

    assert calls.asked == [("pay", {"amount": 0, "currency": "EUR"})]
