"""Drives a run that consists of one tool call."""

from orchestrator.engine.turns.drivers.single_call.driver import SingleCallDriver, single_call_input

__all__ = ["SingleCallDriver", "single_call_input"]
