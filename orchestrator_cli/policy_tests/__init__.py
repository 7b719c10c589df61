"""The files that `orchestrator policy test` reads, and the reports that it writes."""
