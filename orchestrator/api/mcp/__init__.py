"""`/mcp`: the caller's granted tools, as an MCP server that keeps nothing between requests."""

from orchestrator.api.mcp.endpoint import Endpoint

__all__ = ["Endpoint"]
