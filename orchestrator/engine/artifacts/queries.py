"""Finds artifacts, and decides who may read and name them."""

from datetime import timedelta

from sqlalchemy import Select, exists, func, or_, select

from orchestrator.domain import artifacts
from orchestrator.domain.clock import now
from orchestrator.domain.principals import Origin, Principal
from orchestrator.engine.artifacts.errors import no_such_artifact
from orchestrator.engine.artifacts.tables import Artifact, Status
from orchestrator.infra.db.database import Tx
from orchestrator.infra.db.tables import Table


def available() -> Select[Artifact]:
    is_current = or_(Artifact.purge_at.is_(None), Artifact.purge_at > now())
    return select(Artifact).where(Artifact.status == Status.READY, is_current)


def made_by(tenant_id: str, run_id: str) -> Select[Artifact]:
    """What the run and its descendants made, and the runs whose work it continues."""
    runs = Table.metadata.tables["runs"]
    this, maker = runs.alias("this"), runs.alias("maker")
    is_this = this.c.id == run_id
    earlier = select(this.c.retried).where(is_this).scalar_subquery()
    roots = select(this.c.retried.op("||")(this.c.root_run_id)).where(is_this).scalar_subquery()
    line = maker.c.lineage.op("||")(maker.c.id)
    is_within = line.op("&&", is_comparison=True)(func.array_append(earlier, run_id))
    return available().where(
        Artifact.tenant_id == tenant_id,
        Artifact.root_run_id.in_(select(func.unnest(roots))),
        exists().where(maker.c.id == Artifact.run_id, is_within),
    )


def readable(reader: Principal, user_id: str | None, run_id: str | None = None) -> Select[Artifact]:
    """As with runs, an account reads what is its own or its users', and an auditor everything."""
    query = made_by(reader.tenant_id, run_id) if run_id else available()
    query = query.where(Artifact.tenant_id == reader.tenant_id)
    if user_id:
        query = query.where(Artifact.user_id == user_id)
    return query if reader.can_read_all else query.where(Artifact.owner_id == reader.id)


async def get(tx: Tx, reader: Principal, id: str, user_id: str | None) -> Artifact:
    if found := await tx.scalar(readable(reader, user_id).where(Artifact.id == id)):
        return found
    raise no_such_artifact(id)


async def output_lifetime(tx: Tx, origin: Origin) -> timedelta | None:
    """The shortest `artifactTtlSeconds` of the run and its root."""
    retention = Table.metadata.tables["run_retention"]
    theirs = retention.c.run_id.in_([origin.run_id, origin.root_run_id])
    policies = filter(None, await tx.scalars(select(retention.c.policy).where(theirs)))
    seconds = [each.artifact_ttl_seconds for each in policies if each.artifact_ttl_seconds]
    return timedelta(seconds=min(seconds)) if seconds else None


async def own(tx: Tx, origin: Origin, id: str) -> Artifact:
    """A run reads only its own user's artifacts, even if an administrator started it."""
    found = await tx.get(Artifact, id) if artifacts.is_id(id) else None
    holder = (origin.tenant_id, origin.owner_id, origin.user_id)
    if found and found.is_available and (found.tenant_id, found.owner_id, found.user_id) == holder:
        return found
    raise no_such_artifact(id)


async def made_in_session(tx: Tx, origin: Origin, id: str) -> Artifact:
    """Another session's file may be from a tool that this run has no grant for."""
    found = await own(tx, origin, id)
    if found.root_run_id == origin.root_run_id:
        return found
    runs = Table.metadata.tables["runs"]
    both = runs.c.id.in_([found.root_run_id, origin.root_run_id])
    sessions = list(await tx.scalars(select(runs.c.session_id).where(both)))
    if len(sessions) == 2 and sessions[0] is not None and sessions[0] == sessions[1]:
        return found
    raise no_such_artifact(id)
