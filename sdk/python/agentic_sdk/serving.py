"""Serving an agent. The web libraries load here, so that a mere client starts quickly."""

import os
from typing import TYPE_CHECKING

from agentic_sdk.agent import AgenticAgent
from agentic_sdk.server.callers import TrustedPlatform

if TYPE_CHECKING:
    from fastapi import FastAPI


def create_server(agent: AgenticAgent, *, only_from: TrustedPlatform | None = None) -> "FastAPI":
    """AG-UI at `/ag-ui`, A2A at `/`, the card under `/.well-known/`, and `/health`."""
    from agentic_sdk.server.app import build

    if not isinstance(agent, AgenticAgent):
        raise TypeError("Give an instance of an AgenticAgent, as in create_server(MyAgent()).")
    return build(agent, only_from)


def run(
    agent: AgenticAgent,
    port: int = 8000,
    *,
    host: str | None = None,
    only_from: TrustedPlatform | None = None,
) -> None:
    """Listens on loopback, unless `host` or AGENTIC_HOST says otherwise. AGENTIC_PORT wins."""
    import uvicorn

    uvicorn.run(
        create_server(agent, only_from=only_from),
        host=host or os.environ.get("AGENTIC_HOST") or "127.0.0.1",
        port=int(os.environ.get("AGENTIC_PORT") or port),
    )
