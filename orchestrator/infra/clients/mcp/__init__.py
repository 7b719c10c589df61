"""An MCP client that reports, for each failure, whether the call may have run."""

from orchestrator.infra.clients.mcp.clients import McpClients
from orchestrator.infra.clients.mcp.config import HttpServer, McpServer, StdioServer
from orchestrator.infra.clients.mcp.config_file import McpConfig, load_mcp_config
from orchestrator.infra.clients.mcp.features import Catalog, Feature
from orchestrator.infra.clients.mcp.listing import ListedTool, ListedTools

__all__ = [
    "Catalog",
    "Feature",
    "HttpServer",
    "ListedTool",
    "ListedTools",
    "McpClients",
    "McpConfig",
    "McpServer",
    "StdioServer",
    "load_mcp_config",
]
