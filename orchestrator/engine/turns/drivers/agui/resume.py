"""Hands people's answers back in each place where some kind of agent looks for them."""

from orchestrator.domain.json import Json, JsonObject, compact
from orchestrator.domain.model import Model
from orchestrator.domain.segments import AgentFault, Answer
from orchestrator.engine.surfaces import a2ui

RESPONSE = "hitl_response"
APPROVAL_SCHEMA: JsonObject = {
    "type": "object",
    "properties": {
        "approved": {"type": "boolean"},
        "reason": {"type": "string"},
        "editedArgs": {"type": "object"},
    },
    "required": ["approved"],
}


class Route(Model):
    """Says where the agent expects an answer. It is stored as the question's `reply_to`."""

    interrupt_id: str | None = None
    in_state: bool = False
    as_command: bool = False
    """Whether to send LangGraph's `command` instead of `resume`."""


def with_answers(body: JsonObject, answers: list[Answer]) -> JsonObject:
    """Adds people's answers to the input, in every place where a framework may look for them."""
    if not answers:
        return body
    routed = [(Route.model_validate(answer.question.reply_to), answer) for answer in answers]
    entries = [{"description": RESPONSE, "value": compact(each.response)} for each in answers]
    body = body | {
        "context": [*entries, *body["context"]],
        "forwardedProps": body["forwardedProps"] | {RESPONSE: answers[0].response},
    }
    if routed[0][0].in_state and isinstance(body["state"], dict):
        body["state"] = body["state"] | {RESPONSE: answers[0].response}
    if routed[0][0].as_command:
        body["forwardedProps"]["command"] = {"resume": _command(routed)}
    elif routed[0][0].interrupt_id:
        body["resume"] = [
            {
                "interruptId": route.interrupt_id,
                "status": "resolved",
                "payload": _payload(answer),
                "metadata": {RESPONSE: answer.response},
            }
            for route, answer in routed
        ]
    return body


def _command(routed: list[tuple[Route, Answer]]) -> Json:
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
