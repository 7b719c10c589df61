"""Asks a person for input, with A2UI v0.9."""
