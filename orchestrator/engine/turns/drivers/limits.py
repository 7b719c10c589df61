"""Limits on what an AG-UI or A2A agent may send in one segment."""

from dataclasses import dataclass

from orchestrator.domain.segments import AgentFault

MIB = 1024 * 1024


@dataclass(frozen=True)
class SegmentLimits:
    silence_seconds: float = 300
    # LangGraph repeats the whole conversation in many events, so far more is read than stored.
    stream_bytes: int = 256 * MIB
    stream_lines: int = 600_000
    """Each event takes two lines. Many tiny events cost more work than their size suggests."""
    event_bytes: int = 64 * MIB
    output_bytes: int = 16 * MIB
    """The total size of text, arguments, results, custom events and questions."""
    state_bytes: int = 16 * MIB
    """The size of the final state. It also limits the bytes that JSON patches copy."""
    patch_operations: int = 100_000
    messages: int = 1024
    calls: int = 128
    questions: int = 16


class Quota:
    """A counter that raises AgentFault when it exceeds its limit."""

    def __init__(self, limit: int, unit: str) -> None:
        self._limit = limit
        self._unit = unit
        self.spent = 0

    def spend(self, amount: int = 1) -> None:
        self.spent += amount
        if self.spent > self._limit:
            raise limit_exceeded(self._limit, self._unit)

    def spend_bytes(self, text: str) -> None:
        self.spend(len(text.encode(errors="replace")))


def limit_exceeded(limit: int, unit: str) -> AgentFault:
    return AgentFault(
        "agent_protocol_error",
        f"The agent went past the limit of {limit:,} {unit}. Have it send less at a time.",
        is_final=True,
    )
