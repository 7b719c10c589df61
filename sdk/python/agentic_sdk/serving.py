"""Serves an agent. The web libraries are imported late, so that a client starts quickly."""

import logging
import os
from typing import TYPE_CHECKING

from agentic_sdk.agent import AgenticAgent
from agentic_sdk.server.callers import NO_PLATFORM, CallerCheck, OnlyFrom

if TYPE_CHECKING:
    from fastapi import FastAPI


def create_server(agent: AgenticAgent, *, only_from: OnlyFrom = None) -> "FastAPI":
    """Returns an app with AG-UI at `/ag-ui`, A2A at `/`, `/.well-known/` cards and `/health`."""
    return _application(agent, CallerCheck(only_from))


def run(
    agent: AgenticAgent, port: int = 8000, *, host: str | None = None, only_from: OnlyFrom = None
) -> None:
    """Serves on loopback unless `host` or AGENTIC_HOST is set. AGENTIC_PORT overrides `port`."""
    import uvicorn

    host = host or os.environ.get("AGENTIC_HOST") or "127.0.0.1"
    uvicorn.run(
        _application(agent, CallerCheck(only_from, host)),
        host=host,
        port=int(os.environ.get("AGENTIC_PORT") or port),
    )


def _application(agent: AgenticAgent, callers: CallerCheck) -> "FastAPI":
    from agentic_sdk.server.app import build

    if not isinstance(agent, AgenticAgent):
        raise TypeError("Give an instance of an AgenticAgent, as in create_server(MyAgent()).")
    if callers.refuses_all:
        logging.getLogger("agentic_sdk").warning(NO_PLATFORM)
    return build(agent, callers)
