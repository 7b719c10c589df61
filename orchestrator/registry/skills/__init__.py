"""Versioned instructions, and the agents that they are assigned to."""
