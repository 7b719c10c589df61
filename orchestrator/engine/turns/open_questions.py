"""Finds the questions whose answers the agent's next segment needs."""

from orchestrator.domain.approvals import default_requirement
from orchestrator.engine.runs.tables import Run
from orchestrator.engine.surfaces import run_status
from orchestrator.engine.surfaces.surfaces import Surfaces, questions_of
from orchestrator.engine.surfaces.tables import Kind, Surface, SurfaceStatus
from orchestrator.infra.db.database import Tx


async def current(tx: Tx, surfaces: Surfaces, run: Run) -> list[Surface]:
    """A retry keeps the answers that were given, and asks the other questions again."""
    if not run.turn.asked_questions:
        return []
    asked = await questions_of(tx, run)
    if not run.retried:
        return asked
    answered = [each for each in asked if each.status is SurfaceStatus.RESOLVED]
    left = [each for each in asked if each.run_id == asked[-1].run_id and each not in answered]
    if left and left[0].run_id != run.id:
        requirements = [default_requirement(run.owner_id)]
        left = [
            await surfaces.open(tx, run, Kind.AGENT, requirements, question=each.question)
            for each in left
        ]
        await run_status.refresh(tx, run)
    return [*answered, *left]
