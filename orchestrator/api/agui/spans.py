"""What is open in a stream. A response may leave nothing open, and the next one opens it again."""

from collections.abc import Iterable, Iterator, Sequence

from orchestrator.api.agui.threads import Pending
from orchestrator.domain.json import JsonObject

_SUBAGENT = "SUBAGENT"
_KEYS = {
    _SUBAGENT: "subagentRunId",
    "STEP": "stepName",
    "TEXT_MESSAGE": "messageId",
    "REASONING_MESSAGE": "messageId",
}


class Spans:
    """Tracks the messages, steps and sub-agents that have started but not finished.

    A response must close them all before it ends, and the next response reopens them.
    """

    def __init__(self, open: Iterable[JsonObject]):
        self._open: dict[tuple[str, str], JsonObject] = {}
        for event in open:
            self.see(event)

    @property
    def open(self) -> list[JsonObject]:
        return list(self._open.values())

    def see(self, event: JsonObject) -> None:
        family, _, moment = event["type"].rpartition("_")
        if family in _KEYS:
            key = family, event[_KEYS[family]]
            if moment in ("START", "STARTED"):
                self._open[key] = event
            elif moment != "CONTENT":
                self._open.pop(key, None)

    def subagent_of(self, pending: Pending) -> str | None:
        return next((id for id in reversed(pending.path) if (_SUBAGENT, id) in self._open), None)

    def suspend(self, asked: Sequence[Pending]) -> Iterator[JsonObject]:
        for family, id in reversed(self._open):
            if family != _SUBAGENT:
                ending = "STEP_FINISHED" if family == "STEP" else f"{family}_END"
                yield {"type": ending, _KEYS[family]: id}
                continue
            own = [each.surface.id for each in asked if self.subagent_of(each) == id]
            outcome = {"type": "suspended", **({"interruptIds": own} if own else {})}
            yield {"type": "SUBAGENT_FINISHED", "subagentRunId": id, "outcome": outcome}
