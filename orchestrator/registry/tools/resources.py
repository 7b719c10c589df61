"""The resources for tools and MCP servers. The operator's file can also declare servers."""

import re
from collections.abc import Collection, Iterable

from sqlalchemy import bindparam, select

from orchestrator.domain.clock import now
from orchestrator.domain.errors import Conflict, Invalid
from orchestrator.domain.json import JsonObject, is_same
from orchestrator.domain.json_schema import Schema
from orchestrator.domain.principals import DEFAULT_TENANT, Principal, Role
from orchestrator.infra.clients.mcp import Feature, HttpServer, McpConfig, McpServer
from orchestrator.infra.db.database import Tx
from orchestrator.infra.keyring import Keyring
from orchestrator.infra.resources.change import Change
from orchestrator.infra.resources.resource import Resource, Standing, in_tenant, plain_name
from orchestrator.infra.resources.tables import Status
from orchestrator.registry.connections import transitions
from orchestrator.registry.connections.spec import OAuth, OAuthServer, binding_of
from orchestrator.registry.connections.tables import ServerConnection
from orchestrator.registry.tools import readers
from orchestrator.registry.tools.built_in import BUILT_IN
from orchestrator.registry.tools.http.mcp_auth import ServerWithAuth
from orchestrator.registry.tools.tables import Definition, Server, ServerSpec, Tool, ToolSpec

_ENDPOINT = re.compile(r"mcp://([\w.-]+)/(.+)")
_AT_ENDPOINT = select(Tool).filter_by(
    tenant_id=bindparam("tenant"), server_name=bindparam("server"), remote_name=bindparam("remote")
)
_CLIENT_SECRET = "auth.client_secret"
RESERVED_NAMES = ("execute", "delegate", *BUILT_IN)


class ToolStanding(Standing):
    callable_name: str
    """The name that agents call it by, which is also its Cedar action."""


class Tools(Resource[ToolSpec, Tool]):
    name = "tools"
    noun = "tool"
    spec = ToolSpec
    table = Tool
    standing = ToolStanding
    readers = (Role.DEVELOPER, Role.AUDITOR)
    developers_write = True
    fixed_fields = ("name",)
    mentions = {"mcp_endpoint": "mcpServers"}

    def __init__(self, servers: "Servers"):
        self._servers = servers

    def key(self, spec: ToolSpec) -> str:
        return plain_name(spec.name)

    def mentioned(self, row: Tool, resource: str) -> Iterable[str]:
        return [row.server_name] if row.spec.mcp_endpoint else []

    async def resolve(self, change: Change, spec: ToolSpec) -> ToolSpec:
        if self.key(spec) in RESERVED_NAMES:
            raise Invalid(f"The name {spec.name!r} is built in. Choose another.", place=["name"])
        if spec.runs_in:
            _require_runnable_in_caller(spec)
        elif (spec.mcp_endpoint is None) == (spec.http is None):
            raise Invalid(
                "Give either `mcpEndpoint` or `http`, or else `runsIn: caller`.",
                place=["mcpEndpoint"],
            )
        if spec.mcp_endpoint:
            await self._servers.split_endpoint(change, spec.mcp_endpoint)
        for field, schema in (
            ("inputSchema", spec.input_schema),
            ("outputSchema", spec.output_schema),
        ):
            try:
                Schema(schema or {})
            except ValueError as error:
                raise Invalid(f"`{field}` is no JSON Schema: {error}", place=[field]) from None
        # Normalise the case, so `Write` cannot pass for a category that needs no write permission.
        category = spec.category and re.sub(r"^read[ _]?only$", "read-only", spec.category.lower())
        if self._servers.reader_at(change, spec.mcp_endpoint):
            _require_plain_reader(spec, category)
            category = "read-only"
        return spec.model_copy(update={"category": category})

    def require_right_to_credentials(
        self, actor: Principal, spec: ToolSpec, changed: Collection[str]
    ) -> None:
        if "http" in changed and spec.http and spec.http.uses_credentials:
            actor.require(to="choose where a credential is sent, as this tool would,")

    def is_request(self, actor: Principal) -> bool:
        return not actor.is_admin

    async def guarded_fields(self, change: Change, row: Tool) -> Collection[str]:
        return ToolSpec.model_fields.keys()

    async def require_deletable(self, change: Change, row: Tool) -> None:
        if row.status == Status.ACTIVE:
            change.actor.require(to="delete a tool that has been approved")

    async def saving(self, change: Change, row: Tool, before: ToolSpec | None) -> None:
        http, endpoint = row.spec.http, row.spec.mcp_endpoint or "that request"
        if row.spec.runs_in:
            server_name, remote_name = "", row.key
        elif http:
            server_name, remote_name = http.endpoint
        else:
            server_name, remote_name = await self._servers.split_endpoint(change, endpoint)
        place = {"tenant": row.tenant_id, "server": server_name, "remote": remote_name}
        if (twin := await change.tx.scalar(_AT_ENDPOINT, place)) and twin.id != row.id:
            raise Conflict(
                f"The tool {twin.key!r} already stands for {endpoint}, and a second "
                "name would escape its policies. Use that tool.",
                code="already_exists",
            )
        if (
            not row.spec.mcp_endpoint
            or before is None
            or before.mcp_endpoint != row.spec.mcp_endpoint
        ):
            row.server_name, row.remote_name, row.pinned = server_name, remote_name, None
        if http:
            row.pinned = Definition(input_schema=http.input_schema())
        if feature := readers.feature_of(row):
            row.pinned = readers.DEFINITIONS[feature]
        if before is None or _own_definition(before) != _own_definition(row.spec):
            row.defined_at = now()
        row.has_schema = row.definition.input_schema is not None

    def exported(self, row: Tool, spec: ToolSpec) -> ToolSpec:
        return spec.model_copy(update=_pinned_fields(row))

    def without_exported(self, row: Tool, spec: ToolSpec) -> ToolSpec:
        if (spec.mcp_endpoint, spec.http) != (row.spec.mcp_endpoint, row.spec.http):
            return spec
        same = (f for f, pinned in _pinned_fields(row).items() if is_same(getattr(spec, f), pinned))
        return spec.model_copy(update=dict.fromkeys(same))

    def shown(self, row: Tool, reader: Principal) -> JsonObject:
        return self.audited(row) | {"callableName": row.key}

    def audited(self, row: Tool) -> JsonObject:
        return row.spec.dump() | row.definition.dump()


def _pinned_fields(tool: Tool) -> JsonObject:
    """Returns the parts of its definition that the spec does not give. A reader's are fixed."""
    if tool.pinned is None or readers.feature_of(tool):
        return {}
    return {field: value for field, value in tool.pinned if getattr(tool.spec, field) is None}


def _require_runnable_in_caller(spec: ToolSpec) -> None:
    for field, endpoint in (("mcpEndpoint", spec.mcp_endpoint), ("http", spec.http)):
        if endpoint is not None:
            raise Invalid(
                f"A tool that runs in the caller has no endpoint. Remove `{field}` or `runsIn`.",
                place=[field],
            )
    if spec.input_schema is None or spec.input_schema.get("type") != "object":
        raise Invalid(
            "A tool that runs in the caller needs an `inputSchema` with `type: object`, "
            "since no server describes its arguments.",
            place=["inputSchema"],
        )


def _require_plain_reader(spec: ToolSpec, category: str | None) -> None:
    for field, is_wrong in (
        ("category", category not in (None, "read-only")),
        ("inputSchema", spec.input_schema is not None),
        ("outputSchema", spec.output_schema is not None),
    ):
        if is_wrong:
            raise Invalid(
                f"{spec.mcp_endpoint} is read-only, and has fixed schemas. Remove `{field}`.",
                place=[field],
            )


def _own_definition(spec: ToolSpec) -> JsonObject:
    return spec.model_dump(include=set(Definition.model_fields))


def _binding(spec: ServerSpec) -> str | None:
    return binding_of(spec.url, spec.auth) if isinstance(spec.auth, OAuth) else None


class Servers(Resource[ServerSpec, Server]):
    name = "mcpServers"
    noun = "MCP server"
    spec = ServerSpec
    table = Server
    secret_fields = ("headers",)
    address_fields = ("url",)
    fixed_fields = ("name",)

    def __init__(self, keyring: Keyring, declared: McpConfig):
        self._keyring = keyring
        self._declared = declared

    async def resolve(self, change: Change, spec: ServerSpec) -> ServerSpec:
        if spec.name in self.declared_for(change.tenant_id).servers:
            raise Conflict(
                f"ORCHESTRATOR_MCP_CONFIG already declares a server {spec.name!r}. "
                "Use that one, or choose another name.",
                code="already_exists",
            )
        if isinstance(spec.auth, OAuth) and "authorization" in map(str.lower, spec.headers or {}):
            raise Invalid(
                "OAuth sets the header Authorization. Remove it from `headers`, or remove `auth`.",
                place=["headers"],
            )
        return spec.model_copy(update={"headers": spec.headers or None})

    def nested_secrets(self, spec: ServerSpec) -> Collection[tuple[str, str]]:
        return [("auth", "client_secret")] if isinstance(spec.auth, OAuth) else []

    async def saving(self, change: Change, row: Server, before: ServerSpec | None) -> None:
        if before and _binding(before) not in (None, _binding(row.spec)):
            its = ServerConnection.server_id == row.id
            if await transitions.drop(change.tx, row.tenant_id, change.actor.id, its):
                change.warnings.append(f"Everyone has to connect to {row.key!r} again.")

    async def addresses(self, tx: Tx, tenant_id: str) -> dict[str, McpServer]:
        rows = await tx.scalars(in_tenant(Server, tenant_id))
        registered = {row.key: self.address(row) for row in rows}
        return {**registered, **self.declared_for(tenant_id).servers}

    def reader_at(self, change: Change, endpoint: str | None) -> tuple[str, Feature] | None:
        declared = self.declared_for(change.tenant_id).names
        return readers.split_endpoint(endpoint, declared) if endpoint else None

    async def split_endpoint(self, change: Change, endpoint: str) -> tuple[str, str]:
        """Returns the server's name and the tool's. Either may hold a slash."""
        if reader := self.reader_at(change, endpoint):
            return reader[0], readers.REMOTE_NAMES[reader[1]]
        declared = self.declared_for(change.tenant_id).names
        names = {name for name in declared if endpoint.startswith(f"mcp://{name}/")}
        if plain := _ENDPOINT.fullmatch(endpoint):
            is_contested = names and plain[1] not in names
            if not is_contested or plain[1] in await self.addresses(change.tx, change.tenant_id):
                names.add(plain[1])
        if len(names) > 1:
            raise Invalid(
                f"{endpoint} could be on the server {' or '.join(map(repr, sorted(names)))}. "
                "Rename one of them.",
                place=["mcpEndpoint"],
            )
        for name in names:
            if tool := endpoint.removeprefix(f"mcp://{name}/"):
                return name, tool
        raise Invalid(
            "`mcpEndpoint` must be mcp://SERVER/TOOL, with the server's name as it is registered "
            "or as ORCHESTRATOR_MCP_CONFIG spells it. For its resources or prompts, write "
            "mcp://SERVER#resources or mcp://SERVER#prompts.",
            place=["mcpEndpoint"],
        )

    def address(self, row: Server) -> HttpServer:
        url, auth = row.spec.url, row.spec.auth
        hidden = self._keyring.unseal(row.secrets)
        headers = tuple(hidden.get("headers", {}).items())
        if isinstance(auth, OAuth):
            return OAuthServer(
                url,
                headers,
                auth=auth.model_copy(update={"client_secret": hidden.get(_CLIENT_SECRET)}),
                tenant_id=row.tenant_id,
                id=row.id,
                name=row.key,
                added_by=row.owner_id,
            )
        return ServerWithAuth(url, headers, auth=auth) if auth else HttpServer(url, headers)

    def declared_for(self, tenant_id: str) -> McpConfig:
        """Only the default tenant gets these, since they run with the operator's rights."""
        return self._declared if tenant_id == DEFAULT_TENANT else McpConfig()
