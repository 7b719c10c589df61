"""Starts a new workflow for live work whose workflow is missing, failed or was terminated.

Activities read all their state from PostgreSQL, so this is as safe as retrying one.
"""

import logging
from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from sqlalchemy import Select
from sqlalchemy.orm import QueryableAttribute

from orchestrator.domain.temporal import workflow_id
from orchestrator.infra.clients.temporal import Workflows, WorkflowState
from orchestrator.infra.db.database import Database
from orchestrator.infra.workflows import generations
from orchestrator.infra.workflows.generations import Generations, NotReplaceable
from orchestrator.infra.workflows.tables import Generation

logger = logging.getLogger(__name__)

_BATCH = 50


@dataclass(frozen=True)
class LiveWork:
    """One kind of work that needs a workflow for as long as it is live."""

    workflow: str
    subjects: Select[str, str]
    """The id and the tenant of each live subject."""
    seq: QueryableAttribute[int]
    """The column that orders them."""
    argument: Callable[[str], Awaitable[object]] | None = None
    """Gives a new workflow's argument. By default that is the subject's id."""
    give_up: Callable[[str, str], Awaitable[None]] | None = None
    """Ends a subject, with the cause, whose workflow cannot be replaced. Without one, it waits
    for the next hour, and must be safe to do twice."""


class Recovery:
    def __init__(self, database: Database, workflows: Workflows, work: LiveWork):
        self._database = database
        self._workflows = workflows
        self._generations = Generations(database, workflows)
        self._work = work
        self._after = 0

    async def check(self) -> None:
        """Checks the next few subjects, so that the load is the same however many are waiting.

        While it finds losses it goes on at once, since Temporal may have lost everything.
        """
        while await self._check_batch() and self._after:
            pass

    async def _check_batch(self) -> bool:
        """Returns whether it started any workflow."""
        subjects, seq = self._work.subjects, self._work.seq
        query = (
            subjects.add_columns(seq, Generation.number)
            .outerjoin(Generation, Generation.subject_id == subjects.selected_columns[0])
            .where(seq > self._after)
            .order_by(seq)
            .limit(_BATCH)
        )
        async with self._database.reading() as tx:
            rows = (await tx.execute(query)).all()
        started = False
        for subject_id, tenant_id, position, number in rows:
            self._after = position  # advance first, so that a failing one does not block the rest
            started |= await self._recover(subject_id, tenant_id, number or 0)
        if len(rows) < _BATCH:
            self._after = 0
        return started

    async def _recover(self, subject_id: str, tenant_id: str, number: int) -> bool:
        work = self._work
        state = await self._workflows.state(workflow_id(subject_id, number))
        if state is WorkflowState.RUNNING or not await self._still_needs(subject_id, number):
            return False
        # A missing workflow keeps its id, so a start that is still in the outbox adds no second.
        if state is not WorkflowState.MISSING:
            try:
                number = await self._generations.replace(
                    subject_id, number, may_redo=not work.give_up
                )
            except NotReplaceable as cause:
                if work.give_up:
                    await work.give_up(subject_id, str(cause))
                return False
            logger.warning("The workflow of %s ended early, and is replaced", subject_id)
        for earlier in range(number if state is WorkflowState.MISSING else 0):
            # If Temporal went back to a backup, an earlier generation is running there again.
            await self._workflows.terminate(workflow_id(subject_id, earlier))
        argument = await work.argument(subject_id) if work.argument else subject_id
        await self._workflows.start(
            work.workflow, workflow_id(subject_id, number), argument, tenant_id
        )
        return True

    async def _still_needs(self, subject_id: str, number: int) -> bool:
        """The subject may have finished, or got its next generation, since it was listed."""
        subjects = self._work.subjects
        async with self._database.reading() as tx:
            is_live = await tx.scalar(subjects.where(subjects.selected_columns[0] == subject_id))
            return bool(is_live) and await generations.current(tx, subject_id) == number
