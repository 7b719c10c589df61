"""Drives any AG-UI 1.0 or 0.1 endpoint."""

from orchestrator.engine.turns.drivers.agui.driver import AgUiDriver
from orchestrator.engine.turns.drivers.limits import SegmentLimits

__all__ = ["AgUiDriver", "SegmentLimits"]
