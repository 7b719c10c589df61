"""Builds the events for an agent's own activities, which must never pass for our surfaces.

A client replaces the message that has an activity's id, and a button answers the surface that has
its A2UI id. So any id of the agent's that could be one of ours gets a prefix.
"""

import re

from orchestrator.domain.json import Json, JsonObject
from orchestrator.engine.surfaces.submissions import ALIAS_PREFIX

A2UI_ACTIVITY = "a2ui-surface"
PREFIX = "agent-"

_LIKE_OURS = re.compile(rf"(?:{ALIAS_PREFIX})?[0-9a-f]{{8}}-[0-9a-f-]{{27}}.*")


def distinct_id(id: str) -> str:
    return PREFIX + id if _LIKE_OURS.fullmatch(id) else id


def a2ui_snapshot(id: str, content: JsonObject, kind: str = A2UI_ACTIVITY) -> JsonObject:
    # Clients tell our surfaces by the key `surface`.
    own = {key: value for key, value in content.items() if key != "surface"}
    return {
        "type": "ACTIVITY_SNAPSHOT",
        "messageId": id,
        "activityType": kind,
        "replace": True,
        "content": _with_distinct_ids(own),
    }


def _with_distinct_ids(value: Json) -> Json:
    if isinstance(value, list):
        return [_with_distinct_ids(item) for item in value]
    if not isinstance(value, dict):
        return value
    return {
        key: distinct_id(item)
        if key == "surfaceId" and isinstance(item, str)
        else _with_distinct_ids(item)
        for key, item in value.items()
    }
