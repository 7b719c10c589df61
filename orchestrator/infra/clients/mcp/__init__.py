"""An MCP client that reports, for each failure, whether the call may have run."""

from importlib import import_module
from typing import TYPE_CHECKING

from orchestrator.infra.clients.mcp.catalogs import Catalog, Feature
from orchestrator.infra.clients.mcp.config import HttpServer, McpServer, StdioServer
from orchestrator.infra.clients.mcp.config_file import McpConfig, load_mcp_config

if TYPE_CHECKING:
    from orchestrator.infra.clients.mcp.clients import McpClients
    from orchestrator.infra.clients.mcp.listing import ListedTool, ListedTools
else:
    # These load the MCP SDK, which takes half a second that `policy test` does not need to spend.
    _LAZY = {"McpClients": "clients", "ListedTool": "listing", "ListedTools": "listing"}

    def __getattr__(name):
        if name not in _LAZY:
            raise AttributeError(name)
        return getattr(import_module(f"{__name__}.{_LAZY[name]}"), name)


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
