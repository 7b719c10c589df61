"""The loop that an agent runs over A2A, where it calls tools through the orchestrator's `/mcp`."""

import asyncio
import json

from agentic_sdk.errors import AgentError, PlatformError
from agentic_sdk.exchange import Exchange, Handler, response_of
from agentic_sdk.mcp_client import APPROVAL_PENDING
from agentic_sdk.turns import AgentTurnResponse, ToolCall, ToolResult

# `/mcp` allows a caller 64 open calls, and a turn may request more.
_CALLS_AT_ONCE = 32


class CallsPending(AgentError):
    """A call waits for a person. The orchestrator resumes the task once all calls have settled."""


async def run_loop(exchange: Exchange, on_turn: Handler, max_turns: int) -> AgentTurnResponse:
    """Runs turns and their tool calls until a response ends or pauses the task."""
    while True:
        await _run_calls(exchange)
        if exchange.conversation.turn_number >= max_turns:
            raise AgentError(f"The agent took {max_turns} turns. Raise its `max_turns` if need be.")
        response = response_of(await on_turn(exchange.request()))
        if response.next_action != "await_tool_results":
            return response
        exchange.add(response)


async def _run_calls(exchange: Exchange) -> None:
    """Runs the pending calls.

    After a pause it resends all, and idempotency keys prevent repeats.
    """
    if calls := exchange.conversation.calls:
        turns = asyncio.Semaphore(_CALLS_AT_ONCE)

        async def in_turn(position: int, call: ToolCall) -> ToolResult:
            async with turns:
                return await _run(exchange, position, call)

        results = await asyncio.gather(*(in_turn(n, call) for n, call in enumerate(calls)))
        if any(result.error == APPROVAL_PENDING for result in results):
            raise CallsPending("A call waits for a person.")
        exchange.conversation.settle(results)


async def _run(exchange: Exchange, position: int, call: ToolCall) -> ToolResult:
    if exchange.mcp is None:
        error = {"code": "tool_unavailable", "message": "Only the orchestrator can offer tools."}
        output = json.dumps({"error": error})
        return ToolResult(tool_call_id=call.id, name=call.name, output=output, error=error["code"])
    # The key is not the call's own id, because agents reuse ids.
    key = f"turn-{exchange.conversation.turn_number}-call-{position}"
    try:
        result = await exchange.mcp.call_tool(
            call.name, call.arguments, idempotency_key=key, wait=False
        )
    except PlatformError as failure:
        raise AgentError(f"The call of {call.name} got no result. {failure}") from failure
    return result.model_copy(update={"tool_call_id": call.id})
