"""Builds the `RunAgentInput` for a segment, including people's answers after a pause."""

from collections.abc import Sequence

from orchestrator.domain.json import Json, JsonObject, compact
from orchestrator.domain.memo import once_per_object
from orchestrator.domain.messages import Message
from orchestrator.domain.model import Model
from orchestrator.domain.page import PageInput
from orchestrator.domain.segments import AgentFault, Answer, SegmentRequest
from orchestrator.engine.surfaces import a2ui

AGENTS_ID = "agentMessageId"
"""The metadata key for the agent's own id of a message, if that differs from ours."""
SUBAGENT = "subagentRunId"

_FIELDS_OF_0_1 = ("id", "role", "content", "name", "toolCallId", "error")
HITL_RESPONSE = "hitl_response"
APPROVAL_SCHEMA: JsonObject = {
    "type": "object",
    "properties": {
        "approved": {"type": "boolean"},
        "reason": {"type": "string"},
        "editedArgs": {"type": "object"},
    },
    "required": ["approved"],
}


def build_run_input(request: SegmentRequest) -> JsonObject:
    """Returns all but the messages, which are added when it is encoded."""
    skills = [skill.dump() for skill in request.skills]
    page = request.page or PageInput()
    body = {
        "protocolVersion": "1.0",
        "threadId": request.session_id,
        "runId": f"{request.run_id}-{request.number}",
        # AG-UI 0.1 requires the next four fields, even when they are empty.
        "state": {} if request.state is None else request.state,
        "tools": [
            {"name": tool.name, "description": tool.description, "parameters": tool.parameters}
            for tool in request.tools
        ],
        # Skills go in `context` too, because agents unaware of this orchestrator still read that.
        "context": [
            {"description": f"Skill: {skill.name}", "value": skill.instructions}
            for skill in request.skills
        ]
        + [entry.dump() for entry in page.context],
        "forwardedProps": page.props | ({"skills": skills} if skills else {}),
    }
    return with_answers(body, request.answers)


def encode(body: JsonObject, messages: Sequence[Message]) -> bytes:
    """A message is encoded once, since every later segment of its session sends it again."""
    listed = b",".join(map(_encode_message, messages))
    return b'%b,"messages":[%b]}' % (compact(body).encode().removesuffix(b"}"), listed)


def encode_legacy(body: JsonObject, messages: Sequence[Message]) -> bytes:
    """Encodes the input as AG-UI 0.1, whose early releases reject unknown fields and roles."""
    listed = [_to_legacy_message(to_wire_message(m)) for m in messages if m.role != "reasoning"]
    known = {key: value for key, value in body.items() if key != "protocolVersion"}
    return compact(known | {"messages": listed}).encode()


def agents_id(message: Message) -> str:
    return str((message.metadata or {}).get(AGENTS_ID, message.id))


@once_per_object
def _encode_message(message: Message) -> bytes:
    return compact(to_wire_message(message)).encode()


def to_wire_message(message: Message) -> JsonObject:
    wire: JsonObject = message.dump() | {"id": agents_id(message)}
    metadata = wire.pop("metadata", {})
    metadata.pop(AGENTS_ID, None)
    if SUBAGENT in metadata:
        wire[SUBAGENT] = metadata.pop(SUBAGENT)
    return wire | {"metadata": metadata} if metadata else wire


def _to_legacy_message(message: JsonObject) -> JsonObject:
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


class ReplyRoute(Model):
    """Says where the agent expects an answer. It is stored as the question's `reply_to`."""

    interrupt_id: str | None = None
    in_state: bool = False
    as_command: bool = False
    """Whether to send LangGraph's `command` instead of `resume`."""


def with_answers(body: JsonObject, answers: list[Answer]) -> JsonObject:
    """Adds people's answers to the input, in every place where a framework may look for them."""
    if not answers:
        return body
    routed = [(ReplyRoute.model_validate(answer.question.reply_to), answer) for answer in answers]
    entries = [{"description": HITL_RESPONSE, "value": compact(each.response)} for each in answers]
    body = body | {
        "context": [*entries, *body["context"]],
        "forwardedProps": body["forwardedProps"] | {HITL_RESPONSE: answers[0].response},
    }
    if routed[0][0].in_state and isinstance(body["state"], dict):
        body["state"] = body["state"] | {HITL_RESPONSE: answers[0].response}
    if routed[0][0].as_command:
        body["forwardedProps"]["command"] = {"resume": _command(routed)}
    elif routed[0][0].interrupt_id:
        body["resume"] = [
            {
                "interruptId": route.interrupt_id,
                "status": "resolved",
                "payload": _payload(answer),
                "metadata": {HITL_RESPONSE: answer.response},
            }
            for route, answer in routed
        ]
    return body


def _command(routed: list[tuple[ReplyRoute, Answer]]) -> Json:
    if len(routed) > 1 and all(route.interrupt_id for route, _ in routed):
        return {route.interrupt_id: _payload(answer) for route, answer in routed}
    payload = _payload(routed[0][1])
    # LangGraph's adapter parses a string as JSON, which would turn the answer "42" into a number.
    return compact(payload) if isinstance(payload, str) else payload


def _payload(answer: Answer) -> Json:
    schema = answer.question.response_schema
    if schema is None:
        return answer.response
    try:
        return a2ui.answer_value(schema, answer.response.get("action", {}).get("context") or {})
    except ValueError as error:
        raise AgentFault(
            "agent_error", f"The answer does not fit the agent's question: {error}. Run it again."
        ) from None
