"""Drives an agent that is defined by a manifest."""
