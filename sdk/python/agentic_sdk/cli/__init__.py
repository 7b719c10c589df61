"""The `agentic` command, and what `orchestrator` shares with it."""
