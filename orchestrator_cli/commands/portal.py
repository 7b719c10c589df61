"""The `orchestrator portal` command."""

import json

from agentic_sdk.cli.client import AsJson, call


def portal(as_json: AsJson = False) -> None:
    """Print a link that signs you in to the Portal, once."""
    link = call(lambda client: client.post("/api/sign-in-links"), as_json)
    print(json.dumps(link) if as_json else link["url"])
