from typing import Annotated

import typer

from agentic_sdk.cli import output
from agentic_sdk.cli.client import AsJson, call
from agentic_sdk.client.connection import given, segment

app = typer.Typer(help="Let an MCP client use an agent's tools.", no_args_is_help=True)

Agent = Annotated[str, typer.Argument(metavar="AGENT", help="The agent's id or name.")]


@app.command()
def create(
    agent: Agent,
    user: Annotated[str | None, typer.Option(help="Whose its runs are, if not yours.")] = None,
    expires_in: Annotated[float | None, typer.Option(metavar="SECONDS")] = None,
    as_json: AsJson = False,
) -> None:
    """Make a key, and print the configuration for an MCP client."""
    body = given({"userId": user, "expiresInSeconds": expires_in})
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


@app.command()
def revoke(
    agent: Agent,
    key_id: Annotated[str, typer.Argument(metavar="KEY", help="The key's id.")],
    as_json: AsJson = False,
) -> None:
    """End a key, and cancel its open calls."""
    call(lambda client: client.delete(f"{_keys_of(agent)}/{segment(key_id)}"), as_json)
    if as_json:
        output.print_json({"id": key_id, "revoked": True})
    else:
        output.say("Revoked.")


def _keys_of(agent: str) -> str:
    return f"/api/agents/{segment(agent)}/keys"
