"""The API's view of a release, which says what has become of its version."""

from collections.abc import Sequence
from datetime import datetime

from sqlalchemy import select

from orchestrator.domain.model import Model
from orchestrator.domain.temporal import ReleaseStage
from orchestrator.infra.db.database import Tx
from orchestrator.registry.agents.tables import Agent
from orchestrator.releases.pipeline.tables import Pipeline, Release, ReleaseStatus, StageState


class ReleaseView(Model):
    id: str
    agent_id: str
    version: int
    from_version: int
    owner_id: str
    status: ReleaseStatus
    is_live: bool
    """Whether its version is the live one. A promoted version may have been replaced since."""
    pipeline: Pipeline
    stages: list[StageState]
    created_at: datetime
    finished_at: datetime | None
    warnings: list[str] = []


async def views(tx: Tx, tenant_id: str, releases: Sequence[Release]) -> list[ReleaseView]:
    agents = select(Agent.id, Agent.version).filter_by(tenant_id=tenant_id)
    found = await tx.execute(agents.where(Agent.id.in_({each.agent_id for each in releases})))
    live = {row.id: row.version for row in found}
    return [_view(each, live.get(each.agent_id) == each.version) for each in releases]


async def view(tx: Tx, release: Release) -> ReleaseView:
    return (await views(tx, release.tenant_id, [release]))[0]


def _view(release: Release, is_live: bool) -> ReleaseView:
    fate = "was rolled back" if release.status is ReleaseStatus.ROLLED_BACK else "has been replaced"
    since = {"detail": f"Version {release.version} went live, and {fate}."}
    stages = [
        stage.model_copy(update=since)
        if stage.name is ReleaseStage.PROMOTION and stage.status == "passed" and not is_live
        else stage
        for stage in release.stages
    ]
    stored = ReleaseView.model_fields.keys() - {"is_live", "stages", "warnings"}
    fields = {name: getattr(release, name) for name in stored}
    return ReleaseView(**fields, is_live=is_live, stages=stages)
