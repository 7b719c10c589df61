"""Sets, reads and deletes the push configurations of a task."""

from sqlalchemy import select

from orchestrator.domain.errors import Conflict, Forbidden, Invalid
from orchestrator.domain.principals import Principal
from orchestrator.domain.retention import Erased
from orchestrator.engine.runs import queries
from orchestrator.engine.runs.tables import Run
from orchestrator.infra.audit import trail
from orchestrator.infra.clients.http import origin_of
from orchestrator.infra.db.database import Database, Tx
from orchestrator.infra.db.tables import new_id
from orchestrator.infra.keyring import Keyring
from orchestrator.operations.notifications.push.receivers import Receiver, ReceiverRules
from orchestrator.operations.notifications.push.tables import PushConfig

MAX_PER_TASK = 10


class PushConfigs:
    def __init__(self, database: Database, keyring: Keyring, rules: ReceiverRules):
        self._database = database
        self._keyring = keyring
        self.rules = rules

    async def save(
        self, actor: Principal, run_id: str, id: str, receiver: Receiver, version: str
    ) -> None:
        """Creates or replaces one. Its receiver is then told how the task stands."""
        self.rules.require_permitted(receiver.url)
        async with self._database.transaction() as tx:
            run = await queries.lock(tx, run_id)
            rows = await _rows(tx, actor, run)
            if run.erased is Erased.ALL:
                raise Conflict("The task has been erased, so nothing is left to tell.")
            if (row := rows.get(id)) is None:
                if len(rows) >= MAX_PER_TASK:
                    raise Invalid(
                        f"A task may have {MAX_PER_TASK} push configurations. Delete one first."
                    )
                tx.add(row := PushConfig(key=new_id(), run_id=run.id, id=id))
            elif (self.receiver_of(row), row.version) == (receiver, version):
                return
            else:
                await tx.refresh(row, with_for_update=True)  # the planner may be changing it
            row.secrets, row.version = self._keyring.seal(receiver.dump()), version
            row.seen = row.told = row.ended_at = None
            data = {"action": "set", "key": row.key, "origin": origin_of(receiver.url)}
            trail.record(tx, run.scope, trail.EventType.RUN_PUSH, actor.id, data)

    async def of_task(self, tx: Tx, actor: Principal, run: Run) -> dict[str, Receiver]:
        return {id: self.receiver_of(row) for id, row in (await _rows(tx, actor, run)).items()}

    async def delete(self, actor: Principal, run_id: str, id: str) -> None:
        async with self._database.transaction() as tx:
            run = await queries.lock(tx, run_id)
            if row := (await _rows(tx, actor, run)).get(id):
                await tx.delete(row)
                data = {"action": "deleted", "key": row.key}
                trail.record(tx, run.scope, trail.EventType.RUN_PUSH, actor.id, data)

    def receiver_of(self, row: PushConfig) -> Receiver:
        return Receiver.model_validate(self._keyring.unseal(row.secrets))


async def _rows(tx: Tx, actor: Principal, run: Run) -> dict[str, PushConfig]:
    # An auditor may read the task now, but a configuration would outlast that role.
    if run.owner_id != actor.id:
        raise Forbidden(
            "Only the account that started a task has its push notifications. Subscribe to it."
        )
    rows = await tx.scalars(select(PushConfig).filter_by(run_id=run.id).order_by(PushConfig.id))
    return {row.id: row for row in rows}
