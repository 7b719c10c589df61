"""Tracks the agent's state through the STATE_SNAPSHOT and STATE_DELTA events of a segment."""

from copy import deepcopy

import jsonpatch
from jsonpointer import JsonPointer, JsonPointerException, resolve_pointer

from orchestrator.domain.json import Json, JsonObject, compact
from orchestrator.domain.segments import PAUSE_PREFIX
from orchestrator.engine.turns.drivers.agui import wire
from orchestrator.engine.turns.drivers.agui.errors import malformed
from orchestrator.engine.turns.drivers.agui.request import HITL_RESPONSE
from orchestrator.engine.turns.drivers.limits import Quota, SegmentLimits

_OPERATIONS = ("add", "remove", "replace", "move", "copy", "test")
_LANGGRAPH_INPUTS = ("messages", "tools", "ag-ui", "copilotkit")


class Patcher:
    """Applies JSON Patch in place. Each `copy` can double a document, so copies are counted."""

    def __init__(self, limits: SegmentLimits) -> None:
        self._operations = Quota(limits.patch_operations, "patch operations in one step")
        self._copied = Quota(limits.state_bytes, "bytes copied by patches in one step")

    def apply(self, document: Json, patch: list[JsonObject]) -> Json:
        self._operations.spend(len(patch))
        for operation in patch:
            try:
                if operation.get("op") not in _OPERATIONS:
                    raise ValueError("not an operation of JSON Patch")
                if operation["op"] == "copy":
                    self._copied.spend_bytes(compact(resolve_pointer(document, operation["from"])))
                if operation["op"] == "replace" and _make_room(document, operation["path"]):
                    operation = operation | {"op": "add"}
                document = jsonpatch.apply_patch(document, [operation], in_place=True)
            except (
                jsonpatch.JsonPatchException,
                JsonPointerException,
                AttributeError,
                LookupError,
                RecursionError,
                TypeError,
                ValueError,
            ):
                step = f"{operation.get('op')!s:.20} at {operation.get('path')!s:.200}"
                raise malformed(f"the patch operation {step} does not apply") from None
        return document


def _make_room(document: Json, path: str) -> bool:
    """Creates the objects above a key, and returns whether the path names a key of an object.

    Agents `replace` keys that they expect the page to have set, and here state starts empty.
    """
    pointer = JsonPointer(path)
    for part in pointer.parts[:-1]:
        is_object = isinstance(document, dict)
        document = document.setdefault(part, {}) if is_object else pointer.walk(document, part)
    return bool(pointer.parts) and isinstance(document, dict)


class StateTracker:
    def __init__(self, sent: Json, patcher: Patcher, limits: SegmentLimits) -> None:
        self._sent = sent
        self._value = deepcopy(sent)
        self._patcher = patcher
        self._size = Quota(limits.state_bytes, "bytes of state")
        self._wrote_pause_keys = False

    def handle(self, event: JsonObject) -> None:
        if event["type"] == "STATE_SNAPSHOT":
            self._value = event.get("snapshot")
            self._wrote_pause_keys = True
        elif event["type"] == "STATE_DELTA":
            patch = wire.objects(event, "delta")
            self._value = self._patcher.apply(self._value, patch)
            paths = (operation["path"] for operation in patch)
            self._wrote_pause_keys |= any(path.startswith(f"/{PAUSE_PREFIX}") for path in paths)

    def result(self, *, paused: bool) -> Json:
        value = self._value
        if isinstance(value, dict):
            stale = self._stale_keys(value, asks_again=paused and self._wrote_pause_keys)
            value = {key: item for key, item in value.items() if key not in stale}
        value = wire.storable(value, "its state")
        self._size.spend_bytes(compact(value))
        return value

    def _stale_keys(self, value: JsonObject, *, asks_again: bool) -> set[str]:
        stale = {HITL_RESPONSE}
        if isinstance(self._sent, dict) and not asks_again:
            inherited = (key for key in self._sent if key.startswith(PAUSE_PREFIX))
            stale.update(key for key in inherited if value.get(key) == self._sent[key])
        match value.get("messages"):
            case [{"type": str(), "additional_kwargs": dict()}, *_]:
                # LangGraph copies our input into its state. Sending that back would keep offering
                # revoked tools.
                stale.update(_LANGGRAPH_INPUTS)
        return stale
