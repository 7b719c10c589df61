"""A further AG-UI endpoint, on any FastAPI application."""

from fastapi import FastAPI

from agentic_sdk.agent import AgenticAgent
from agentic_sdk.server.app import add_ag_ui

__all__ = ["mount_agui_endpoint"]


def mount_agui_endpoint(app: FastAPI, agent: AgenticAgent, path: str = "/agui/events") -> None:
    add_ag_ui(app, agent, path)
