"""Readers: the tools that stand for an MCP server's resources, or for its prompts.

Being tools, they have grants, policies, guardrails and limits, and each read is a call.
"""

import re
from collections.abc import Collection
from urllib.parse import unquote

from orchestrator.domain.json import JsonObject
from orchestrator.infra.clients.mcp import Feature
from orchestrator.registry.tools.tables import Definition, Tool

LONGEST_URI = 8192
REMOTE_NAMES = {feature: f"#{feature.value}" for feature in Feature}
"""What follows `mcp://SERVER` in a reader's endpoint. Another tool's has a slash there."""
_FEATURES = {name: feature for feature, name in REMOTE_NAMES.items()}

_DOT_SEGMENT = re.compile(r"(^|[/\\:])\.\.?([/\\?#]|$)")
_NEEDLESS_ESCAPE = re.compile(r"%(3[0-9]|[46][1-9a-f]|[57][0-9a]|2d|2e|5f)", re.IGNORECASE)


def _definition(description: str, key: str) -> Definition:
    text = {"type": "string"}
    return Definition(
        description=description,
        input_schema={
            "type": "object",
            "properties": {
                key: {**text, "minLength": 1, "maxLength": LONGEST_URI},
                "arguments": {"type": "object", "additionalProperties": text},
                "complete": {
                    "type": "object",
                    "description": "Asks for suggestions for this argument, and reads nothing.",
                    "properties": {"name": text, "value": text},
                    "required": ["name", "value"],
                },
            },
            "required": [key],
            "additionalProperties": False,
        },
    )


DEFINITIONS = {
    Feature.RESOURCES: _definition("Reads one of the server's resources.", "uri"),
    Feature.PROMPTS: _definition("Gets one of the server's prompts.", "name"),
}


def split_endpoint(endpoint: str, declared: Collection[str]) -> tuple[str, Feature] | None:
    """Returns the server and the feature, if the endpoint is a reader's."""
    server, mark, rest = endpoint.removeprefix("mcp://").rpartition("#")
    feature = _FEATURES.get(mark + rest)
    is_server = server in declared or re.fullmatch(r"[\w.-]+", server)
    return (server, feature) if feature and is_server and endpoint.startswith("mcp://") else None


def feature_of(tool: Tool) -> Feature | None:
    """Returns what the tool reads, or None if it is no reader."""
    feature = _FEATURES.get(tool.remote_name)
    is_reader = feature and tool.spec.mcp_endpoint == f"mcp://{tool.server_name}{tool.remote_name}"
    return feature if is_reader else None


def is_completion(tool: Tool, arguments: JsonObject) -> bool:
    return "complete" in arguments and feature_of(tool) is not None


def plain_uri(uri: str) -> str:
    """Returns what a server is likely to make of the URI, once it has parsed and decoded it."""
    scheme, colon, rest = unquote(uri).replace("\\", "/").partition(":")
    if not colon:
        return re.sub("/+", "/", scheme)
    scheme, host = scheme.lower(), ""
    if rest.startswith("//"):
        name = rest[2:].partition("/")[0]
        host, rest = f"//{name}", rest[2 + len(name) :]
    if scheme in ("file", "http", "https"):
        host = host.lower()
    if scheme == "file" and host in ("", "//localhost"):
        host, rest = "//", f"/{rest}"
    # The slashes of a URL within the URI stay.
    return f"{scheme}:{host}{re.sub('(?<!:)/+', '/', rest)}"


def complaint_about_uri(uri: str) -> str | None:
    """Refuses other spellings of a URI, which a server would resolve and a policy would miss."""
    if uri != uri.strip() or any(c < " " or c == "\x7f" for c in uri):
        return "The URI has a control character, or space at an end. Remove it."
    if _NEEDLESS_ESCAPE.search(uri):
        return "The URI percent-encodes a letter, a digit or one of `-._`. Write it plainly."
    if _DOT_SEGMENT.search(unquote(uri)):
        return "The URI has a `.` or `..` segment. Write the path without it."
    return None
