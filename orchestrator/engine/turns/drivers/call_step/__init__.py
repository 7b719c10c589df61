"""Drives a flow step that makes one call."""
