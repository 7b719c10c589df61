"""Adapters for agents written in other frameworks. Each adapter needs its own extra."""
