"""Decides who sees a run. Its agent's owner sees that it happened, and none of its content."""

from dataclasses import dataclass

from sqlalchemy import ColumnElement, Select, and_, exists, or_, select

from orchestrator.domain.principals import Principal, Role
from orchestrator.engine.runs import queries
from orchestrator.engine.runs.tables import Run
from orchestrator.infra.db.database import Tx
from orchestrator.registry.agents.tables import Agent


@dataclass(frozen=True)
class RunAccess:
    reader: Principal
    has_agents: bool

    @property
    def readable(self) -> ColumnElement[bool]:
        """A filter for the runs whose content the reader may read."""
        return queries.readable_by(self.reader)

    @property
    def listed(self) -> ColumnElement[bool]:
        """A filter for the runs that the reader sees, with or without content."""
        if not self.has_agents:
            return self.readable
        own = _agents_of(self.reader)
        # An agent inherits no runs from a deleted one that had its id.
        is_older = exists(own.where(Agent.id == Run.agent_id, Agent.created_at <= Run.created_at))
        return or_(self.readable, and_(Run.agent_id.in_(own.correlate(None)), is_older))

    def runs(self) -> Select[Run]:
        return select(Run).where(Run.tenant_id == self.reader.tenant_id, self.listed)

    def may_read(self, run: Run) -> bool:
        return queries.may_read(self.reader, run)

    async def get(self, tx: Tx, run_id: str) -> Run:
        """Returns a listed run, without loading its input and output."""
        if run := await tx.scalar(self.runs().where(Run.id == run_id)):
            return run
        raise queries.no_such_run(run_id)


async def of(tx: Tx, reader: Principal) -> RunAccess:
    has_agents = may_own_agents(reader) and await tx.scalar(select(exists(_agents_of(reader))))
    return RunAccess(reader, bool(has_agents))


def may_own_agents(reader: Principal) -> bool:
    """False for auditors and administrators, who gain nothing by it."""
    return reader.has(Role.DEVELOPER) and not reader.can_read_all


def _agents_of(owner: Principal) -> Select[str]:
    return select(Agent.id).filter_by(tenant_id=owner.tenant_id, owner_id=owner.id)
