"""The `orchestrator` command, and the only place where services are built."""
