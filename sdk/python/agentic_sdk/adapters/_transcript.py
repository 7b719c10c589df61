"""Reading the conversation, for adapters that rebuild their framework's state in each turn."""

from collections.abc import Collection

from agentic_sdk.turns import AgentMessage, AgentTurnRequest


def before_this_run(request: AgentTurnRequest) -> list[AgentMessage]:
    """Returns the messages up to and including the user's latest one."""
    asked = (n + 1 for n, message in enumerate(request.messages) if message.role == "user")
    return request.messages[: max(asked, default=0)]


def outputs_of(call_ids: Collection[str], request: AgentTurnRequest) -> dict[str, str]:
    """Returns the calls' outputs by id, or nothing unless this run made all of those calls.

    This distinguishes the run's own state from state left by a failed run or supplied by the
    caller.
    """
    outputs = {
        message.tool_call_id: message.content
        for message in request.messages[len(before_this_run(request)) :]
        if message.tool_call_id
    }
    if not request.turn_number or not outputs.keys() >= set(call_ids):
        return {}
    return {id: outputs[id] for id in call_ids}
