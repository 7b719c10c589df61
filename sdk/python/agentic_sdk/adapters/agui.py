"""Adds an AG-UI endpoint for an agent to any FastAPI application."""

from fastapi import FastAPI

from agentic_sdk.agent import AgenticAgent
from agentic_sdk.server.app import add_ag_ui
from agentic_sdk.server.callers import CallerCheck, OnlyFrom

__all__ = ["mount_agui_endpoint"]


def mount_agui_endpoint(
    app: FastAPI, agent: AgenticAgent, path: str = "/agui/events", *, only_from: OnlyFrom = None
) -> None:
    """Adds the endpoint. An application from `create_server` keeps its own caller check."""
    inherited = None if only_from else getattr(app.state, "agentic_callers", None)
    add_ag_ui(app, agent, path, inherited or CallerCheck(only_from))
