"""Checks that one response's events come in the order that AG-UI requires."""

from collections.abc import Sequence
from typing import Any

from agentic_sdk.wire import JsonObject

_ENDINGS = ("RUN_FINISHED", "RUN_ERROR")
_SPANS = {"TEXT_MESSAGE": "messageId", "TOOL_CALL": "toolCallId"}
_TEXT_FIELDS = {
    "RUN_STARTED": ("threadId", "runId"),
    "RUN_FINISHED": ("threadId", "runId"),
    "RUN_ERROR": ("message",),
    "TEXT_MESSAGE_START": ("messageId",),
    "TEXT_MESSAGE_CONTENT": ("messageId", "delta"),
    "TEXT_MESSAGE_END": ("messageId",),
    "TOOL_CALL_START": ("toolCallId", "toolCallName"),
    "TOOL_CALL_ARGS": ("toolCallId", "delta"),
    "TOOL_CALL_END": ("toolCallId",),
    "TOOL_CALL_RESULT": ("toolCallId",),
    "CUSTOM": ("name",),
}


class ContractViolation(Exception):
    """The agent broke the contract. The message says how."""


def require(holds: object, otherwise: str) -> None:
    if not holds:
        raise ContractViolation(otherwise)


def check_order(events: Sequence[Any], sent: JsonObject) -> None:
    for event in events:
        _check_fields(event)
    types = [event["type"] for event in events]
    require(types, "The stream held no events.")
    if types == ["RUN_ERROR"]:
        return
    require(types[0] == "RUN_STARTED", f"The first event is {types[0]}, not RUN_STARTED.")
    require(types.count("RUN_STARTED") == 1, "RUN_STARTED came twice.")
    require(not set(types[:-1]) & set(_ENDINGS), f"{types[-1]} came after the run had ended.")
    require(types[-1] in _ENDINGS, "The stream ended before RUN_FINISHED.")
    for key in ("threadId", "runId"):
        require(events[0][key] == sent[key], f"RUN_STARTED does not repeat the request's {key}.")
    for span, key in _SPANS.items():
        unended = _unended(events, span, key)
        require(not unended or types[-1] == "RUN_ERROR", f"RUN_FINISHED came before {span}_END.")


def _check_fields(event: Any) -> None:
    has_type = isinstance(event, dict) and isinstance(event.get("type"), str)
    require(has_type, "An event has no `type`.")
    for name in _TEXT_FIELDS.get(event["type"], ()):
        require(isinstance(event.get(name), str), f"{event['type']} has no `{name}`.")


def _unended(events: Sequence[JsonObject], span: str, key: str) -> set[str]:
    open: set[str] = set()
    for event in events:
        type, id = event["type"], event.get(key, "")
        if type == f"{span}_START":
            require(id not in open, f"{type} came twice for {id!r}.")
            open.add(id)
        elif type in (f"{span}_CONTENT", f"{span}_ARGS", f"{span}_END"):
            require(id in open, f"{type} for {id!r} came outside {span}_START and {span}_END.")
            if type == f"{span}_END":
                open.remove(id)
    return open
