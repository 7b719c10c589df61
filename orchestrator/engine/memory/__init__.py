"""Agent memory: each session's history window and summary, and long-term entries."""
