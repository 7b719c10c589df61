"""Drives an `llm` agent, whose model the orchestrator calls itself."""
