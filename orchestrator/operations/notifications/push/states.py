"""Decides what counts as a change of a task."""

from sqlalchemy import Text, case, cast, func, select

from orchestrator.domain.json import digest
from orchestrator.domain.runs import RunStatus
from orchestrator.engine.runs.tables import Run
from orchestrator.engine.surfaces.tables import Surface, SurfaceStatus
from orchestrator.infra.db.database import Tx

MARKER = func.concat(
    cast(Run.status, Text),
    case((Run.status == RunStatus.AWAITING_INPUT, cast(Run.last_event, Text))),
)
"""Changes whenever `state_of` does, and is cheap enough to poll for every watched run."""


async def state_of(tx: Tx, run: Run) -> str:
    """A waiting task also changes when its questions do. A2A shows a paused run as working."""
    if run.status is not RunStatus.AWAITING_INPUT:
        return RunStatus.RUNNING if run.status is RunStatus.PAUSED else run.status
    pending = select(Surface.id).filter_by(root_run_id=run.id, status=SurfaceStatus.PENDING)
    ids = list(await tx.scalars(pending.order_by(Surface.seq)))
    return digest([*ids]) if ids else RunStatus.RUNNING
