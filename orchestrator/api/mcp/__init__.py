"""Serves the caller's granted tools at `/mcp`, as a stateless MCP server."""

from orchestrator.api.mcp.endpoint import Endpoint, SignInEndpoint

__all__ = ["Endpoint", "SignInEndpoint"]
