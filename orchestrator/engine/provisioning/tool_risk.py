"""Compares a manifest's settings for an HTTP tool, such as its risk, with the registered tool."""

import re
from collections.abc import Sequence
from typing import TypeAlias, get_args

from orchestrator.domain.json import JsonObject
from orchestrator.registry.manifests.tools import CallbackTool, HttpTool
from orchestrator.registry.tools.tables import RiskLevel, ToolSpec

RISKS = get_args(RiskLevel)
_MANIFEST_KEYS = {"timeoutSeconds": "timeoutMs"}

Entry: TypeAlias = HttpTool | CallbackTool


def category_of(entry: Entry) -> str | None:
    """Returns the category in the spelling that registered tools use."""
    return entry.category and re.sub(r"^read[ _]?only$", "read-only", entry.category.lower())


def retries_of(entry: Entry) -> int | None:
    return entry.max_retries if isinstance(entry, CallbackTool) else None


def stricter_fields(entry: Entry, tool: ToolSpec, earlier: Sequence[Entry] = ()) -> JsonObject:
    """Returns the fields in which the manifest is stricter than the tool.

    These must take effect.
    """
    fields: JsonObject = {}
    if entry.risk_level and RISKS.index(entry.risk_level) > RISKS.index(tool.risk_level):
        fields["riskLevel"] = entry.risk_level
    category = category_of(entry)
    was_read_only = any(category_of(each) == "read-only" for each in earlier)
    is_not_read_only = tool.category == "read-only" and (category or was_read_only)
    if category != tool.category and (category == "write" or is_not_read_only):
        fields["category"] = category
    if tool.idempotent and not entry.idempotent and any(each.idempotent for each in earlier):
        fields["idempotent"] = False
    return fields


def other_changes(entry: Entry, tool: ToolSpec, earlier: Sequence[Entry]) -> JsonObject:
    """Returns the other fields in which the manifest differs from the tool.

    A value that the previous manifest had too is skipped, as an administrator has overridden it.
    """
    registered, careful = tool.dump(), stricter_fields(entry, tool, earlier)
    return {
        key: value
        for key, value in _stated(entry).items()
        if value != registered.get(key)
        and key not in careful
        and not any(_stated(each).get(key) == value for each in earlier)
    }


def cannot_be_relaxed(key: str, tool: ToolSpec) -> bool:
    """Whether a manifest may not relax the field: the risk level, or the category `write`."""
    return key == "riskLevel" or (key == "category" and tool.category == "write")


def conflict_message(tool_name: str, key: str) -> str:
    return (
        f"`{_MANIFEST_KEYS.get(key, key)}` would have no effect: the tool {tool_name!r} is "
        f"registered with another. An administrator can change the tool's `{key}`."
    )


def _stated(entry: Entry) -> JsonObject:
    fields = {
        "riskLevel": entry.risk_level,
        "category": category_of(entry),
        "idempotent": entry.idempotent or None,
        "timeoutSeconds": entry.timeout_ms and entry.timeout_ms / 1000,
        "maxRetries": retries_of(entry),
    }
    return {key: value for key, value in fields.items() if value is not None}
