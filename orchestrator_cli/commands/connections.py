"""The `orchestrator connections` commands."""

from typing import Annotated

import typer

from agentic_sdk import PlatformClient
from agentic_sdk.cli import output
from agentic_sdk.cli.client import AsJson, call
from agentic_sdk.client.connection import path_segment
from orchestrator.domain.json import JsonObject

app = typer.Typer(help="Connect your accounts at MCP servers that use OAuth.", no_args_is_help=True)


@app.command()
def add(
    server: Annotated[str, typer.Argument(metavar="SERVER", help="The MCP server's name.")],
    as_json: AsJson = False,
) -> None:
    """Print a link that signs you in to the Portal, once, at the page where you connect."""

    async def make_link(client: PlatformClient) -> JsonObject:
        names = [each["name"] for each in (await client.get("/api/connections/servers"))["items"]]
        if server not in names:
            raise output.CommandError(
                f"{server!r} is no server that you can connect. Those are: "
                f"{', '.join(names) or 'none'}.",
                "not_found",
            )
        link: JsonObject = await client.post("/api/sign-in-links", {"path": "/connections"})
        return link

    link = call(make_link, as_json)
    if as_json:
        output.print_json(link)
    else:
        print(link["url"])
        output.note(f"Open it, and choose Connect beside {server}.")


@app.command("list")
def list_connections(
    everybody: Annotated[bool, typer.Option("--all", help="Everybody's, not only yours.")] = False,
    as_json: AsJson = False,
) -> None:
    """List your connections."""

    async def fetch(client: PlatformClient) -> list[JsonObject]:
        return [
            each async for each in client.paginate("/api/connections", params={"all": everybody})
        ]

    connections = call(fetch, as_json)
    if as_json:
        output.print_json(connections)
        return
    rows = [
        (c["id"], c["server"], c["userId"] or "the tenant", c["status"], " ".join(c["scopes"]))
        for c in connections
    ]
    output.table(("CONNECTION", "SERVER", "FOR", "STATUS", "SCOPES"), rows, empty="No connections.")


@app.command()
def revoke(
    id: Annotated[str, typer.Argument(metavar="CONNECTION", help="The connection's id.")],
    as_json: AsJson = False,
) -> None:
    """Delete a connection's tokens, and ask its provider to revoke them."""
    call(lambda client: client.delete(f"/api/connections/{path_segment(id)}"), as_json)
    if as_json:
        output.print_json({"id": id, "revoked": True})
    else:
        output.say("Revoked. The next call that needs the server asks again.")
