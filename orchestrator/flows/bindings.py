"""From the tools that a manifest names to those that the gateway knows."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from orchestrator.clients.mcp import HttpServer, McpServer
from orchestrator.domain.client_tools import ClientTool
from orchestrator.domain.json import JsonObject, digest
from orchestrator.domain.segments import OfferedTool
from orchestrator.manifests import tools as written
from orchestrator.manifests import uses, values
from orchestrator.manifests.format import Node
from orchestrator.manifests.values import Unusable
from orchestrator.policy.rulebook import Rulebook
from orchestrator.resources.resource import plain_name
from orchestrator.tools.of_memory import MEMORY_SERVER
from orchestrator.tools.tables import Tool

NOT_READY, MISSING_HANDLER = "not_ready", "missing_handler"
_REMEDY = "An administrator may have to approve it. If it was never imported, import the manifest."


@dataclass(frozen=True)
class Binding:
    name: str
    """What the model calls it."""
    target: str
    description: str
    schema: JsonObject
    pinned: JsonObject = field(default_factory=dict)
    """Arguments that the manifest sets. A null one is left out."""

    @property
    def offer(self) -> OfferedTool:
        schema = dict(self.schema)
        if self.pinned:
            fields = schema.get("properties", {})
            schema["properties"] = {k: v for k, v in fields.items() if k not in self.pinned}
            schema["required"] = [k for k in schema.get("required", []) if k not in self.pinned]
        return OfferedTool(self.name, self.description, schema)


def server_name(entry: written.McpTools, servers: Mapping[str, McpServer]) -> str:
    """That of the server at its URL, or else the one that an import would give it."""
    if entry.url is None:
        return entry.server
    known = (n for n, s in servers.items() if isinstance(s, HttpServer) and s.url == entry.url)
    return next(known, None) or name_for_url(entry.url)


def name_for_url(url: str) -> str:
    host = re.sub(r"[^a-z0-9]+", "-", urlsplit(url).hostname or "").strip("-")
    return f"{host[:40] or 'server'}-{digest(url)[:6]}"


def of(
    node: Node, state: JsonObject, rulebook: Rulebook, client_tools: Sequence[ClientTool]
) -> Iterator[Binding]:
    """Raises Unusable for a tool that is not there. Agents are no part of this."""
    for _, entry in uses.tools_of(node):
        match entry:
            case written.McpTools():
                yield from _on_server(entry, state, rulebook)
            case written.LocalTools():
                yield from (_of_caller(name, rulebook, client_tools) for name in entry.tools)
            case written.HandledTool():
                yield _of_caller(entry.name, rulebook, client_tools)
            case written.HttpTool() | written.CallbackTool():
                yield _over_http(entry.name, state, rulebook)


def _registered(tool: Tool, name: str, pinned: JsonObject, about: str | None = None) -> Binding:
    definition = tool.definition
    if definition.input_schema is None:
        message = f"The MCP server {tool.server_name!r} has not listed {tool.remote_name!r}."
        raise Unusable(NOT_READY, f"{message} Check the name, and that the server is running.")
    description = about or definition.description or ""
    return Binding(plain_name(name), tool.key, description, definition.input_schema, pinned)


def _on_server(entry: written.McpTools, state: JsonObject, rulebook: Rulebook) -> Iterator[Binding]:
    name = server_name(entry, rulebook.servers)
    if name not in rulebook.servers and name != MEMORY_SERVER:
        message = f"There is no MCP server {entry.server.partition('?')[0]!r}."
        raise Unusable(NOT_READY, f"{message} An administrator can register it as {name!r}.")
    tools = rulebook.tools_by_server.get(name, {})
    if not tools and entry.tools is None:
        raise Unusable(NOT_READY, f"No tool of the MCP server {name!r} is registered. {_REMEDY}")
    if entry.tools is None:
        yield from (_registered(tool, tool.key, {}) for tool in tools.values() if tool.has_schema)
    for each in entry.tools or ():
        if (tool := tools.get(each.tool)) is None:
            raise Unusable(NOT_READY, f"The tool {each.tool!r} is not registered. {_REMEDY}")
        pinned = values.fill(each.params, state)
        yield _registered(tool, each.name or each.tool, pinned, each.description)


def _of_caller(name: str, rulebook: Rulebook, client_tools: Sequence[ClientTool]) -> Binding:
    """A registered tool of that name takes its place, under its own policies."""
    if tool := rulebook.tools.get(plain_name(name)):
        return _registered(tool, name, {})
    if own := next((each for each in client_tools if each.name == name), None):
        return Binding(plain_name(name), name, own.description, own.input_schema)
    raise Unusable(
        MISSING_HANDLER,
        f"The caller runs the tool {name!r}, and has not offered it. Pass the SDK a function of "
        "that name, or list it under `clientTools`.",
    )


def _over_http(name: str, state: JsonObject, rulebook: Rulebook) -> Binding:
    """A placeholder that names part of the input is filled from there, and not by the model."""
    tool = rulebook.tools.get(plain_name(name))
    if tool is None or tool.spec.http is None:
        raise Unusable(NOT_READY, f"The HTTP tool {name!r} is not registered. {_REMEDY}")
    read = {path[0] for path in tool.spec.http.argument_paths}
    return _registered(tool, name, {field: state[field] for field in sorted(read & state.keys())})
