"""Passes on the events with which an agent shows its progress: activities, steps and sub-agents."""

from functools import cached_property

from orchestrator.domain.json import JsonObject, compact
from orchestrator.domain.segments import EmitEvent, SegmentRequest
from orchestrator.engine.turns.drivers import activities
from orchestrator.engine.turns.drivers.agui import wire
from orchestrator.engine.turns.drivers.limits import Quota


def is_a2ui(event: JsonObject) -> bool:
    return "a2ui" in wire.text(event, "activityType")


class Progress:
    def __init__(self, request: SegmentRequest, show: EmitEvent, output: Quota) -> None:
        self._request = request
        self._show = show
        self._output = output
        self._open_steps: dict[str, None] = {}

    def handle(self, event: JsonObject) -> None:
        match kind := event["type"]:
            case "ACTIVITY_SNAPSHOT" if not is_a2ui(event):
                replace = event.get("replace") is not False
                self._activity(event, content=wire.mapping(event, "content"), replace=replace)
            case "ACTIVITY_DELTA" if not is_a2ui(event):
                self._activity(event, patch=wire.objects(event, "patch"))
            case "STEP_STARTED" | "STEP_FINISHED":
                self._step(kind, wire.identifier(event, "stepName"))
            case "SUBAGENT_STARTED" | "SUBAGENT_FINISHED" | "SUBAGENT_ERROR":
                # Under its own type it would pass for a delegation, which is authorised.
                value = {key: item for key, item in event.items() if key != "rawEvent"}
                self._send({"type": "CUSTOM", "name": "agent_subagent", "value": value})

    def finish(self) -> None:
        """Clients refuse a run that ends with a step open."""
        for name in reversed(list(self._open_steps)):
            self._step("STEP_FINISHED", name)

    def activity_id(self, agents_id: str) -> str:
        is_taken = agents_id in self._message_ids
        return activities.PREFIX + agents_id if is_taken else activities.distinct_id(agents_id)

    @cached_property
    def _message_ids(self) -> set[str]:
        return {message.id for message in self._request.messages}

    def _activity(self, event: JsonObject, **fields: object) -> None:
        id = self.activity_id(wire.identifier(event, "messageId"))
        kind = wire.identifier(event, "activityType")
        self._send({"type": event["type"], "messageId": id, "activityType": kind, **fields})

    def _step(self, kind: str, name: str) -> None:
        if kind == "STEP_STARTED" and name not in self._open_steps:
            self._open_steps[name] = None
        elif kind == "STEP_FINISHED" and name in self._open_steps:
            del self._open_steps[name]
        else:
            return
        self._send({"type": kind, "stepName": name})

    def _send(self, event: JsonObject) -> None:
        event = wire.storable(event, f"its {event['type']} event")
        self._output.spend_bytes(compact(event))
        self._show(event)
