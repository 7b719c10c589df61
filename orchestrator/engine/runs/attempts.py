"""Records each request to a run's agent, within the turn's own transactions."""

from collections.abc import Sequence

from orchestrator.domain.clock import now
from orchestrator.domain.runs import Protocol
from orchestrator.domain.segments import Usage
from orchestrator.engine.runs.tables import Run, SegmentAttempt
from orchestrator.infra.db.database import Tx

INTERRUPTED = "interrupted"


def begin(tx: Tx, run: Run) -> None:
    end(tx, run, error=INTERRUPTED)  # an attempt that is still open has lost its worker
    run.turn.attempt += 1
    if run.protocol is Protocol.A2A:  # the agent may make new calls during the request
        run.turn.awaits_children = 0
    if run.protocol is not Protocol.CALL:
        run.turn.attempt_began_at = now()


def underway(run: Run) -> SegmentAttempt | None:
    """Returns the attempt in flight, if any. Its row is stored only when it ends."""
    if run.turn.attempt_began_at is None:
        return None
    return SegmentAttempt(
        run_id=run.id,
        attempt=run.turn.attempt,
        segment=run.turn.segment + 1,
        began_at=run.turn.attempt_began_at,
    )


def end(tx: Tx, run: Run, usage: Sequence[Usage] = (), error: str | None = None) -> None:
    if attempt := underway(run):
        attempt.ended_at, attempt.usage, attempt.error = now(), list(usage), error
        run.turn.attempt_began_at = None
        tx.add(attempt)
