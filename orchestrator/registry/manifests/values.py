"""Converts and validates the values that steps pass to each other.

A value travels as text, and is never parsed as a template.
"""

from collections.abc import Collection
from contextlib import suppress

from orchestrator.domain.calls import CallError
from orchestrator.domain.json import (
    Json,
    JsonObject,
    compact,
    float_or_text,
    parse,
    parse_exact,
    well_formed,
)
from orchestrator.domain.messages import Message
from orchestrator.infra.templates import Values, missing_paths, render_json, rendered_size
from orchestrator.registry.manifests.format import Common
from orchestrator.registry.manifests.shapes import Shape

USER_QUERY = "userQuery"
MAX_CHARACTERS = 8_000_000


class InvalidValue(Exception):
    """A value that stops the run. The message does not quote it."""

    def __init__(self, code: str, message: str):
        super().__init__(message)
        self.code, self.message = code, message


def as_text(value: Json) -> tuple[str, bool]:
    """Returns the value as text, and whether that text is JSON."""
    try:
        is_text = isinstance(value, str) and value != ""
        text = value if is_text else compact(well_formed(value))
    except ValueError as error:
        raise InvalidValue("result_too_large", f"A value cannot be passed on: {error}.") from None
    if len(text) > MAX_CHARACTERS:
        raise InvalidValue("result_too_large", f"A value has over {MAX_CHARACTERS:,} characters.")
    return text, not is_text


def from_text(text: str, is_json: bool) -> Json:
    """Parses a value, falling back to text because a guardrail's redaction can break JSON."""
    with suppress(ValueError):
        return parse(text, float_or_text) if is_json else text
    return text


def from_text_strict(text: str, is_json: bool) -> Json:
    """Parses a value, and rejects broken JSON.

    Read as text it would lose all its fields, and a `when` could skip an approval.
    """
    try:
        return parse(text) if is_json else text
    except ValueError:
        message = "A guardrail's redaction left a value that is not JSON. Make that field text."
        raise InvalidValue(CallError.BLOCKED, message) from None


def unescape_input(node: Common | None, said: str | list[JsonObject]) -> str | list[JsonObject]:
    r"""Removes JSON escapes such as `\u0034`, which would hide input from text guardrails."""
    text = Message(id="", role="user", content=said).text
    if node is None or node.input_schema is None or "\\" not in text:
        return said
    try:
        plain = compact(parse_exact(text))
    except ValueError:
        return said
    if isinstance(said, str):
        return plain
    return [{"type": "text", "text": plain}, *(part for part in said if part["type"] != "text")]


def fill(mapping: Json, state: Values) -> Json:
    if rendered_size(mapping, state) > MAX_CHARACTERS:
        raise InvalidValue(
            "result_too_large",
            f"A template would come to over {MAX_CHARACTERS:,} characters. Pass on less.",
        )
    return render_json(mapping, state)


def require_values(
    node: Common, mapping: Json, state: Values, *, supplied: Collection[str] = ()
) -> None:
    """Requires every value of the fixed arguments, or the call would be broader than intended."""
    optional = Shape(node.input_schema).optional_fields if node.input_schema else set()
    for path in missing_paths(mapping, state):
        if path[0] not in supplied and not (len(path) == 1 and path[0] in optional):
            raise InvalidValue(
                "invalid_input",
                f"A fixed argument needs {{{{{'.'.join(path)}}}}}, which has no value in "
                f"{node.id!r}. Supply it, or give its field `default: null` if it is optional.",
            )


def fill_text(template: str, state: Values) -> str:
    value = fill(template, state)
    return value if isinstance(value, str) else "" if value is None else compact(value)


def _parse_without_rounding(text: str) -> Json:
    """Parses an input, and rejects numbers that would be rounded before they reach a tool."""
    value = from_text(text, True)
    if isinstance(value, dict):
        try:
            parse_exact(text)
        except ValueError as error:
            raise InvalidValue("invalid_input", f"The input cannot be used: {error}.") from None
    return value


def initial_state(node: Common, given: Json, *, from_a_step: bool) -> JsonObject:
    """Builds a node's initial state from its input.

    A step may omit fields of a flat map, such as a loop's feedback on its first pass.
    """
    if node.input_schema is None:
        return {USER_QUERY: given} | (given if isinstance(given, dict) else {})
    shape = Shape(node.input_schema)
    fields = _parse_without_rounding(given) if isinstance(given, str) else given
    if not isinstance(fields, dict) and isinstance(given, str) and shape.text_field:
        fields = {shape.text_field: given}
    elif not isinstance(fields, dict) and from_a_step and shape.is_flat:
        fields = {}
    fields = shape.with_defaults(fields)
    if complaint := shape.complaint_about(fields, partial=from_a_step):
        wanted = f" Send a JSON object with: {', '.join(shape.fields)}." if shape.fields else ""
        message = f"The input does not fit the `inputSchema` of {node.id!r}. {complaint}.{wanted}"
        raise InvalidValue("invalid_input", message)
    named = fields if isinstance(fields, dict) else {}
    return {USER_QUERY: given} | dict.fromkeys(shape.fields) | named
