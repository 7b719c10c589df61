"""Builds one AG-UI request as the orchestrator would, and collects the response's events."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from agentic_sdk.turns import new_id
from agentic_sdk.wire import JsonObject


def run_input(thread_id: str, messages: Sequence[JsonObject], **fields: Any) -> JsonObject:
    return {
        "protocolVersion": "1.0",
        "threadId": thread_id,
        "runId": new_id(),
        "messages": list(messages),
        "state": {},
        "tools": [],
        "context": [],
        "forwardedProps": {},
    } | fields


def user_message(text: str) -> JsonObject:
    return {"id": new_id(), "role": "user", "content": text}


@dataclass
class Segment:
    """Accumulates a response's events, which must be in a valid order."""

    state: Any = None
    messages: dict[str, JsonObject] = field(default_factory=dict)
    calls: dict[str, JsonObject] = field(default_factory=dict)
    envelopes: list[JsonObject] = field(default_factory=list)
    interrupts: list[JsonObject] = field(default_factory=list)
    error: str | None = None
    repeated_call: str | None = None

    @property
    def reply(self) -> str:
        return next((m["content"] for m in reversed(self.messages.values()) if m["content"]), "")

    def take(self, event: JsonObject) -> None:
        match event["type"]:
            case "TEXT_MESSAGE_CONTENT" | "TEXT_MESSAGE_CHUNK":
                id = event.get("messageId") or next(reversed(self.messages))
                self._message(id)["content"] += event.get("delta") or ""
            case "TOOL_CALL_START" | "TOOL_CALL_ARGS" | "TOOL_CALL_CHUNK":
                self._call(event)["function"]["arguments"] += event.get("delta") or ""
            case "TOOL_CALL_RESULT":
                self.calls.pop(event["toolCallId"], None)  # The agent has run this call itself.
            case "STATE_SNAPSHOT":
                self.state = event["snapshot"]
            case "CUSTOM" if event["name"] == "a2ui":
                self.envelopes.append(event["value"])
            case "RUN_FINISHED" if isinstance(event.get("outcome"), dict):
                self.interrupts = event["outcome"].get("interrupts") or []
            case "RUN_ERROR":
                code = f" ({event['code']})" if event.get("code") else ""
                self.error = f"The agent failed{code}: {event['message']}"

    def _message(self, id: str) -> JsonObject:
        return self.messages.setdefault(id, {"id": id, "role": "assistant", "content": ""})

    def _call(self, event: JsonObject) -> JsonObject:
        id = event.get("toolCallId") or next(reversed(self.calls))
        if id not in self.calls:
            function = {"name": event["toolCallName"], "arguments": ""}
            self.calls[id] = {"id": id, "type": "function", "function": function}
            parent = self._message(event.get("parentMessageId") or new_id())
            parent.setdefault("toolCalls", []).append(self.calls[id])
        elif event["type"] == "TOOL_CALL_START":
            self.repeated_call = id
        return self.calls[id]
