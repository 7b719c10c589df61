"""Serves the caller's granted tools at `/mcp`, as a stateless MCP server."""

from orchestrator.api.mcp.endpoint import Endpoint

__all__ = ["Endpoint"]
