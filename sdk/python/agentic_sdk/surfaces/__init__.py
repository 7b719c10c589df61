"""Asking a person, with A2UI v0.9."""
