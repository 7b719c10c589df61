"""The `orchestrator clients` commands."""

from typing import Annotated

import typer

from agentic_sdk import PlatformClient
from agentic_sdk.cli import output
from agentic_sdk.cli.client import AsJson, call
from agentic_sdk.client.connection import path_segment, without_none
from orchestrator.domain.json import JsonObject

app = typer.Typer(help="See and revoke the MCP clients that people allowed.", no_args_is_help=True)

_PATH = "/api/client-connections"


@app.command("list")
def list_connections(
    user: Annotated[str | None, typer.Option(help="Only this user's.")] = None,
    agent: Annotated[str | None, typer.Option(help="Only those to this agent's id.")] = None,
    as_json: AsJson = False,
) -> None:
    """List the connections that you may see."""
    filters = without_none({"userId": user, "agentId": agent})

    async def fetch(client: PlatformClient) -> list[JsonObject]:
        return [connection async for connection in client.paginate(_PATH, params=filters)]

    connections = call(fetch, as_json)
    if as_json:
        output.print_json(connections)
        return
    rows = [
        (
            each["id"],
            each["userId"],
            each["agentId"],
            f"{each['clientName']} ({each['clientHost'] or 'unverified'})",
            output.local_time(each["refreshedAt"]),
        )
        for each in connections
    ]
    headings = ("CONNECTION", "USER", "AGENT", "CLIENT", "REFRESHED")
    output.table(headings, rows, empty="No connections.")


@app.command()
def revoke(
    id: Annotated[str, typer.Argument(metavar="CONNECTION", help="The connection's id.")],
    as_json: AsJson = False,
) -> None:
    """End a connection, and cancel its open calls."""
    call(lambda client: client.delete(f"{_PATH}/{path_segment(id)}"), as_json)
    if as_json:
        output.print_json({"id": id, "revoked": True})
    else:
        output.say("Revoked. Any calls that it had open are cancelled.")
