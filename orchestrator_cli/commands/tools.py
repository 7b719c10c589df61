"""The `orchestrator tools` commands."""

from typing import Annotated

import typer

from agentic_sdk.cli import output
from agentic_sdk.cli.client import AsJson, call
from agentic_sdk.client.connection import path_segment, without_none

app = typer.Typer(help="See and import an MCP server's tools.", no_args_is_help=True)

Server = Annotated[str, typer.Argument(metavar="SERVER", help="The MCP server's name.")]


@app.command("list")
def list_offered(server: Server, as_json: AsJson = False) -> None:
    """List what a server offers, with the name that agents call each tool by."""
    offered = call(lambda client: client.get(f"{_path(server)}/tools"), as_json)
    if as_json:
        output.print_json(offered)
        return
    rows = [(tool["name"], tool["callableName"] or "") for tool in offered["items"]]
    output.table(("TOOL", "CALLED AS"), rows, empty="It offers no tools.")
    for tool in offered["items"]:
        if tool["problem"]:
            output.note(f"{tool['name']!r} cannot be used. {tool['problem']}")
    output.warn(offered["warnings"])


@app.command("import")
def import_offered(
    server: Server,
    tools: Annotated[list[str] | None, typer.Argument(help="By default, all of them.")] = None,
    agent: Annotated[str | None, typer.Option(help="Also grant them to this agent.")] = None,
    as_json: AsJson = False,
) -> None:
    """Register a server's tools."""
    body = without_none({"tools": tools or None, "agentId": agent})
    imported = call(lambda client: client.post(f"{_path(server)}/import", body), as_json)
    if as_json:
        output.print_json(imported)
        return
    rows = [(tool["mcpEndpoint"], tool["callableName"]) for tool in imported["items"]]
    output.table(("ENDPOINT", "CALLED AS"), rows, empty="It offers no tools.")
    output.warn(imported["warnings"])


def _path(server: str) -> str:
    return f"/api/mcp-servers/{path_segment(server)}"
