"""The header names, base model and JSON helpers that the SDK uses to talk to the orchestrator."""

import json
from typing import Any, Literal, TypeAlias

from pydantic import BaseModel, ConfigDict
from pydantic.alias_generators import to_camel

JsonObject: TypeAlias = dict[str, Any]

GOVERNANCE = "urn:agentic-platform:governance:v1"
PLATFORM_TOKEN_HEADER = "x-platform-token"
DELEGATION_TOKEN_HEADER = "x-delegation-token"
FORWARDED_HEADERS = (
    DELEGATION_TOKEN_HEADER,
    "x-effective-tool-grants",
    "x-delegation-chain",
    "traceparent",
    "tracestate",
)


class Model(BaseModel):
    """A model with snake_case fields in Python and camelCase fields in JSON."""

    model_config = ConfigDict(alias_generator=to_camel, populate_by_name=True, extra="forbid")


def file_part(way: Literal["data", "url"], value: str, media_type: str | None) -> JsonObject:
    """Builds the AG-UI content part for a file."""
    if way == "data":
        media_type = media_type or "application/octet-stream"
    family = str(media_type).partition("/")[0]
    source = {"type": way, "value": value} | ({"mimeType": media_type} if media_type else {})
    return {
        "type": family if family in ("image", "audio", "video") else "document",
        "source": source,
    }


def to_wire(model: Model) -> JsonObject:
    return model.model_dump(mode="json", by_alias=True, exclude_none=True)


def compact(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))
