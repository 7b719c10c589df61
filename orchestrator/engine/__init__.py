"""Runs, and everything that happens in them."""
