"""MCP servers: those that the API registers, and those that the operator's file declares."""

from collections.abc import Mapping

from orchestrator.domain.errors import Conflict
from orchestrator.domain.people import DEFAULT_TENANT
from orchestrator.infra.clients.mcp import HttpServer, McpServer
from orchestrator.infra.db.database import Tx
from orchestrator.infra.keyring import Keyring
from orchestrator.infra.resources.change import Change
from orchestrator.infra.resources.resource import Resource, in_tenant
from orchestrator.registry.tools.http.servers import ServerWithAuth
from orchestrator.registry.tools.tables import Server, ServerSpec


class Servers(Resource[ServerSpec, Server]):
    name = "mcpServers"
    noun = "MCP server"
    spec = ServerSpec
    table = Server
    secret_fields = ("headers",)
    address_fields = ("url",)
    fixed_fields = ("name",)

    def __init__(self, keyring: Keyring, declared: Mapping[str, McpServer]):
        self._keyring = keyring
        self._declared = declared

    async def resolve(self, change: Change, spec: ServerSpec) -> ServerSpec:
        if spec.name in self._declared_for(change.tenant_id):
            raise Conflict(
                f"ORCHESTRATOR_MCP_CONFIG already declares a server {spec.name!r}. "
                "Use that one, or choose another name.",
                code="already_exists",
            )
        return spec.model_copy(update={"headers": spec.headers or None})

    async def addresses(self, tx: Tx, tenant_id: str) -> dict[str, McpServer]:
        rows = await tx.scalars(in_tenant(Server, tenant_id))
        registered = {row.key: self._address(row) for row in rows}
        return {**registered, **self._declared_for(tenant_id)}

    def _address(self, row: Server) -> HttpServer:
        url, auth = row.spec.url, row.spec.auth
        headers = tuple(self._keyring.unseal(row.secrets).get("headers", {}).items())
        return ServerWithAuth(url, headers, auth=auth) if auth else HttpServer(url, headers)

    def _declared_for(self, tenant_id: str) -> Mapping[str, McpServer]:
        """Only the default tenant gets these, since they run with the operator's rights."""
        return self._declared if tenant_id == DEFAULT_TENANT else {}
