"""Metadata that both AG-UI and A2A agents send: the governance extension, and token usage."""

from orchestrator.domain.json import Json, JsonObject, well_formed_text
from orchestrator.domain.segments import Usage
from orchestrator.domain.usage import by_model

GOVERNANCE = "urn:agentic-platform:governance:v1"

_MAX_LABEL_LENGTH = 256
_MAX_TOKENS = 10**12


def parse_usage(entries: Json) -> list[Usage]:
    """Returns the token usage for each model.

    An invalid count is zero, and does not fail the run.
    """
    listed = entries if isinstance(entries, list) else [entries]
    return by_model(_parse_entry(entry) for entry in listed if isinstance(entry, dict))


def _parse_entry(entry: JsonObject) -> Usage:
    read, written = _count(entry.get("inputTokens")), _count(entry.get("outputTokens"))
    return Usage(
        provider=_label(entry.get("provider")) or None,
        model=_label(entry.get("model")) or None,
        input_tokens=read,
        output_tokens=written,
        total_tokens=max(_count(entry.get("totalTokens")), read + written),
        cached_input_tokens=_count(entry.get("cachedInputTokens")),
        cache_write_input_tokens=_count(entry.get("cacheWriteInputTokens")),
    )


def _count(value: Json) -> int:
    return int(min(value, _MAX_TOKENS)) if type(value) in (int, float) and value > 0 else 0


def _label(value: Json) -> str:
    if not isinstance(value, str):
        return ""
    return well_formed_text(value[:_MAX_LABEL_LENGTH]).replace("\0", "\ufffd")
