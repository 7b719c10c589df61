"""Drives a run that consists of one tool call."""

from orchestrator.engine.turns.drivers.single_call.driver import (
    SingleCallDriver,
    first_segment,
    last_segment,
    single_call_input,
)

__all__ = ["SingleCallDriver", "first_segment", "last_segment", "single_call_input"]
