"""Collects the A2UI that an A2A task shows without asking a question."""

from collections.abc import Iterator, Sequence

from orchestrator.domain.json import Json, JsonObject, compact
from orchestrator.engine.surfaces import a2ui
from orchestrator.engine.turns.drivers import activities
from orchestrator.engine.turns.drivers.a2a import wire
from orchestrator.engine.turns.drivers.limits import Quota


class Drawings:
    def __init__(self, run_id: str, output: Quota):
        self._run_id = run_id
        self._output = output
        self._by_source: dict[str, list[Json]] = {}

    @property
    def envelopes(self) -> list[Json]:
        return [envelope for drawn in self._by_source.values() for envelope in drawn]

    def add(self, source: str, parts: Sequence[wire.Part], *, append: bool = False) -> None:
        """Takes the A2UI of one message or artifact, which polling may deliver many times."""
        drawn = [envelope for part in parts if part.is_a2ui for envelope in part.envelopes]
        if drawn == ([] if append else self._by_source.get(source, [])):
            return
        self._output.spend_bytes(compact(drawn))
        if append:
            self._by_source.setdefault(source, []).extend(drawn)
        else:
            self._by_source[source] = drawn

    def events(self, asked: Sequence[str] = ()) -> Iterator[JsonObject]:
        """Yields an activity for each surface that is not part of a question."""
        surfaces: dict[str, list[Json]] = {}
        for envelope in self.envelopes:
            surfaces.setdefault(a2ui.surface_id_of(envelope) or "", []).append(envelope)
        for id, drawn in surfaces.items():
            if id not in asked:
                content = {"a2ui_operations": drawn}
                yield activities.a2ui_snapshot(f"a2ui-{self._run_id}-{id}", content)
