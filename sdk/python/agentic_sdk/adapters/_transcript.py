"""Reading the conversation, for adapters that rebuild their framework's state in each turn."""

from collections.abc import Collection

from agentic_sdk.turns import AgentMessage, AgentTurnRequest


def before_this_run(request: AgentTurnRequest) -> list[AgentMessage]:
    """Up to and with the user's latest message."""
    asked = (n + 1 for n, message in enumerate(request.messages) if message.role == "user")
    return request.messages[: max(asked, default=0)]


def outputs_of(call_ids: Collection[str], request: AgentTurnRequest) -> dict[str, str]:
    """Empty unless this run made all those calls.

    That tells the run's own state from what a failed run left, or whoever started it chose.
    """
    outputs = {
        message.tool_call_id: message.content
        for message in request.messages[len(before_this_run(request)) :]
        if message.tool_call_id
    }
    if not request.turn_number or not outputs.keys() >= set(call_ids):
        return {}
    return {id: outputs[id] for id in call_ids}
