"""Releasing a new version of an agent, and scoring it."""
