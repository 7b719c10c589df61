"""Guardrails screen the content that passes between users, agents and tools."""
