"""Agents, and the immutable versions of their definitions."""
