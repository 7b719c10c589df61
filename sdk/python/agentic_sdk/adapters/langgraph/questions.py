"""Turns an `interrupt()` into a surface, and the answer into its return value."""

from typing import Any

from langgraph.types import Interrupt
from pydantic import ValidationError
from pydantic_core import to_jsonable_python

from agentic_sdk.adapters._common import is_confirmed, rejection_message, submitted_values
from agentic_sdk.surfaces.questions import PROMPT, confirmation_surface, form_surface, text_surface
from agentic_sdk.turns import AgentTurnResponse
from agentic_sdk.wire import JsonObject

Expects = str | list[str] | int | None
"""Describes how to convert an answer.

It is the type of a `response_schema`, the fields where a blank means no value, or the number of
calls that LangChain's middleware wants decided.
"""


def question_of(
    interrupt: Interrupt, invalid_answer: ValidationError | None
) -> tuple[JsonObject, Expects]:
    value = interrupt.value
    if isinstance(value, AgentTurnResponse):
        said = {PROMPT: value.messages[-1].content} if value.messages else {}
        return said | value.state_patch, None

    value = to_jsonable_python(value, fallback=str)
    facts = dict(value) if isinstance(value, dict) else {"message": value}
    if any(key.startswith("hitl_") for key in facts):
        return facts, None
    if actions := facts.get("action_requests"):
        calls = {f"{n}. {action['name']}": action["args"] for n, action in enumerate(actions, 1)}
        return confirmation_surface("Allow these calls?", facts=calls).state_patch, len(actions)

    prompt = str(facts.pop("message", None) or facts.pop("question", None) or "Go on?")
    schema = interrupt.response_schema if isinstance(interrupt.response_schema, dict) else {}
    if schema and invalid_answer:
        faults = (
            ": ".join([*map(str, each["loc"]), each["msg"]]) for each in invalid_answer.errors()
        )
        prompt += f"\n\nAn answer did not fit. {'; '.join(faults)}."
    expects = schema.get("type")
    if expects == "object":
        properties = schema.get("properties", {})
        fields = [
            {"name": name, "type": field.get("type", "string"), "value": field.get("default")}
            for name, field in properties.items()
        ]
        not_text = [name for name, field in properties.items() if field.get("type") != "string"]
        return form_surface(prompt, fields).state_patch, not_text
    if expects == "boolean" or (not schema and isinstance(value, dict)):
        return confirmation_surface(prompt, facts=facts).state_patch, expects
    return text_surface(prompt).state_patch, "string" if schema else None


def resume_value(answer: JsonObject, expects: Expects) -> Any:
    match expects:
        case None:
            return answer
        case int():
            rejection = {"type": "reject", "message": rejection_message(answer)}
            return {
                "decisions": [{"type": "approve"} if is_confirmed(answer) else rejection] * expects
            }
        case "boolean":
            return is_confirmed(answer)
        case list() if isinstance(fields := submitted_values(answer).get("fields"), dict):
            return {k: v for k, v in fields.items() if k not in expects or v not in ("", None)}
    return submitted_values(answer).get("value", "")
