"""The `orchestrator` command, and the wiring that builds the services."""
