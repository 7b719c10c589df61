"""Temporal workflows. They hold only order, waits and timers, and never see content."""
