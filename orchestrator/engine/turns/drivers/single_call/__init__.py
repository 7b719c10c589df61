"""Drives a run that consists of one tool call."""

from orchestrator.engine.turns.drivers.single_call.driver import SingleCallDriver, input_of

__all__ = ["SingleCallDriver", "input_of"]
