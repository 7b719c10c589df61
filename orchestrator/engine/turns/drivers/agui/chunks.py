"""Rewrites shorthand and 0.1 events as the plain events of 1.0."""

from collections.abc import Iterator
from uuid import uuid4

from orchestrator.domain.json import JsonObject
from orchestrator.engine.turns.drivers.agui import wire

_TEXT = "TEXT_MESSAGE"
_REASONING = "REASONING_MESSAGE"
_CALL = "TOOL_CALL"


class Expander:
    """Rewrites `*_CHUNK` events and AG-UI 0.1 events as the standard events of 1.0.

    A chunk may follow any other event, so chunked text stays open until the run ends.
    """

    def __init__(self) -> None:
        self._latest: dict[tuple[str, str], str] = {}
        """The latest id for each sub-agent and event family. An event without an id uses it."""
        self._calls: set[str] = set()
        self._chunked_reasoning: dict[str, str] = {}

    def expand(self, event: JsonObject) -> Iterator[JsonObject]:
        kind = event["type"].replace("THINKING_TEXT_MESSAGE", _REASONING)
        family, _, phase = kind.rpartition("_")
        if family not in (_TEXT, _REASONING, _CALL) or phase == "RESULT":
            yield event
            return
        lane = wire.identifier(event, "subagentRunId")
        key = "toolCallId" if family == _CALL else "messageId"
        id = wire.identifier(event, key)
        if not id and phase != "START":
            id = self._latest.get((lane, family), "")
        if not id:
            id = wire.required(event, key) if family == _CALL else str(uuid4())
        self._latest[lane, family] = id
        if family != _REASONING and lane in self._chunked_reasoning:
            yield {"type": f"{_REASONING}_END", "messageId": self._chunked_reasoning.pop(lane)}
        if phase == "CHUNK":
            phase = "ARGS" if family == _CALL else "CONTENT"
            if family == _REASONING:
                self._chunked_reasoning[lane] = id
            elif family == _CALL and id not in self._calls:
                yield event | {"type": f"{_CALL}_START", key: id}
        if family == _CALL:
            self._calls.add(id)
        yield event | {"type": f"{family}_{phase}", key: id}
