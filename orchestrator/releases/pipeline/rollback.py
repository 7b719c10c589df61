"""Manual rollback to an earlier version. Runs in progress keep their version."""

from dataclasses import dataclass

from sqlalchemy import exists, or_, select

from orchestrator.domain.errors import Conflict
from orchestrator.domain.principals import Principal
from orchestrator.engine.commands import ownership
from orchestrator.governance.policy.tables import Delegate, Grant
from orchestrator.infra.db.database import Tx
from orchestrator.infra.keyring import Keyring
from orchestrator.infra.outbox.outbox import Outbox
from orchestrator.infra.resources.change import Change
from orchestrator.infra.resources.configuration import Configuration
from orchestrator.registry.agents import address_review, credential_checks, versions
from orchestrator.registry.agents.tables import Agent, AgentVersion
from orchestrator.releases.pipeline import queries, transitions
from orchestrator.releases.pipeline.containers import Containers
from orchestrator.releases.pipeline.tables import Release, ReleaseStatus


@dataclass(frozen=True)
class Rollback:
    configuration: Configuration
    outbox: Outbox
    containers: Containers
    keyring: Keyring

    async def roll_back(self, actor: Principal, agent_id: str, number: int | None) -> Agent:
        """Without a number, goes from a canary to the live version, or else to the previous one."""
        store = self.configuration.stores["agents"]

        async def choose(change: Change) -> tuple[Agent, AgentVersion]:
            agent = await ownership.agent_to_manage(change.tx, actor, agent_id, to="roll back")
            wanted = number or (
                agent.version if agent.canary else await _previous(change.tx, agent)
            )
            version = await versions.get(change.tx, agent, wanted)
            if not any(entry.version == wanted for entry in agent.history):
                message = f"Version {wanted} has not been live. Release it instead."
                raise Conflict(message, code="never_live")
            credential_checks.require_right_to_run(actor, version, agent, self.keyring)
            address_review.require_reviewed(agent.id, version.spec)
            if agent.spec.sign_off not in (None, version.spec.sign_off):
                actor.require(to=f"go back to version {wanted}, which lacks the live `signOff`,")
            if await store.guarded_changes(
                change, agent, transitions.rollback_spec(agent, version)
            ):
                await _require_right_to_undo(change, agent, version)
            return agent, version

        _, chosen = (await self.configuration.change(actor, choose))[0]
        if chosen.spec.container:
            await self.containers.start(chosen, actor.id)

        async def write(change: Change) -> Agent:
            agent, version = await choose(change)
            if version.version != chosen.version:
                raise Conflict("The agent has changed meanwhile. Look again.", code="changed")
            if release := await queries.in_progress(change.tx, agent):
                await transitions.stop(change, self.outbox, release)
            if version.version != agent.version:
                await transitions.make_live(
                    change, store, agent, version, actor.id, is_rollback=True
                )
                await _update_releases(change, agent)
            return agent

        return (await self.configuration.change(actor, write))[0]


async def _previous(tx: Tx, agent: Agent) -> int:
    """Returns the last version that was live, took runs and has not been rolled back.

    So a second rollback goes further back instead of undoing the first.
    """
    standing = {entry.version for entry in agent.history} - versions.rolled_back(agent.history)
    earlier = sorted(standing - {agent.version}, reverse=True)
    for number in earlier:
        if (await versions.get(tx, agent, number)).spec.protocols:
            return number
    raise Conflict(
        f"The version before, {earlier[0]}, has no address. Name it to go offline."
        if earlier
        else f"{agent.id} has no earlier version to go back to.",
        code="nothing_earlier",
    )


async def _update_releases(change: Change, agent: Agent) -> None:
    """Marks the releases that a rollback has undone, and the one that it has brought back."""
    undone = versions.rolled_back(agent.history)
    mine = select(Release).filter_by(tenant_id=agent.tenant_id, agent_id=agent.id)
    for release in await change.tx.scalars(
        mine.where(Release.version.in_({*undone, agent.version}))
    ):
        status = ReleaseStatus.ROLLED_BACK if release.version in undone else ReleaseStatus.PROMOTED
        if release.status is not status:
            # Grants and skills became the agent's own at promotion, and a rollback leaves them.
            release.status, release.provisions = status, []
            transitions.announce(change, release, status)


async def _require_right_to_undo(change: Change, agent: Agent, version: AgentVersion) -> None:
    """A developer may undo their own releases, if the agent has gained no rights since."""
    last = max(n for n, entry in enumerate(agent.history) if entry.version == version.version)
    replaced_at = agent.history[last + 1].timestamp
    newer_grant = exists().where(
        Grant.tenant_id == agent.tenant_id,
        Grant.agent_id == agent.id,
        Grant.updated_at > replaced_at,
    )
    newer_edge = exists().where(
        Delegate.tenant_id == agent.tenant_id,
        or_(Delegate.caller_id == agent.id, Delegate.agent_id == agent.id),
        Delegate.updated_at > replaced_at,
    )
    is_own_doing = all(entry.deployer == change.actor.id for entry in agent.history[last + 1 :])
    if not is_own_doing or await change.tx.scalar(select(or_(newer_grant, newer_edge))):
        change.actor.require(
            to=f"go back to the address or risk class of version {version.version}"
        )
