"""Remembers which agents and read-only tools answered this process quickly last time.

Their next step runs as a local activity, which saves Temporal's round trips. A wrong guess costs
only time, because the ledger makes every step safe to repeat.
"""

from orchestrator.domain.runs import Protocol
from orchestrator.engine.runs.tables import Run

BRIEF_SECONDS = 1
_MAX_REMEMBERED = 10_000


def of_agent(run: Run) -> str:
    step = run.assignment.place if run.assignment else ""
    return f"{run.tenant_id}/{run.protocol}/{run.agent_id}{step}"


def tenant_of(subject: str) -> str:
    return subject.partition("/")[0]


def of_tool(run: Run, name: str) -> str:
    return f"{run.tenant_id}/tool/{name}"


class Pace:
    def __init__(self) -> None:
        self._brief: set[str] = set()

    def is_brief(self, subject: str) -> bool:
        return subject in self._brief

    def note_segment(self, run: Run, seconds: float) -> None:
        """Records an agent's speed. A2A sends are never repeated, so they never run locally."""
        self._note(of_agent(run), seconds < BRIEF_SECONDS and run.protocol is not Protocol.A2A)

    def note_call(self, run: Run, name: str, seconds: float, *, read_only: bool) -> None:
        self._note(of_tool(run, name), seconds < BRIEF_SECONDS and read_only)

    def _note(self, subject: str, brief: bool) -> None:
        if len(self._brief) >= _MAX_REMEMBERED:
            self._brief.clear()
        (self._brief.add if brief else self._brief.discard)(subject)
