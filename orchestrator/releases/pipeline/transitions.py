"""Records what happens to a release. Each transition is a configuration change."""

from orchestrator.domain.clock import now
from orchestrator.domain.errors import Conflict
from orchestrator.domain.json import Json
from orchestrator.identity.tables import User
from orchestrator.identity.tokens import principal_of
from orchestrator.infra.audit import trail
from orchestrator.infra.outbox.outbox import Outbox, Topic
from orchestrator.infra.resources.change import Change, Outcome
from orchestrator.infra.resources.resource import find
from orchestrator.infra.resources.store import Store
from orchestrator.registry.agents import versions
from orchestrator.registry.agents.tables import Agent, AgentSpec, AgentVersion
from orchestrator.releases.pipeline.queries import topic
from orchestrator.releases.pipeline.tables import Release, ReleaseStatus


def announce(change: Change, release: Release, action: str, **more: Json) -> None:
    about = {"agentId": release.agent_id, "agentVersion": release.version}
    data = {"resource": "releases", "id": release.id, "action": action, **about, **more}
    trail.record_change(change.tx, release.tenant_id, change.actor.id, data)
    change.outcomes.append(Outcome(resource="releases", id=release.id, action="updated"))
    change.tx.notify(topic(release.id))


async def end(change: Change, release: Release, status: ReleaseStatus) -> None:
    """Ends a release. A canary loses its traffic at once, but its runs finish on their version."""
    agent = await change.tx.get_one(Agent, (release.tenant_id, release.agent_id))
    if agent.canary and agent.canary.release_id == release.id:
        agent.canary, status = None, ReleaseStatus.ROLLED_BACK
    for stage in release.stages:
        if stage.status == "running":
            release.update(stage.name, status="failed", finished_at=now())
    release.status, release.finished_at = status, now()
    announce(change, release, status)


async def stop(change: Change, outbox: Outbox, release: Release) -> None:
    for stage in release.stages:
        if stage.status == "running":
            detail = f"Stopped by {change.actor.id}. {stage.detail or ''}".strip()
            release.update(stage.name, detail=detail)
    await end(change, release, ReleaseStatus.CANCELLED)
    outbox.send(change.tx, Topic.RUN_STEERED, release.id)


def rollback_spec(agent: Agent, version: AgentVersion) -> AgentSpec:
    """Returns the spec that a rollback makes live.

    It keeps the current `allowed_users`, so that nobody regains access, and the current tags,
    so that the same rules apply.
    """
    kept = {"allowed_users": agent.spec.allowed_users, "tags": agent.spec.tags}
    return version.spec.model_copy(update=kept)


async def make_live(
    change: Change,
    agents: Store,
    agent: Agent,
    version: AgentVersion,
    deployer_id: str,
    *,
    is_rollback: bool = False,
) -> None:
    name = version.spec.name
    if await find(change.tx, Agent, agent.tenant_id, name, Agent.id != agent.id):
        raise Conflict(f"Another agent is now called {name!r}. Rename it.", code="already_exists")
    if agent.awaited and agent.spec.manifest != version.spec.manifest:
        deployer = await change.tx.get(User, (agent.tenant_id, deployer_id))
        if not (deployer and principal_of(deployer).is_admin):
            # An administrator's import does not authorise what a developer deploys later.
            agent.awaited = agent.awaited.model_copy(update={"by": deployer_id})
    agent.spec = rollback_spec(agent, version) if is_rollback else version.spec
    agent.secrets, agent.key = version.secrets, name
    agent.updated_at = now()
    versions.make_live(agent, version.version, deployer_id, is_rollback=is_rollback)
    agents.announce(change, agent, "updated")
