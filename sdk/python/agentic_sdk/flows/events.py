"""The events that a flow sends to its handler, and the default handler."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Literal, TypeAlias

from agentic_sdk.cli.output import say


@dataclass(frozen=True)
class _Timed:
    ts: float = field(default_factory=time.time, kw_only=True)


@dataclass(frozen=True)
class PhaseStarted(_Timed):
    label: str
    type: Literal["phase.started"] = "phase.started"


@dataclass(frozen=True)
class PhaseEnded(_Timed):
    label: str
    elapsed_ms: int
    type: Literal["phase.ended"] = "phase.ended"


@dataclass(frozen=True)
class TextDelta(_Timed):
    """A piece of text from a `stream()` call. Only the call's `AgentResult` is final."""

    delta: str
    agent: str
    run_id: str
    message_id: str
    type: Literal["text.delta"] = "text.delta"


@dataclass(frozen=True)
class AgentResult(_Timed):
    content: Any
    agent: str
    run_id: str
    type: Literal["agent.result"] = "agent.result"


Event: TypeAlias = PhaseStarted | PhaseEnded | TextDelta | AgentResult
Handler: TypeAlias = Callable[[Event], object]
"""An event handler, which may be async."""


class Printer:
    """Prints the text of `stream()` calls, with each message on its own line."""

    def __init__(self) -> None:
        self._last: TextDelta | None = None

    def __call__(self, event: Event) -> None:
        last = self._last
        if isinstance(event, TextDelta):
            if last and last.message_id != event.message_id:
                say()
            say(event.delta, end="")
            self._last = event
        elif isinstance(event, AgentResult) and last and last.run_id == event.run_id:
            say()
            self._last = None
