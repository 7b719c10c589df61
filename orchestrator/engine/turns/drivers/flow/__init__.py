"""Drives a flow, whose steps are child runs."""
