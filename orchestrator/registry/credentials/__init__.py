"""Secrets that tools, agents and models are called with, and that nobody reads back."""
