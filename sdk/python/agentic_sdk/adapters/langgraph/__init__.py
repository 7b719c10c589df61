"""Runs a LangGraph graph as an agent."""

from agentic_sdk.adapters._common import requires_extra

with requires_extra("langgraph"):
    from agentic_sdk.adapters.langgraph.adapter import LangGraphAdapter
    from agentic_sdk.adapters.langgraph.tools import platform_tools

__all__ = ["LangGraphAdapter", "platform_tools"]
