"""Collects the A2UI surfaces and LangGraph interrupts that travel in other events."""

from contextlib import suppress

from orchestrator.domain.json import Json, JsonObject, compact, parse
from orchestrator.domain.segments import Show
from orchestrator.engine.surfaces import a2ui
from orchestrator.engine.turns.drivers.agui import wire
from orchestrator.engine.turns.drivers.agui.limits import Allowance
from orchestrator.engine.turns.drivers.agui.state import Patcher

_WRAPPERS = ("a2ui_operations", "envelopes", "messages", "operations", "envelope", "data")


class Carried:
    """Collects A2UI surfaces and LangGraph interrupts from CUSTOM and ACTIVITY events."""

    def __init__(self, show: Show, patcher: Patcher, output: Allowance) -> None:
        self.graph_interrupts: list[tuple[str, Json]] = []
        """Pairs of id and value. The id is empty if the agent omits raw events."""
        self._held: list[JsonObject] = []
        self._activities: dict[str, Json] = {}
        self._show = show
        self._patcher = patcher
        self._output = output

    def take(self, event: JsonObject) -> None:
        if event["type"] == "CUSTOM":
            self._take_custom(event)
        elif event["type"].startswith("ACTIVITY_") and "a2ui" in wire.text(event, "activityType"):
            self._take_activity(event)

    def surfaces(self) -> dict[str, list[Json]]:
        """Returns the envelopes of each surface that has a button, by surface id."""
        sources = [*(event["value"] for event in self._held), *self._activities.values()]
        surfaces: dict[str, list[Json]] = {}
        for envelope in _envelopes(wire.checked(sources, "a surface")):
            surface_id = a2ui.surface_id_of(envelope) or ""
            surfaces.setdefault(surface_id, []).append(envelope)
            if "deleteSurface" in envelope:
                del surfaces[surface_id]
        return {id: each for id, each in surfaces.items() if '"action":' in compact(each)}

    def release(self, asked: set[str | None]) -> None:
        """Streams the held events whose surfaces did not become questions."""
        for event in self._held:
            if asked.isdisjoint(map(a2ui.surface_id_of, _envelopes(event["value"]))):
                self._show(event)

    def _take_custom(self, event: JsonObject) -> None:
        name = wire.required(event, "name", wire.MAX_NAME_LENGTH)
        value = wire.checked(event.get("value"), f"the custom event {name!r}")
        custom = {"type": "CUSTOM", "name": name, "value": {} if value is None else value}
        self._output.spend_on(compact(custom))
        if name == "on_interrupt":
            id = wire.identifier(wire.mapping(event, "rawEvent"), "id")
            self.graph_interrupts.append((id, _decoded(value)))
        elif _envelopes(value):
            self._held.append(custom)
        else:
            self._show(custom)

    def _take_activity(self, event: JsonObject) -> None:
        id = wire.identifier(event, "messageId")
        if event["type"] == "ACTIVITY_DELTA" and id in self._activities:
            patch = wire.objects(event, "patch")
            self._output.spend_on(compact(wire.checked(patch, "a surface")))
            self._activities[id] = self._patcher.apply(self._activities[id], patch)
        elif id not in self._activities or event.get("replace") is not False:
            self._activities[id] = wire.checked(event.get("content"), "a surface")
            self._output.spend_on(id + compact(self._activities[id]))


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
