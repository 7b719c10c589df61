"""The platform guide's way to pause: an extension on RUN_FINISHED, and `hitl_*` keys in state."""

from orchestrator.domain.json import Json, JsonObject, as_text
from orchestrator.engine.surfaces import a2ui
from orchestrator.engine.turns.drivers.agui import wire
from orchestrator.engine.turns.drivers.metadata import GOVERNANCE

_NOT_WAITING = ("done", "complete", "completed", "success", "continue", "await_tool_results")
_TYPES = {bool: "boolean", int: "number", float: "number", list: "array", dict: "object"}


def governance(finished: JsonObject) -> JsonObject | None:
    """Returns the governance extension of RUN_FINISHED if it signals a pause.

    The extension signals a pause by being present, unless its fields say otherwise.
    """
    metadata = wire.mapping(finished, "metadata")
    for holder in (finished, metadata, wire.mapping(finished, "extensions")):
        extension = holder.get(GOVERNANCE)
        if extension is None or extension is False:
            continue
        details = extension if isinstance(extension, dict) else {"status": extension}
        said = (details.get(key) for key in ("nextAction", "next_action", "status"))
        if details.get("paused") is False or any(word in _NOT_WAITING for word in said):
            return None
        checked: JsonObject = wire.checked(details, "the governance extension")
        return checked
    return None


def surface(surface_id: str, prompt: str, hints: JsonObject) -> list[JsonObject]:
    """Builds the A2UI surface that the `hitl_*` keys of the agent's state describe."""
    options = hints.get("hitl_options")
    match hints.get("hitl_type"):
        case "plan_selection":
            if not isinstance(options, list):
                raise ValueError("plan_selection needs a list in hitl_options")
            choices = [_choice(n, option) for n, option in enumerate(options)]
            return a2ui.picker(surface_id, prompt, choices, multiple=True)
        case "parameter_edit":
            return a2ui.form(surface_id, prompt, {"properties": _parameters(options)})
        case "user_input":
            return a2ui.text_input(surface_id, prompt)
    labels = {"hitl_tool_name": "Tool", "hitl_tool_args": "Arguments", "hitl_reasoning": "Why"}
    if facts := [(label, as_text(hints[key])) for key, label in labels.items() if hints.get(key)]:
        decisions = [("Approve", {"confirmed": True}), ("Reject", {"confirmed": False})]
        return a2ui.card(surface_id, title=prompt, facts=facts, choices=decisions)
    return a2ui.confirmation(surface_id, prompt)


def _choice(position: int, option: Json) -> tuple[str, str]:
    if not isinstance(option, dict):
        return str(position), as_text(option)
    value = as_text(option.get("id", option.get("value", position)))
    label = as_text(option.get("title") or option.get("label") or value)
    description = option.get("description")
    return value, f"{label}: {as_text(description)}" if description else label


def _parameters(options: Json) -> JsonObject:
    """Converts the options of `parameter_edit` to JSON Schema properties.

    The Python SDK sends a map of names to values, and the TypeScript SDK a list of objects.
    """
    if isinstance(options, dict):
        options = [{"name": name, "value": value} for name, value in options.items()]
    if not isinstance(options, list) or not all(
        isinstance(each, dict) and "name" in each for each in options
    ):
        raise ValueError("parameter_edit needs names and values in hitl_options")
    return {
        as_text(each["name"]): {
            "title": each.get("label"),
            "type": each.get("type") or _TYPES.get(type(each.get("value")), "string"),
            "default": each.get("value"),
        }
        for each in options
    }
