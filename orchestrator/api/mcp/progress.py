"""Merges a tool's progress with our keep-alives into one series that always increases."""

import math

from orchestrator.engine.gateway import progress as relayed

_STEP = 1e-6
"""A keep-alive adds so little that the tool's next figure can be passed on as it is."""

Report = tuple[float, float | None, str]


class Progress:
    def __init__(self) -> None:
        self._value = -_STEP
        self._total: float | None = None
        self._message: str | None = None

    def of_tool(self, published: str) -> Report:
        value, self._total, self._message = relayed.read(published)
        return self._next(value, None)

    def keep_alive(self, waiting_for: str | None) -> Report:
        return self._next(0, waiting_for)

    def _next(self, value: float, message: str | None) -> Report:
        if value <= self._value:  # A tool also starts from the beginning when it is tried again.
            value = max(self._value + _STEP, math.nextafter(self._value, math.inf))
        self._value = value
        total = None if self._total is None else max(self._total, value)
        return value, total, message or self._message or "Working."
