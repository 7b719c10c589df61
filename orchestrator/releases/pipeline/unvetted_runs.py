"""Stops runs on an unvetted version from gaining rights.

A run keeps its version's address and uses the current grants, even after its release ends.
"""

from sqlalchemy import ARRAY, Text, any_, bindparam, exists, or_, select

from orchestrator.domain.errors import Conflict
from orchestrator.engine.runs.tables import Run
from orchestrator.governance.policy.tables import Delegate, Grant
from orchestrator.infra.resources.change import Change
from orchestrator.infra.resources.resource import in_tenant
from orchestrator.infra.resources.tables import Status
from orchestrator.registry.agents.tables import Agent
from orchestrator.releases.pipeline.tables import Release

_HOLDERS = (
    select(Grant.agent_id, Grant.id == any_(bindparam("ids", type_=ARRAY(Text))))
    .filter_by(tenant_id=bindparam("tenant"), status=Status.ACTIVE)
    .distinct()
)


async def refuse_rights_for_unvetted_runs(change: Change) -> None:
    """Refuses an agent's first rights while a run of an unvetted version is in progress.

    The administrator who gives the rights has reviewed only the live version.
    """
    if not (agent_ids := await _given_rights(change)):
        return
    moved_unvetted = exists().where(
        Release.tenant_id == Run.tenant_id,
        Release.agent_id == Run.agent_id,
        Release.is_unvetted,
        Release.created_at < Run.created_at,
        or_(Release.version == Run.agent_version, Release.from_version == Run.agent_version),
    )
    left = (
        select(Run)
        .filter_by(tenant_id=change.tenant_id, finished_at=None)
        .where(~Run.release.has())
        .join(Agent, (Agent.tenant_id == Run.tenant_id) & (Agent.id == Run.agent_id))
        .where(Agent.id.in_(agent_ids), Run.agent_version != Agent.version, moved_unvetted)
    )
    if run := await change.tx.scalar(left.limit(1)):
        raise Conflict(
            f"The run {run.id} would get these rights too, on version {run.agent_version} of "
            f"{run.agent_id!r}, which is not live and which no administrator has approved. "
            "Cancel that run first, or wait for its end.",
            code="agent_in_use",
        )


async def _given_rights(change: Change) -> set[str]:
    """Returns the agents that get their first rights in this change.

    From then on, changing such an agent's address needs an administrator.
    """
    if not change.touched("grants", "delegates"):
        return set()
    given = {(o.resource, o.id) for o in change.outcomes if o.action in ("created", "approved")}
    new, old = set[str](), set[str]()
    ids = [id for resource, id in given if resource == "grants"]
    holders = await change.tx.execute(_HOLDERS, {"tenant": change.tenant_id, "ids": ids})
    for agent_id, is_new in holders:
        (new if is_new else old).add(agent_id)
    edges = in_tenant(Delegate, change.tenant_id).filter_by(status=Status.ACTIVE)
    for edge in await change.tx.scalars(edges):
        (new if ("delegates", edge.id) in given else old).update((edge.caller_id, edge.agent_id))
    return new - old
