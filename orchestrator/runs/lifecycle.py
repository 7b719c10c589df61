"""A run's first and last moments."""

from orchestrator.audit import trail
from orchestrator.db.database import Tx
from orchestrator.db.tables import new_id
from orchestrator.domain.clock import now
from orchestrator.domain.messages import Message
from orchestrator.domain.people import SYSTEM, agent_actor
from orchestrator.domain.runs import Failure, RunStatus
from orchestrator.outbox.outbox import Outbox, Topic
from orchestrator.runs import events, records, stream, transcript
from orchestrator.runs.tables import Part, Run, Session


class Lifecycle:
    def __init__(self, outbox: Outbox):
        self._outbox = outbox

    def create(self, tx: Tx, run: Run) -> None:
        run.status, run.last_event, run.created_at = RunStatus.QUEUED, 0, now()
        tx.add(run)
        stream.append(tx, run, events.run_started(run))
        data = {
            "agentId": run.agent_id,
            "agentVersion": run.agent_version,
            "sessionId": run.session_id,
            "userId": run.user_id,
            "chain": run.chain,
        }
        trail.record(tx, run.scope, trail.EventType.RUN_START, run.owner_id, data)

    def begin(self, tx: Tx, run: Run, session: Session, input: str) -> None:
        """Its turn in the session has come."""
        run.state = session.state
        records.set_status(tx, run, RunStatus.PAUSED if run.paused else RunStatus.RUNNING)
        transcript.add(tx, run, 0, Part.MESSAGES, Message(id=new_id(), role="user", content=input))
        self._outbox.send(tx, Topic.START_RUN, run.id)

    async def complete(self, tx: Tx, run: Run, output: str) -> None:
        session = await tx.get_one(Session, (run.tenant_id, run.session_id))
        session.state, run.output = run.state, output
        await self._finish(tx, run, RunStatus.COMPLETED, agent_actor(run.agent_id), output)

    async def fail(self, tx: Tx, run: Run, failure: Failure) -> None:
        run.error = failure
        await self._finish(tx, run, RunStatus.FAILED, SYSTEM)

    async def finish_cancelled(self, tx: Tx, run: Run) -> None:
        await self._finish(tx, run, RunStatus.CANCELLED, run.cancelled_by or SYSTEM)

    async def _finish(
        self, tx: Tx, run: Run, status: RunStatus, actor: str, output: str | None = None
    ) -> None:
        others = [r for r in await records.live(tx, run.conversation) if r is not run]
        run.finished_at = now()
        records.set_status(tx, run, status)
        stream.append(tx, run, events.run_ended(run, output))
        data = {"status": status, "error": run.error and run.error.code, "tokens": run.total_tokens}
        trail.record(tx, run.scope, trail.EventType.RUN_FINISH, actor, data)
        waiting = [other for other in others if not other.cancelled_by]
        if waiting and all(other.status is RunStatus.QUEUED for other in others):
            following = waiting[0]
            await tx.refresh(following, ["input"])
            session = await tx.get_one(Session, (following.tenant_id, following.session_id))
            self.begin(tx, following, session, following.input)
