"""Detects that an agent has paused, and builds the questions that a person must answer.

An agent can pause in three ways: with an AG-UI 1.0 interrupt outcome, with LangGraph's
`on_interrupt` event, or as the platform guide describes, with the governance extension on
RUN_FINISHED and `hitl_*` keys in its state.
"""

import json
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime

from orchestrator.domain.json import Json, JsonObject, as_text, compact, parse
from orchestrator.domain.json_schema import Schema
from orchestrator.domain.messages import ToolCall
from orchestrator.domain.segments import EmitEvent, Question
from orchestrator.engine.surfaces import a2ui
from orchestrator.engine.turns.drivers import activities
from orchestrator.engine.turns.drivers.agui import wire
from orchestrator.engine.turns.drivers.agui.errors import malformed
from orchestrator.engine.turns.drivers.agui.progress import is_a2ui
from orchestrator.engine.turns.drivers.agui.request import APPROVAL_SCHEMA, ReplyRoute
from orchestrator.engine.turns.drivers.agui.state import Patcher
from orchestrator.engine.turns.drivers.limits import Quota
from orchestrator.engine.turns.drivers.metadata import GOVERNANCE

_PROMPT_KEYS = ("message", "question", "prompt")
_GRAPH_KEYS = ("reason", "toolCallId", "tool_call_id", "responseSchema", "response_schema")
_NOT_WAITING = ("done", "complete", "completed", "success", "continue", "await_tool_results")
_TYPES = {bool: "boolean", int: "number", float: "number", list: "array", dict: "object"}
_WRAPPERS = ("a2ui_operations", "envelopes", "messages", "operations", "envelope", "data")


@dataclass(frozen=True)
class Pause:
    """One request for input, in the same form for all three ways to pause."""

    route: ReplyRoute
    reason: str = ""
    message: str = ""
    schema: JsonObject | None = None
    tool_call_id: str = ""
    expires_at: datetime | None = None
    surface_id: str = ""
    from_graph: bool = False


def find_pauses(finished: JsonObject, graph_interrupts: list[tuple[str, Json]]) -> list[Pause]:
    by_guide = pause_extension(finished) is not None
    outcome = wire.mapping(finished, "outcome")
    if outcome.get("type") == "interrupt":
        entries = wire.storable(wire.objects(outcome, "interrupts"), "an interrupt")
        pauses = [_interrupt(entry, by_guide) for entry in entries]
        if not pauses or len({pause.route.interrupt_id for pause in pauses}) < len(pauses):
            raise malformed("an interrupt outcome needs interrupts, each with an id of its own")
        return pauses
    if graph_interrupts:
        return [_graph_interrupt(id, value) for id, value in graph_interrupts]
    return [Pause(ReplyRoute(in_state=True))] if by_guide else []


def match_surfaces(pauses: list[Pause], surfaces: dict[str, list[Json]]) -> list[list[Json]]:
    """Matches the agent's own surfaces to its pauses, by surface id or else by position."""
    if len(pauses) == 1:
        return [[envelope for envelopes in surfaces.values() for envelope in envelopes]]
    named = [surfaces.get(pause.surface_id, []) for pause in pauses]
    return named if any(named) or len(surfaces) != len(pauses) else list(surfaces.values())


def build_question(
    pause: Pause,
    surface_id: str,
    *,
    own: list[Json],
    call: ToolCall | None,
    last_reply: str,
    hints: JsonObject,
) -> Question:
    """Builds the question for a pause. Raises ValueError if it cannot be shown or answered."""
    approves_call = pause.reason == "tool_call"
    schema = pause.schema
    if schema is not None:
        _check_schema(schema)
    elif approves_call and (not own or '"confirmed":' in compact(own)):
        schema = APPROVAL_SCHEMA
    prompt = pause.message
    if approves_call and call and not prompt:
        prompt = f"Approve {call.function.name}({call.function.arguments})?"
    prompt = prompt or last_reply or "The agent needs your answer to go on."
    if own:
        envelopes = a2ui.normalise(own)
    elif schema is not None:
        shown = a2ui.visible(prompt) if approves_call else prompt
        envelopes = a2ui.for_schema(surface_id, shown, schema)
    elif pause.route.in_state and (hints.get("hitl_type") or not pause.route.interrupt_id):
        envelopes = _surface_from_hints(surface_id, prompt, hints)
    elif pause.reason == "confirmation":
        envelopes = a2ui.confirmation(surface_id, prompt)
    else:
        envelopes = a2ui.text_input(surface_id, prompt)
    return Question(
        prompt=prompt,
        envelopes=envelopes,
        response_schema=schema,
        tool_call_id=call.id if call else None,
        expires_at=pause.expires_at,
        answer_joins_history=pause.route.in_state and call is None,
        reply_to=pause.route.dump(),
    )


def _check_schema(schema: JsonObject) -> None:
    try:
        Schema(schema)
    except ValueError as error:
        raise ValueError(f"its response schema cannot be used: {error}") from None


def _interrupt(entry: JsonObject, by_guide: bool) -> Pause:
    id = wire.required(entry, "id")
    metadata = wire.mapping(entry, "metadata")
    pause = Pause(
        ReplyRoute(interrupt_id=id, in_state=by_guide),
        reason=wire.text(entry, "reason"),
        message=wire.text(entry, "message"),
        schema=wire.mapping(entry, "responseSchema") or None,
        tool_call_id=wire.identifier(entry, "toolCallId"),
        expires_at=_parse_time(entry.get("expiresAt")),
        surface_id=wire.identifier(metadata, "surfaceId") or id,
    )
    if graph := wire.mapping(metadata, "langgraph"):
        return replace(pause, from_graph=True, message=_graph_prompt(graph.get("raw")))
    return pause


def _graph_interrupt(id: str, value: Json) -> Pause:
    """Builds a pause from the value that a LangGraph graph passed to `interrupt()`."""
    given = value if isinstance(value, dict) else {}
    schema = wire.mapping(given, "responseSchema") or wire.mapping(given, "response_schema")
    return Pause(
        ReplyRoute(interrupt_id=id or None, as_command=True),
        reason=str(given.get("reason", "")),
        message=_graph_prompt(value),
        schema=schema or None,
        tool_call_id=wire.identifier(given, "toolCallId") or wire.identifier(given, "tool_call_id"),
        expires_at=_parse_time(given.get("expiresAt") or given.get("expires_at")),
        from_graph=True,
    )


def _graph_prompt(value: Json) -> str:
    """Returns the interrupt's question, followed by its other fields as JSON."""
    if isinstance(value, str | None):
        return value or ""
    words = []
    if isinstance(value, dict):
        value = {key: item for key, item in value.items() if key not in _GRAPH_KEYS}
        words = [value.pop(key) for key in _PROMPT_KEYS if isinstance(value.get(key), str)]
    rest = [] if value == {} else [json.dumps(value, ensure_ascii=False, indent=2)]
    return "\n".join([*words, *rest])


def _parse_time(value: Json) -> datetime | None:
    with suppress(TypeError, ValueError, OverflowError):
        moment = datetime.fromisoformat(value)
        return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
    return None


def pause_extension(finished: JsonObject) -> JsonObject | None:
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
        checked: JsonObject = wire.storable(details, "the governance extension")
        return checked
    return None


def _surface_from_hints(surface_id: str, prompt: str, hints: JsonObject) -> list[JsonObject]:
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


class CustomEvents:
    """Collects A2UI surfaces and LangGraph interrupts from CUSTOM and ACTIVITY events."""

    def __init__(self, show: EmitEvent, patcher: Patcher, output: Quota) -> None:
        self.graph_interrupts: list[tuple[str, Json]] = []
        """Pairs of id and value. The id is empty if the agent omits raw events."""
        self._held: list[JsonObject] = []
        self._activities: dict[str, Json] = {}
        self._activity_types: dict[str, str] = {}
        self._show = show
        self._patcher = patcher
        self._output = output

    def handle(self, event: JsonObject) -> None:
        if event["type"] == "CUSTOM":
            self._handle_custom(event)
        elif event["type"].startswith("ACTIVITY_") and is_a2ui(event):
            self._handle_activity(event)

    def surfaces(self) -> dict[str, list[Json]]:
        """Returns the envelopes of each surface that has a button, by surface id."""
        sources = [*(event["value"] for event in self._held), *self._activities.values()]
        surfaces: dict[str, list[Json]] = {}
        for envelope in _envelopes(wire.storable(sources, "a surface")):
            surface_id = a2ui.surface_id_of(envelope) or ""
            surfaces.setdefault(surface_id, []).append(envelope)
            if "deleteSurface" in envelope:
                del surfaces[surface_id]
        return {id: each for id, each in surfaces.items() if '"action":' in compact(each)}

    def release(self, asked: set[str | None], activity_id: Callable[[str], str]) -> None:
        """Streams the held events whose surfaces did not become questions."""
        for event in self._held:
            if asked.isdisjoint(map(a2ui.surface_id_of, _envelopes(event["value"]))):
                self._show(event)
        for id, content in wire.storable(self._activities, "a surface").items():
            if content and asked.isdisjoint(map(a2ui.surface_id_of, _envelopes(content))):
                drawn = content if isinstance(content, dict) else {_WRAPPERS[0]: content}
                kind = self._activity_types[id]
                self._show(activities.a2ui_snapshot(activity_id(id), drawn, kind))

    def _handle_custom(self, event: JsonObject) -> None:
        name = wire.required(event, "name", wire.MAX_NAME_LENGTH)
        value = wire.storable(event.get("value"), f"the custom event {name!r}")
        custom = {"type": "CUSTOM", "name": name, "value": {} if value is None else value}
        self._output.spend_bytes(compact(custom))
        if name == "on_interrupt":
            id = wire.identifier(wire.mapping(event, "rawEvent"), "id")
            self.graph_interrupts.append((id, _decoded(value)))
        elif _envelopes(value):
            self._held.append(custom)
        else:
            self._show(custom)

    def _handle_activity(self, event: JsonObject) -> None:
        id = wire.identifier(event, "messageId")
        self._activity_types[id] = wire.identifier(event, "activityType")
        if event["type"] == "ACTIVITY_DELTA" and id in self._activities:
            patch = wire.objects(event, "patch")
            self._output.spend_bytes(compact(wire.storable(patch, "a surface")))
            self._activities[id] = self._patcher.apply(self._activities[id], patch)
        elif id not in self._activities or event.get("replace") is not False:
            self._activities[id] = wire.storable(event.get("content"), "a surface")
            self._output.spend_bytes(id + compact(self._activities[id]))


def _decoded(value: Json) -> Json:
    if isinstance(value, str) and value.lstrip().startswith(("{", "[")):
        with suppress(ValueError):
            return parse(value)
    return value


def _envelopes(value: Json) -> list[JsonObject]:
    """Finds the A2UI envelopes in a value of any shape.

    The platform guide specifies neither the event's name nor the shape of its value.
    """
    value = _decoded(value)
    if isinstance(value, list):
        return [envelope for item in value for envelope in _envelopes(item)]
    if a2ui.surface_id_of(value) is not None:
        return [value]
    if isinstance(value, dict):
        return _envelopes([value[key] for key in _WRAPPERS if key in value])
    return []
