"""Converts an MCP elicitation into a form, and a person's answer into an MCP result."""

from orchestrator.domain.calls import UnusableQuestion
from orchestrator.domain.errors import Invalid
from orchestrator.domain.json import Json, JsonObject, compact
from orchestrator.domain.json_schema import Schema
from orchestrator.domain.segments import Question
from orchestrator.engine.surfaces import a2ui
from orchestrator.engine.surfaces.a2ui.fields import Field
from orchestrator.engine.surfaces.tables import Choice, Surface

MAX_BYTES = 128 * 1024
CANCEL: JsonObject = {"action": "cancel"}
_REFUSALS = [("Decline", {"action": "decline"}), ("Cancel", CANCEL)]


def question(surface_id: str, tool_name: str, params: Json) -> Question:
    """Builds the form. A fixed heading and plain text stop a tool from imitating an approval."""
    try:
        message, schema = _parse_request(params)
        heading = f"The tool {tool_name} asks. This is its own question, not an approval."
        envelopes = a2ui.form(surface_id, message, schema, heading=heading, other_choices=_REFUSALS)
    except ValueError as error:
        raise UnusableQuestion(f"The tool's question cannot be shown: {error}.") from None
    prompt = f"The tool {tool_name} asks: {message}"
    return Question(prompt=prompt, envelopes=envelopes, response_schema=schema)


def read_answer(asked: Question, context: JsonObject) -> tuple[Choice, JsonObject]:
    """Returns the person's choice, and the result to send to the tool."""
    match context:
        case {"action": "decline"} | {"confirmed": False}:
            return Choice.DECLINED, {"action": "decline"}
        case {"action": "cancel"}:
            return Choice.DISMISSED, CANCEL
        case {"fields": dict(fields)} if context.get("action", "accept") == "accept":
            content = _content(asked.response_schema or {}, fields)
            return Choice.ANSWERED, {"action": "accept", "content": content}
    raise Invalid("Answer a tool's question with `fields`, or with `action`: decline or cancel.")


def result_of(settled: Surface) -> JsonObject:
    return settled.response or CANCEL


def _content(schema: JsonObject, fields: JsonObject) -> Json:
    if unknown := sorted(fields.keys() - schema["properties"].keys()):
        known = ", ".join(schema["properties"]) or "none"
        raise Invalid(f"The question has no field {unknown[0][:64]!r}. Its fields: {known}.")
    try:
        return a2ui.answer_value(schema, {"fields": fields})
    except ValueError as error:
        raise Invalid(f"That does not answer the question: {error}") from None


def _parse_request(params: Json) -> tuple[str, JsonObject]:
    if len(compact(params).encode()) > MAX_BYTES:
        raise ValueError(f"it is larger than {MAX_BYTES // 1024} KiB")
    match params:
        case {"mode": mode} if mode not in ("form", None):
            raise ValueError("only the form mode of elicitation is supported")
        case {"message": str(message), "requestedSchema": {"type": "object"} as given}:
            schema = {"properties": {}, **given}
        case _:
            raise ValueError("it needs a `message`, and a `requestedSchema` of the type object")
    try:
        Schema(schema)
    except ValueError as error:
        raise ValueError(f"its `requestedSchema` is not a JSON Schema ({error})") from None
    whole = Field.of(schema, schema)
    fields = whole.properties
    if missing := sorted(whole.required - fields.keys()):
        raise ValueError(f"it requires {missing[0]!r}, which is not among its properties")
    for name, field in fields.items():
        if not _is_flat(field):
            raise ValueError(f"the field {name!r} must be a string, number, boolean or choice")
    return a2ui.visible(message), schema


def _is_flat(field: Field) -> bool:
    """Whether the field is a scalar or a list of strings, the only values that MCP allows."""
    if field.kind == "array":
        return field.items.kind == "string" or _offers(field.items, str)
    return field.kind in ("string", "integer", "number", "boolean") or _offers(field, str, int)


def _offers(field: Field, *types: type) -> bool:
    return bool(field.options) and all(isinstance(value, types) for value, _ in field.options)
