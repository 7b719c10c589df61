"""Screening what passes between users, agents and tools."""
