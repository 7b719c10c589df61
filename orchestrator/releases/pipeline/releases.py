"""Begins, resumes and cancels releases."""

from dataclasses import dataclass
from typing import Annotated, Literal

from pydantic import Field
from sqlalchemy import select

from orchestrator.domain.clock import now
from orchestrator.domain.errors import Conflict, Invalid, Problem
from orchestrator.domain.json import JsonObject
from orchestrator.domain.model import Model, parse_model
from orchestrator.domain.principals import Principal
from orchestrator.domain.temporal import RELEASE_WORKFLOW, ReleaseStage
from orchestrator.engine.commands import ownership
from orchestrator.engine.provisioning.importer import Importer, ManifestText
from orchestrator.governance.policy.resources import holds_grants, takes_part_in_delegation
from orchestrator.governance.policy.tables import ApprovalPolicy
from orchestrator.infra.db.database import Database
from orchestrator.infra.db.tables import new_id
from orchestrator.infra.outbox.outbox import Outbox, Topic
from orchestrator.infra.resources.apply import reconcile
from orchestrator.infra.resources.change import Change
from orchestrator.infra.resources.configuration import Configuration
from orchestrator.infra.resources.resource import find
from orchestrator.infra.workflows.recovery import LiveWork
from orchestrator.operations.retention.tables import LAST_RESTORE
from orchestrator.registry.agents import address_review, versions
from orchestrator.registry.agents.tables import Agent, AgentSpec
from orchestrator.releases.evaluations.evaluations import cases_to_run, dataset_named
from orchestrator.releases.pipeline import queries, transitions, withdrawal
from orchestrator.releases.pipeline.tables import Pipeline, Release, ReleaseStatus, StageState

_Needed = Literal["mcpServers", "tools", "grants", "delegates", "skills", "skillAssignments"]

LIVE_RELEASES = LiveWork(
    RELEASE_WORKFLOW,
    select(Release.id, Release.tenant_id)
    .filter_by(finished_at=None)
    .where(Release.created_at >= LAST_RESTORE),
    Release.seq,
)


class ReleaseRequest(Model):
    agent: JsonObject = Field({}, description="The fields that change, as in a PATCH.")
    manifest: ManifestText | None = None
    resources: dict[_Needed, Annotated[list[JsonObject], Field(max_length=5000)]] = Field(
        {}, description="What the version needs, as in a merging `apply`. Undone if it fails."
    )
    pipeline_config: Pipeline | None = Field(
        None, description="Replaces `config.pipelineConfig` in the new version."
    )


@dataclass(frozen=True)
class Releases:
    database: Database
    configuration: Configuration
    importer: Importer
    outbox: Outbox

    async def begin(
        self, actor: Principal, agent_id: str, request: ReleaseRequest
    ) -> tuple[Release, list[str]]:
        """Returns the release and any warnings. The live version does not change."""
        stores, source = self.configuration.stores, None
        needed = {str(name): bodies for name, bodies in request.resources.items()}
        if request.manifest:
            async with self.database.reading() as tx:
                id = (await ownership.agent_to_manage(tx, actor, agent_id, to="release")).id
            source = await self.importer.read_one(request.manifest, id)

        async def write(change: Change) -> Release:
            agent = await ownership.agent_to_manage(change.tx, actor, agent_id, to="release")
            if other := await queries.in_progress(change.tx, agent):
                message = f"The release {other.id} is under way. Wait for it, or cancel it."
                raise Conflict(message, code="release_underway")
            before = await withdrawal.snapshot(change, stores, request.resources)
            for name, store in stores.items():
                if bodies := needed.get(name):
                    await reconcile(change, store, bodies, merge=True)
            fields = (
                await self.importer.provision_candidate(change, agent, source) if source else {}
            )
            provisions = await withdrawal.provisions_in(change, stores, before)
            fields |= request.agent
            if request.pipeline_config:
                wanted = request.pipeline_config.model_dump(by_alias=True, exclude_unset=True)
                config = fields.get("config", agent.spec.config)
                if isinstance(config, dict):
                    fields["config"] = config | {"pipelineConfig": wanted}
            spec, sealed, guarded = await stores["agents"].proposal(change, agent, fields)
            assert isinstance(spec, AgentSpec)
            if not spec.protocols:
                raise Invalid("The new version has no address. Give it one, or a manifest.")
            spec = address_review.mark_unreviewed(spec, agent.spec, actor)
            version = await versions.add(change.tx, agent, spec, sealed, actor.id)
            is_guarded = bool(guarded or address_review.awaiting_approval(spec))
            release = await self._create(change, agent, version.version, spec, is_guarded)
            release.provisions = provisions
            return release

        release, change = await self.configuration.change(actor, write)
        return release, change.warnings

    async def resume(self, actor: Principal, id: str) -> Release:
        """Resumes a halted release by overriding the stage that failed."""

        async def write(change: Change) -> Release:
            release = await _get_owned(change, id)
            if release.status is not ReleaseStatus.HALTED:
                raise Conflict(f"The release is {release.status}, not halted.", code="not_halted")
            failed = next(stage.name for stage in release.stages if stage.status == "failed")
            release.update(failed, status="overridden")
            release.status = ReleaseStatus.RUNNING
            transitions.announce(change, release, "overridden", stage=failed)
            self.outbox.send(change.tx, Topic.RUN_STEERED, release.id)
            return release

        return (await self.configuration.change(actor, write))[0]

    async def cancel(self, actor: Principal, id: str) -> Release:
        async def write(change: Change) -> Release:
            release = await _get_owned(change, id)
            if release.finished_at:
                raise Conflict(f"The release is already {release.status}.", code="release_ended")
            await transitions.stop(change, self.outbox, release)
            return release

        return (await self.configuration.change(actor, write))[0]

    async def _create(
        self, change: Change, agent: Agent, version: int, spec: AgentSpec, is_guarded: bool
    ) -> Release:
        pipeline, dataset = _pipeline_of(spec), None
        if agent.spec.sign_off and not change.actor.is_admin:
            pipeline = _with_sign_off_of(agent.spec, pipeline)
        if pipeline.eval_suite_id and not {"evaluation", "behavior_check"} <= {
            *pipeline.skip_stages
        }:
            dataset = await dataset_named(change.tx, change.actor, pipeline.eval_suite_id)
            # Validates the dataset now, so that the release does not fail on it later.
            await cases_to_run(change.tx, dataset, spec)
        if isinstance(name := pipeline.sign_off, str):
            policy = await find(change.tx, ApprovalPolicy, change.tenant_id, name)
            if policy is None or policy.key != name:
                raise Invalid(f"There is no approval policy {name!r}.", code="unknown_reference")
        release = Release(
            id=new_id(),
            tenant_id=agent.tenant_id,
            agent_id=agent.id,
            version=version,
            from_version=agent.version,
            owner_id=change.actor.id,
            pipeline=pipeline,
            dataset_id=dataset.id if dataset else None,
            needs_administrator=is_guarded,
            is_unvetted=not (is_guarded or change.actor.is_admin)
            and _changes_address_or_risk(agent.spec, spec),
            provisions=[],
            status=ReleaseStatus.RUNNING,
            stages=[StageState(name=stage) for stage in ReleaseStage],
            created_at=now(),
        )
        change.tx.add(release)
        transitions.announce(change, release, "created", pipeline=pipeline.dump())
        self.outbox.send(change.tx, Topic.START_RELEASE, release.id, agent.tenant_id)
        return release


def _changes_address_or_risk(live: AgentSpec, spec: AgentSpec) -> bool:
    return any(
        getattr(live, name) != getattr(spec, name)
        for name in ("addresses", "container", "protocols", "risk_classification")
    )


async def stop_unvetted_releases(outbox: Outbox, change: Change) -> None:
    """Stops an unvetted release when its agent gets its first rights.

    The administrator who gave those rights reviewed only the live version.
    """
    if not change.touched("grants", "delegates"):
        return
    query = select(Release).filter_by(
        tenant_id=change.tenant_id, finished_at=None, is_unvetted=True
    )
    for release in list(await change.tx.scalars(query)):
        agent = await change.tx.get_one(Agent, (release.tenant_id, release.agent_id))
        if await holds_grants(change.tx, agent) or await takes_part_in_delegation(change.tx, agent):
            await transitions.stop(change, outbox, release)
            change.warnings.append(f"The release {release.id} now needs approval. Begin it again.")


async def wake_superseded_releases(outbox: Outbox, change: Change) -> None:
    """Wakes a release whose agent has changed.

    Otherwise it would keep waiting for approval and block the next release.
    """
    if changed := [outcome.id for outcome in change.outcomes if outcome.resource == "agents"]:
        underway = select(Release.id).filter_by(tenant_id=change.tenant_id, finished_at=None)
        for id in await change.tx.scalars(underway.where(Release.agent_id.in_(changed))):
            outbox.send(change.tx, Topic.RUN_STEERED, id)


def _pipeline_of(spec: AgentSpec) -> Pipeline:
    try:
        return parse_model(Pipeline, spec.config.get("pipelineConfig") or {})
    except Problem as problem:
        raise Invalid(f"In `config.pipelineConfig`: {problem.detail}") from None


def _with_sign_off_of(live: AgentSpec, pipeline: Pipeline) -> Pipeline:
    """Keeps the live `signOff`. The new version's own applies from the next release onwards."""
    who = parse_model(Pipeline, {"signOff": live.sign_off}).sign_off
    skips = [stage for stage in pipeline.skip_stages if stage != "sign_off"]
    return pipeline.model_copy(update={"sign_off": who, "skip_stages": skips})


async def _get_owned(change: Change, id: str) -> Release:
    release = await queries.get(change.tx, change.actor, id)
    await ownership.agent_to_manage(
        change.tx, change.actor, release.agent_id, to="steer a release of"
    )
    return release
