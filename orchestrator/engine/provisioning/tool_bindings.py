"""Resolves the tools that a manifest names to the tools that the gateway knows."""

import difflib
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from orchestrator.domain.client_tools import ClientTool
from orchestrator.domain.json import Json, JsonObject, digest
from orchestrator.domain.segments import OfferedTool
from orchestrator.engine.provisioning import tool_risk
from orchestrator.governance.policy.snapshot import PolicySnapshot
from orchestrator.infra.clients.mcp import HttpServer, McpServer
from orchestrator.infra.resources.resource import plain_name
from orchestrator.infra.templates import paths_in
from orchestrator.registry.credentials.placeholders import CREDENTIAL_ROOTS
from orchestrator.registry.manifests import tools as written
from orchestrator.registry.manifests import uses, values
from orchestrator.registry.manifests.format import Node, ToolStep
from orchestrator.registry.manifests.values import InvalidValue
from orchestrator.registry.tools.http.tool import HttpRequest
from orchestrator.registry.tools.memory_tools import MEMORY_SERVER
from orchestrator.registry.tools.naming import is_usable
from orchestrator.registry.tools.readers import feature_of
from orchestrator.registry.tools.tables import Tool

NOT_READY, MISSING_HANDLER = "not_ready", "missing_handler"
_REMEDY = "An administrator may have to approve it. If it was never imported, import the manifest."


@dataclass(frozen=True)
class Binding:
    name: str
    """The name that the model sees. `target` is the name that the gateway knows."""
    target: str
    description: str
    schema: JsonObject
    pinned: JsonObject = field(default_factory=dict)
    """The arguments that the manifest fixes. A null argument is omitted from the call."""

    @property
    def offer(self) -> OfferedTool:
        schema = dict(self.schema)
        if self.pinned:
            fields = schema.get("properties", {})
            schema["properties"] = {k: v for k, v in fields.items() if k not in self.pinned}
            schema["required"] = [k for k in schema.get("required", []) if k not in self.pinned]
        return OfferedTool(self.name, self.description, schema)


def server_name(entry: written.McpTools, servers: Mapping[str, McpServer]) -> str:
    """Returns the name of the server registered at the URL, or the name an import would give it."""
    if entry.url is None:
        return entry.server
    known = (n for n, s in servers.items() if isinstance(s, HttpServer) and s.url == entry.url)
    return next(known, None) or name_for_url(entry.url)


def name_for_url(url: str) -> str:
    host = re.sub(r"[^a-z0-9]+", "-", urlsplit(url).hostname or "").strip("-")
    return f"{host[:40] or 'server'}-{digest(url)[:6]}"


def bind_tools(
    node: Node,
    state: JsonObject | None,
    snapshot: PolicySnapshot,
    client_tools: Sequence[ClientTool],
) -> Iterator[Binding]:
    """Yields a binding for each of the node's tools, other than agents.

    Raises Unusable if a tool or a fixed argument is missing. Without a state, it only checks that
    the tools exist.
    """
    for _, entry in uses.tools_of(node):
        match entry:
            case written.McpTools():
                yield from _bind_mcp_tools(node, entry, state, snapshot)
            case written.LocalTools():
                yield from (_bind_client_tool(name, snapshot, client_tools) for name in entry.tools)
            case written.HandledTool():
                yield _bind_client_tool(entry.name, snapshot, client_tools)
            case written.HttpTool() | written.CallbackTool():
                yield _bind_http_tool(node, entry, state, snapshot)


def fixed_arguments(node: Node, params: JsonObject, state: JsonObject) -> JsonObject:
    values.require_values(node, params, state)
    arguments: JsonObject = values.fill(params, state)
    return arguments


def _reject_misspelt_params(params: JsonObject, tool: Tool) -> None:
    """Rejects a likely typo in `params`: fixing `onwer` would let the model set `owner`."""
    fields = (tool.definition.input_schema or {}).get("properties", {})
    for name in params.keys() - fields.keys():
        if close := difflib.get_close_matches(name, fields.keys() - params.keys(), 1, 0.8):
            message = f"The tool {tool.key!r} has no argument `{name}` for `params` to fix."
            raise InvalidValue(NOT_READY, f"{message} Is it `{close[0]}`?")


def _bind_registered(
    tool: Tool, name: str, pinned: JsonObject, about: str | None = None
) -> Binding:
    definition = tool.definition
    if definition.input_schema is None:
        message = f"The MCP server {tool.server_name!r} has not listed {tool.remote_name!r}."
        raise InvalidValue(NOT_READY, f"{message} Check the name, and that the server is running.")
    description = about or definition.description or ""
    return Binding(plain_name(name), tool.key, description, definition.input_schema, pinned)


def _bind_mcp_tools(
    node: Node, entry: written.McpTools, state: JsonObject | None, snapshot: PolicySnapshot
) -> Iterator[Binding]:
    name = server_name(entry, snapshot.servers)
    if name not in snapshot.servers and name != MEMORY_SERVER:
        message = f"There is no MCP server {entry.server.partition('?')[0]!r}."
        raise InvalidValue(NOT_READY, f"{message} An administrator can register it as {name!r}.")
    on_server = snapshot.tools_by_server.get(name, {})
    tools = {remote: tool for remote, tool in on_server.items() if not feature_of(tool)}
    if not tools and entry.tools is None:
        raise InvalidValue(
            NOT_READY, f"No tool of the MCP server {name!r} is registered. {_REMEDY}"
        )
    if entry.tools is None:
        yield from (
            _bind_registered(tool, tool.key, {}) for tool in tools.values() if tool.has_schema
        )
    for each in entry.tools or ():
        if (tool := tools.get(each.tool)) is None:
            raise InvalidValue(NOT_READY, f"The tool {each.tool!r} is not registered. {_REMEDY}")
        _reject_misspelt_params(each.params, tool)
        pinned = {} if state is None else fixed_arguments(node, each.params, state)
        own_name = each.tool if is_usable(each.tool) else tool.key
        yield _bind_registered(tool, each.name or own_name, pinned, each.description)


def _bind_client_tool(
    name: str, snapshot: PolicySnapshot, client_tools: Sequence[ClientTool]
) -> Binding:
    """Binds a client tool.

    A registered tool of the same name replaces it, with its own policies.
    """
    if tool := snapshot.tools.get(plain_name(name)):
        return _bind_registered(tool, name, {})
    if own := next((each for each in client_tools if each.name == name), None):
        return Binding(plain_name(name), name, own.description, own.input_schema)
    raise InvalidValue(
        MISSING_HANDLER,
        f"The caller runs the tool {name!r}, and has not offered it. Pass the SDK a function of "
        "that name, or list it under `clientTools`.",
    )


def _bind_http_tool(
    node: Node,
    entry: written.HttpTool | written.CallbackTool,
    state: JsonObject | None,
    snapshot: PolicySnapshot,
) -> Binding:
    """Binds an HTTP tool.

    The input, not the model, fills a placeholder that names an input field.
    """
    tool = snapshot.tools.get(plain_name(entry.name))
    if tool is None or (http := tool.spec.http) is None:
        raise InvalidValue(NOT_READY, f"The HTTP tool {entry.name!r} is not registered. {_REMEDY}")
    if key := next(iter(tool_risk.stricter_fields(entry, tool.spec)), None):
        raise InvalidValue(NOT_READY, tool_risk.conflict_message(tool.key, key))
    pinned = {}
    if state is not None:
        read = {path[0] for path in http.argument_paths}
        pinned = {field: state[field] for field in sorted(read & state.keys())}
        from_model = set() if isinstance(node, ToolStep) else read - state.keys()
        if not entry.input_schema:
            # Without a schema the model can supply only text, which has no fields.
            from_model -= {path[0] for path in http.argument_paths if len(path) > 1}
        optional = entry.optional_slots if isinstance(entry, written.HttpTool) else set()
        supplied = {*from_model, *CREDENTIAL_ROOTS}
        values.require_values(node, _required_parts(http, optional), state, supplied=supplied)
    return _bind_registered(tool, entry.name, pinned, entry.description)


def _required_parts(http: HttpRequest, optional_slots: set[str]) -> list[Json]:
    _, segments, query = http.url_parts
    params = http.params or {}
    not_from_state = {*optional_slots, *params}
    url = [
        part
        for part in (*segments, *query)
        if {path[0] for path in paths_in(part)} - not_from_state
    ]
    required = [value for name, value in params.items() if name not in optional_slots]
    return [url, required, http.headers, http.body]
