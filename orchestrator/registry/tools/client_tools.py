"""Converts a client's own tools to Tool rows, so that the gateway can decide on them."""

from collections.abc import Sequence

from orchestrator.domain.client_tools import ClientTool
from orchestrator.registry.tools.tables import Tool, ToolSpec


def client_tool(declared: Sequence[ClientTool], name: str) -> Tool | None:
    if (found := next((tool for tool in declared if tool.name == name), None)) is None:
        return None
    return Tool(
        id=f"client:{name}",
        key=name,
        server_name="",
        remote_name=name,
        spec=ToolSpec(name=name, mcp_endpoint="client", input_schema=found.input_schema),
    )
