"""Runs a turn as a series of segments. A driver gets each one, and it commits atomically."""
