"""Thin Temporal activities over the services."""
