"""Follows a run's handoffs in its stream, to tell whose text is coming."""

import json
from contextlib import suppress

from agentic_sdk.results import Event


class Speaker:
    def __init__(self, agent_id: str):
        self._first = agent_id
        self._invocation: str | None = None
        self._open_handoffs: dict[str, str] = {}

    @property
    def id(self) -> str:
        return next(reversed(self._open_handoffs.values()), self._first)

    def follow(self, event: Event) -> None:
        if event["type"] == "TOOL_CALL_START" and event["toolCallName"] == "invoke_agent":
            self._invocation = event["toolCallId"]
        elif event["type"] == "TOOL_CALL_ARGS" and event["toolCallId"] == self._invocation:
            with suppress(ValueError):
                match json.loads(event["delta"]):
                    case {"handoff": True, "agentId": str(id)}:
                        self._open_handoffs[event["toolCallId"]] = id
        elif event["type"] == "TOOL_CALL_RESULT":
            self._open_handoffs.pop(event["toolCallId"], None)
