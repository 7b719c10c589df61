"""Remembers which servers lack a model's preferred API, to save a request each time."""

import time

from orchestrator.infra.clients.models.spec import ModelSpec

_SECONDS = 600
_MAX_ENTRIES = 1000


class Fallbacks:
    def __init__(self) -> None:
        self._until: dict[int, float] = {}

    def has(self, spec: ModelSpec, key: str) -> bool:
        return self._until.get(_entry(spec, key), 0) > time.monotonic()

    def remember(self, spec: ModelSpec, key: str) -> None:
        if len(self._until) >= _MAX_ENTRIES:
            self._until.clear()
        self._until[_entry(spec, key)] = time.monotonic() + _SECONDS

    def forget(self, spec: ModelSpec, key: str) -> None:
        self._until.pop(_entry(spec, key), None)


def _entry(spec: ModelSpec, key: str) -> int:
    """A proxy may route each key and each model differently."""
    return hash((spec.address, spec.label, key))
