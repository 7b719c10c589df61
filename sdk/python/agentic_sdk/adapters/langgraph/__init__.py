"""Runs a LangGraph graph as an agent."""

from agentic_sdk.adapters._bridge import needing

with needing("langgraph"):
    from agentic_sdk.adapters.langgraph.adapter import LangGraphAdapter
    from agentic_sdk.adapters.langgraph.tools import platform_tools

__all__ = ["LangGraphAdapter", "platform_tools"]
