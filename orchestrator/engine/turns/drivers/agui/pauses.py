"""Detects that an agent has paused, and builds the questions that a person must answer.

An agent can pause in three ways: with an AG-UI 1.0 interrupt outcome, with LangGraph's
`on_interrupt` event, or as the platform guide describes, with the governance extension on
RUN_FINISHED and `hitl_*` keys in its state.
"""

import json
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime

from orchestrator.domain.json import Json, JsonObject, compact
from orchestrator.domain.messages import ToolCall
from orchestrator.domain.schemas import Schema
from orchestrator.domain.segments import Question
from orchestrator.engine.surfaces import a2ui
from orchestrator.engine.turns.drivers.agui import guide, wire
from orchestrator.engine.turns.drivers.agui.faults import malformed
from orchestrator.engine.turns.drivers.agui.resume import APPROVAL_SCHEMA, Route

_PROMPT_KEYS = ("message", "question", "prompt")
_GRAPH_KEYS = ("reason", "toolCallId", "tool_call_id", "responseSchema", "response_schema")


@dataclass(frozen=True)
class Pause:
    """One request for input, in the same form for all three ways to pause."""

    route: Route
    reason: str = ""
    message: str = ""
    schema: JsonObject | None = None
    tool_call_id: str = ""
    expires_at: datetime | None = None
    surface_id: str = ""
    from_graph: bool = False


def find(finished: JsonObject, graph_interrupts: list[tuple[str, Json]]) -> list[Pause]:
    by_guide = guide.governance(finished) is not None
    outcome = wire.mapping(finished, "outcome")
    if outcome.get("type") == "interrupt":
        entries = wire.checked(wire.objects(outcome, "interrupts"), "an interrupt")
        pauses = [_interrupt(entry, by_guide) for entry in entries]
        if not pauses or len({pause.route.interrupt_id for pause in pauses}) < len(pauses):
            raise malformed("an interrupt outcome needs interrupts, each with an id of its own")
        return pauses
    if graph_interrupts:
        return [_graph_interrupt(id, value) for id, value in graph_interrupts]
    return [Pause(Route(in_state=True))] if by_guide else []


def own_surfaces(pauses: list[Pause], surfaces: dict[str, list[Json]]) -> list[list[Json]]:
    """Matches the agent's own surfaces to its pauses, by surface id or else by position."""
    if len(pauses) == 1:
        return [[envelope for envelopes in surfaces.values() for envelope in envelopes]]
    named = [surfaces.get(pause.surface_id, []) for pause in pauses]
    return named if any(named) or len(surfaces) != len(pauses) else list(surfaces.values())


def question(
    pause: Pause,
    surface_id: str,
    *,
    own: list[Json],
    call: ToolCall | None,
    last_words: str,
    hints: JsonObject,
) -> Question:
    """Builds the question for a pause. Raises ValueError if it cannot be shown or answered."""
    approves_call = pause.reason == "tool_call"
    schema = pause.schema
    if schema is not None:
        _check(schema)
    elif approves_call and (not own or '"confirmed":' in compact(own)):
        schema = APPROVAL_SCHEMA
    prompt = pause.message
    if approves_call and call and not prompt:
        prompt = f"Approve {call.function.name}({call.function.arguments})?"
    prompt = prompt or last_words or "The agent needs your answer to go on."
    if own:
        envelopes = a2ui.normalise(own)
    elif schema is not None:
        shown = a2ui.visible(prompt) if approves_call else prompt
        envelopes = a2ui.for_schema(surface_id, shown, schema)
    elif pause.route.in_state and (hints.get("hitl_type") or not pause.route.interrupt_id):
        envelopes = guide.surface(surface_id, prompt, hints)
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


def _check(schema: JsonObject) -> None:
    try:
        Schema(schema)
    except ValueError as error:
        raise ValueError(f"its response schema cannot be used: {error}") from None


def _interrupt(entry: JsonObject, by_guide: bool) -> Pause:
    id = wire.required(entry, "id")
    metadata = wire.mapping(entry, "metadata")
    pause = Pause(
        Route(interrupt_id=id, in_state=by_guide),
        reason=wire.text(entry, "reason"),
        message=wire.text(entry, "message"),
        schema=wire.mapping(entry, "responseSchema") or None,
        tool_call_id=wire.identifier(entry, "toolCallId"),
        expires_at=_moment(entry.get("expiresAt")),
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
        Route(interrupt_id=id or None, as_command=True),
        reason=str(given.get("reason", "")),
        message=_graph_prompt(value),
        schema=schema or None,
        tool_call_id=wire.identifier(given, "toolCallId") or wire.identifier(given, "tool_call_id"),
        expires_at=_moment(given.get("expiresAt") or given.get("expires_at")),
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


def _moment(value: Json) -> datetime | None:
    with suppress(TypeError, ValueError, OverflowError):
        moment = datetime.fromisoformat(value)
        return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
    return None
