"""Finds a subject's current workflow, and replaces one that has ended too early.

Temporal never reuses a workflow id, so each replacement gets the next generation number.
"""

from datetime import timedelta

from sqlalchemy import Select, delete, select

from orchestrator.domain.clock import now
from orchestrator.domain.temporal import workflow_id
from orchestrator.infra.clients.temporal import Workflows, WorkflowState
from orchestrator.infra.db.database import Database, Tx, lock_key
from orchestrator.infra.workflows.tables import Generation

MAX_REPLACEMENTS = 5
_WINDOW = timedelta(hours=1)


class NotReplaceable(Exception):
    """Its message says why, for the subject's owner."""


async def current(tx: Tx, subject_id: str) -> int:
    return await tx.scalar(select(Generation.number).filter_by(subject_id=subject_id)) or 0


async def forget(tx: Tx, subject_ids: Select[str]) -> None:
    await tx.execute(delete(Generation).where(Generation.subject_id.in_(subject_ids)))


class Generations:
    def __init__(self, database: Database, workflows: Workflows):
        self._database = database
        self._workflows = workflows

    async def signal(self, subject_id: str, signal: str, *arguments: str) -> None:
        """A signal that finds no workflow is dropped, since the next one reads PostgreSQL first."""
        # Nearly every subject is at generation 0, and trying that first saves a query.
        if await self._workflows.signal(subject_id, signal, *arguments):
            return
        async with self._database.reading() as tx:
            number = await current(tx, subject_id)
        if number:
            await self._workflows.signal(workflow_id(subject_id, number), signal, *arguments)

    async def replace(self, subject_id: str, number: int, *, may_redo: bool) -> int:
        """Ends that generation, and returns the one to start. Safe to repeat, and concurrently.

        A workflow that completed has done its work, which is done again only with `may_redo`.
        """
        old = workflow_id(subject_id, number)
        if not may_redo and await self._workflows.state(old) is WorkflowState.COMPLETED:
            raise NotReplaceable(
                "Its Temporal workflow completed, so PostgreSQL has lost the record of what it "
                "did. Check what its tools did before you start it again."
            )
        await self._workflows.terminate(old)
        async with self._database.transaction() as tx:
            await tx.lock(lock_key("generation", subject_id))
            row = await tx.get(Generation, subject_id)
            if row is None:
                row = Generation(
                    subject_id=subject_id, number=0, window_began_at=now(), in_window=0
                )
                tx.add(row)
            if row.number == number:
                if row.window_began_at < now() - _WINDOW:
                    row.window_began_at, row.in_window = now(), 0
                if row.in_window >= MAX_REPLACEMENTS:
                    raise NotReplaceable(
                        f"Its Temporal workflow was replaced {MAX_REPLACEMENTS} times within an "
                        "hour, and ended again. Ask the operator what ends it."
                    )
                row.number, row.in_window = number + 1, row.in_window + 1
            return row.number
