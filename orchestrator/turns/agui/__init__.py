"""Drives any AG-UI 1.0 or 0.1 endpoint."""

from orchestrator.turns.agui.driver import AgUiDriver
from orchestrator.turns.agui.limits import Limits

__all__ = ["AgUiDriver", "Limits"]
