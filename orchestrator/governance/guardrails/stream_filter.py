"""Filters an agent's stream, releasing text only once the guardrails have checked it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from orchestrator.domain.json import JsonObject
from orchestrator.domain.messages import EVENT_FAMILIES, Message
from orchestrator.domain.segments import EmitEvent
from orchestrator.governance.guardrails.detectors import Finding, Scan, ScreeningError, redacted
from orchestrator.governance.guardrails.tables import Guardrail

# This is longer than any partial match of a built-in detector that contains a space.
_HELD_BACK_CHARACTERS = 64
# Longer text waits for the segment's own screening, which does not block the event loop.
_MAX_SCANNED = 4096
_LAST_BREAK = re.compile(r".*(?:[^\W\d][.,;:!?]?\s|[\u3001\u3002\uff0c])", re.DOTALL)


@dataclass
class _StreamedText:
    family: str
    shown: list[str] = field(default_factory=list)
    waiting: str = ""
    scan_at: int = _HELD_BACK_CHARACTERS
    has_ended: bool = False


class StreamFilter:
    """Streams word by word under the built-in detectors.

    Any other detector needs the whole text, so nothing streams.
    """

    def __init__(self, guardrails: Sequence[Guardrail], show: EmitEvent):
        self.guardrails = guardrails
        self.other_events: list[JsonObject] = []
        """Events other than text. They are held back and screened with the segment."""
        self._show = show
        self._specs = [each.spec for each in guardrails if each.spec.action != "log"]
        self._is_streaming = all(
            spec.detector in ("secrets", "personal-data") and spec.action != "ask"
            for spec in self._specs
        )
        self._texts: dict[str, _StreamedText] = {}

    def show(self, event: JsonObject) -> None:
        family, _, moment = event["type"].rpartition("_")
        if family not in EVENT_FAMILIES.values():
            self.other_events.append(event)
        elif not self._is_streaming:
            return
        elif moment == "START":
            self._texts.setdefault(event["messageId"], _StreamedText(family)).has_ended = False
            self._show(event)
        elif moment == "CONTENT":
            text = self._texts[event["messageId"]]
            text.waiting += event["delta"]
            if len(text.waiting) > text.scan_at or not self._specs:
                self._release(event["messageId"], text, whole=not self._specs)
        else:
            text = self._texts[event["messageId"]]
            self._release(event["messageId"], text, whole=True)
            if self._is_streaming:
                text.has_ended = True
                self._show(event)

    def remaining_events(self, messages: Sequence[Message]) -> list[JsonObject]:
        """Returns the events that complete the stream, given the segment's screened messages."""
        events: list[JsonObject] = []
        for message in messages:
            begun, family = self._texts.get(message.id), EVENT_FAMILIES.get(message.role)
            if not family or not message.text or (begun and begun.has_ended):
                continue
            shown, id = "".join(begun.shown) if begun else "", {"messageId": message.id}
            if not begun:
                events.append({"type": f"{family}_START", "role": message.role, **id})
            if message.text.startswith(shown) and (delta := message.text[len(shown) :]):
                events.append({"type": f"{family}_CONTENT", "delta": delta, **id})
            if not begun:
                events.append({"type": f"{family}_END", **id})
        still_open = ((id, text) for id, text in self._texts.items() if not text.has_ended)
        return events + [{"type": f"{t.family}_END", "messageId": id} for id, t in still_open]

    def _release(self, id: str, text: _StreamedText, *, whole: bool) -> None:
        if (findings := self._findings(text.waiting)) is None:
            self._is_streaming = False
            return
        cut = len(text.waiting) if whole else _safe_cut(text.waiting, findings)
        delta = redacted(text.waiting[:cut], [each for each in findings if each.end <= cut])
        text.waiting = text.waiting[cut:]
        text.scan_at = len(text.waiting) * 5 // 4 + 8
        if delta:
            text.shown.append(delta)
            self._show({"type": f"{text.family}_CONTENT", "messageId": id, "delta": delta})

    def _findings(self, waiting: str) -> list[Finding] | None:
        """Returns None if streaming must stop until the whole text has been screened."""
        findings: list[Finding] = []
        for spec in self._specs:
            if len(waiting) > _MAX_SCANNED:
                return None
            try:
                found = Scan(spec).findings(waiting)
            except ScreeningError:
                return None
            if found and spec.action == "block":
                return None
            findings += found
        return findings


def _safe_cut(waiting: str, findings: Sequence[Finding]) -> int:
    """Returns a position to cut at: after a word, and not inside a finding or between digits."""
    limit = len(waiting) - _HELD_BACK_CHARACTERS
    while limit > 0 and (match := _LAST_BREAK.match(waiting, 0, limit)):
        across = [each.start for each in findings if each.start < match.end() < each.end]
        if not across:
            return match.end()
        limit = min(across)
    return 0
