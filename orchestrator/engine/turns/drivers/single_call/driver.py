"""Drives a run that consists of one tool call, such as a call made through `/mcp`."""

from orchestrator.domain.json import JsonObject, compact
from orchestrator.domain.messages import FunctionCall, Message, ToolCall
from orchestrator.domain.segments import EmitEvent, Segment, SegmentRequest
from orchestrator.infra.db.tables import new_id


def single_call_input(tool_name: str, arguments: JsonObject) -> str:
    """Encodes a tool call as the input of a single-call run."""
    return FunctionCall(name=tool_name, arguments=compact(arguments)).model_dump_json()


class SingleCallDriver:
    async def next_segment(self, request: SegmentRequest, show: EmitEvent) -> Segment:
        if request.number > 1:
            return Segment(messages=[], state=request.state)
        call = ToolCall(
            id="call", function=FunctionCall.model_validate_json(request.messages[0].text)
        )
        declaration = Message(id=new_id(), role="assistant", tool_calls=[call])
        return Segment(messages=[declaration], state=request.state, calls=[call])
