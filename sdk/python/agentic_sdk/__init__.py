"""The Python SDK of Agentic Orchestrator."""
