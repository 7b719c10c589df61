"""The `agentic` command, and the code that the `orchestrator` command shares with it."""
