"""The `orchestrator keys` commands."""

from typing import Annotated

import typer

from agentic_sdk import PlatformClient
from agentic_sdk.cli import output
from agentic_sdk.cli.client import AsJson, call
from agentic_sdk.client.connection import path_segment, without_none
from orchestrator.domain.json import JsonObject

app = typer.Typer(help="Let an MCP client use an agent's tools.", no_args_is_help=True)

Agent = Annotated[str, typer.Argument(metavar="AGENT", help="The agent's id or name.")]


@app.command()
def create(
    agent: Agent,
    user: Annotated[str | None, typer.Option(help="Whose its runs are, if not yours.")] = None,
    expires_in: Annotated[
        float | None,
        typer.Option(metavar="SECONDS", help="End it after this long. By default, never."),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Make a key, and print the configuration for an MCP client."""
    body = without_none({"userId": user, "expiresInSeconds": expires_in})
    key = call(lambda client: client.post(_keys_of(agent), body), as_json)
    server = {
        "type": "http",
        "url": key["mcpUrl"],
        "headers": {"Authorization": f"Bearer {key['token']}"},
    }
    configuration = {"mcpServers": {"orchestrator": server}}
    output.print_json(key | configuration if as_json else configuration)
    if not as_json:
        output.note(f"Made the key {key['id']}. It is shown only this once.")


@app.command("list")
def list_keys(agent: Agent, as_json: AsJson = False) -> None:
    """List the agent's keys that you may see."""

    async def fetch(client: PlatformClient) -> list[JsonObject]:
        return [key async for key in client.paginate(_keys_of(agent))]

    keys = call(fetch, as_json)
    if as_json:
        output.print_json(keys)
        return
    rows = [
        (
            key["id"],
            key["userId"],
            output.local_time(key["createdAt"]),
            output.local_time(key["expiresAt"]) if key["expiresAt"] else "never",
        )
        for key in keys
    ]
    output.table(("KEY", "USER", "MADE", "EXPIRES"), rows, empty="No keys.")


@app.command()
def revoke(
    agent: Agent,
    key_id: Annotated[str, typer.Argument(metavar="KEY", help="The key's id.")],
    as_json: AsJson = False,
) -> None:
    """End a key, and cancel its open calls."""
    if key_id.strip().startswith("aok_"):  # Keep the secret out of the URL, which proxies log.
        raise typer.BadParameter(
            "that is the key itself. `keys list` shows its id", param_hint="KEY"
        )
    call(lambda client: client.delete(f"{_keys_of(agent)}/{path_segment(key_id)}"), as_json)
    if as_json:
        output.print_json({"id": key_id, "revoked": True})
    else:
        output.say("Revoked. Any calls that it had open are cancelled.")


def _keys_of(agent: str) -> str:
    return f"/api/agents/{path_segment(agent)}/keys"
