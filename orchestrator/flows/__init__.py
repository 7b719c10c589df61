"""Importing and running agents that are a manifest. Each step of a flow is a run of its own."""
