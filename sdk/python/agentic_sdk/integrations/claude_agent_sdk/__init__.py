"""Governs the tools of the Claude Agent SDK: `query(prompt=..., options=govern(options))`."""

from agentic_sdk.integrations.claude_agent_sdk.declarations import tools_of
from agentic_sdk.integrations.claude_agent_sdk.hooks import govern

__all__ = ["govern", "tools_of"]
