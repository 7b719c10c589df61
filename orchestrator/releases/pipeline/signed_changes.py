"""Shows the change of a release to the people who are asked to approve it."""

from collections.abc import Iterator

from sqlalchemy import select

from orchestrator.domain.errors import NotFound
from orchestrator.domain.principals import Principal
from orchestrator.engine.runs.tables import ReleaseRun
from orchestrator.engine.surfaces.tables import Surface
from orchestrator.engine.surfaces.views import visible_surfaces
from orchestrator.infra.db.database import Tx
from orchestrator.infra.keyring import Keyring
from orchestrator.registry.agents import versions
from orchestrator.registry.agents.tables import Agent
from orchestrator.releases.pipeline import differences
from orchestrator.releases.pipeline.differences import Difference, Differences
from orchestrator.releases.pipeline.tables import Release


async def of_surface(tx: Tx, reader: Principal, surface_id: str, keyring: Keyring) -> Differences:
    """The surface is the reader's only right to it, so they get this one change, masked."""
    run = visible_surfaces(reader).where(Surface.id == surface_id).with_only_columns(Surface.run_id)
    release = await tx.scalar(
        select(Release)
        .join(ReleaseRun, ReleaseRun.reports_to == Release.id)
        .where(ReleaseRun.run_id.in_(run))
    )
    if release is None:
        raise NotFound(f"You have no request to approve a release with the id {surface_id!r}.")
    agent = await tx.get_one(Agent, (release.tenant_id, release.agent_id))
    old, new = [await versions.get(tx, agent, n) for n in (release.from_version, release.version)]
    found = differences.between(old, new, keyring)
    others = [*found.others, *_to_resources(release)]
    return differences.without_secrets(found.model_copy(update={"others": others}))


def _to_resources(release: Release) -> Iterator[Difference]:
    """Lists the changes to tools and skills, which no version records."""
    for each in release.provisions:
        path = f"resources.{each.resource}.{each.id}"
        if each.resource == "skillAssignments":
            yield Difference(path=path, before=None, after="assigned")
        elif each.resource in ("tools", "skills"):
            for name, (before, after) in (each.changes or {}).items():
                yield from differences.changes_at(f"{path}.{name}", before, after)
