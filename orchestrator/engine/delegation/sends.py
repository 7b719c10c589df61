"""Records the messages sent to A2A agents, so that a retry can find its remote task."""

from dataclasses import dataclass

from sqlalchemy import delete, exists, select, update
from sqlalchemy.dialects.postgresql import insert

from orchestrator.engine.delegation.tables import Pause, RemoteSend
from orchestrator.engine.runs.tables import Run
from orchestrator.infra.db.database import Database, Tx


@dataclass
class RemoteTaskState:
    """The known state of the remote task at one segment of a run."""

    sent: bool = False
    arrived: bool = False
    task_id: str | None = None
    context_id: str | None = None
    pause: Pause | None = None
    """The pause that this segment's message answers."""


class RemoteSends:
    def __init__(self, database: Database, run_id: str, segment: int):
        self._database = database
        self._key = {"run_id": run_id, "segment": segment}
        self._run_id, self._segment = run_id, segment

    async def standing(self) -> RemoteTaskState:
        async with self._database.reading() as tx:
            this = await tx.get(RemoteSend, self._key)
            before = await tx.get(RemoteSend, (self._run_id, self._segment - 1))
            answered = this if this and this.task_id else before
            return RemoteTaskState(
                sent=this is not None,
                arrived=bool(this and this.task_id),
                task_id=answered.task_id if answered else None,
                context_id=answered.context_id if answered else await self._session_context_id(tx),
                pause=before.pause if before else None,
            )

    async def claim(self) -> bool:
        """Claims the right to send. Only one attempt at a segment gets it."""
        first = insert(RemoteSend).values(self._key).on_conflict_do_nothing()
        async with self._database.transaction() as tx:
            return await tx.scalar(first.returning(RemoteSend.run_id)) is not None

    async def withdraw(self) -> None:
        """Releases the claim, because the agent reported that it did not accept the message."""
        async with self._database.transaction() as tx:
            await tx.execute(delete(RemoteSend).filter_by(**self._key))

    async def note(self, **known: str | Pause | None) -> None:
        async with self._database.transaction() as tx:
            await tx.execute(update(RemoteSend).filter_by(**self._key).values(known))

    async def _session_context_id(self, tx: Tx) -> str | None:
        run = await tx.get_one(Run, self._run_id)
        return await tx.scalar(
            select(RemoteSend.context_id)
            .join(Run, Run.id == RemoteSend.run_id)
            .where(Run.tenant_id == run.tenant_id, Run.session_id == run.session_id)
            .where(Run.agent_id == run.agent_id, RemoteSend.context_id.is_not(None))
            .order_by(Run.number.desc())
            .limit(1)
        )


async def any_sent(tx: Tx, run_id: str) -> bool:
    return bool(await tx.scalar(select(exists().where(RemoteSend.run_id == run_id))))


async def task_of(tx: Tx, run_id: str) -> str | None:
    return await tx.scalar(
        select(RemoteSend.task_id)
        .where(RemoteSend.run_id == run_id, RemoteSend.task_id.is_not(None))
        .order_by(RemoteSend.segment.desc())
        .limit(1)
    )
