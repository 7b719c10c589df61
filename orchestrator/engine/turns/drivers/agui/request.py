"""Builds the `RunAgentInput` for a segment, including people's answers after a pause."""

from orchestrator.domain.json import JsonObject
from orchestrator.domain.messages import Message
from orchestrator.domain.segments import SegmentRequest
from orchestrator.engine.turns.drivers.agui.resume import with_answers

AGENTS_ID = "agentMessageId"
"""The metadata key for the agent's own id of a message, if that differs from ours."""
SUBAGENT = "subagentRunId"

_FIELDS_OF_0_1 = ("id", "role", "content", "name", "toolCallId", "error")


def run_input(request: SegmentRequest) -> JsonObject:
    skills = [skill.dump() for skill in request.skills]
    body = {
        "protocolVersion": "1.0",
        "threadId": request.session_id,
        "runId": f"{request.run_id}-{request.number}",
        "messages": [_on_the_wire(message) for message in request.messages],
        # AG-UI 0.1 requires the next four fields, even when they are empty.
        "state": {} if request.state is None else request.state,
        "tools": [
            {"name": tool.name, "description": tool.description, "parameters": tool.parameters}
            for tool in request.tools
        ],
        # Skills go in `context` too, because agents unaware of this platform still read that.
        "context": [
            {"description": f"Skill: {skill.name}", "value": skill.instructions}
            for skill in request.skills
        ],
        "forwardedProps": {"skills": skills} if skills else {},
    }
    return with_answers(body, request.answers)


def flattened(body: JsonObject) -> JsonObject:
    """Converts the input to AG-UI 0.1, whose early releases reject unknown fields and roles."""
    messages = [_flat(message) for message in body["messages"] if message["role"] != "reasoning"]
    return {k: v for k, v in body.items() if k != "protocolVersion"} | {"messages": messages}


def agents_id(message: Message) -> str:
    return str((message.metadata or {}).get(AGENTS_ID, message.id))


def _on_the_wire(message: Message) -> JsonObject:
    wire: JsonObject = message.dump() | {"id": agents_id(message)}
    metadata = wire.pop("metadata", {})
    metadata.pop(AGENTS_ID, None)
    if SUBAGENT in metadata:
        wire[SUBAGENT] = metadata.pop(SUBAGENT)
    return wire | {"metadata": metadata} if metadata else wire


def _flat(message: JsonObject) -> JsonObject:
    flat = {key: message[key] for key in _FIELDS_OF_0_1 if key in message}
    if calls := message.get("toolCalls"):
        flat["toolCalls"] = [{k: call[k] for k in ("id", "type", "function")} for call in calls]
    parts = flat.get("content")
    if isinstance(parts, list) and (
        flat["role"] != "user" or all(part.get("type") == "text" for part in parts)
    ):
        flat["content"] = "\n".join(
            part.get("text", f"[{part.get('type')} left out: this agent accepts only text]")
            for part in parts
        )
    return flat
