"""The resources for skills and for their assignment to agents."""

from collections.abc import Collection

from sqlalchemy import ColumnElement, and_, or_, select, true

from orchestrator.domain.json import JsonObject
from orchestrator.domain.people import Principal, Role
from orchestrator.infra.resources.change import Change
from orchestrator.infra.resources.resource import Resource, Standing
from orchestrator.registry.agents.tables import Agent
from orchestrator.registry.skills.tables import Skill, SkillAssignment, SkillSpec, SkillVersion


class SkillStanding(Standing):
    version: int


def readable_by(reader: Principal) -> ColumnElement[bool]:
    return true() if reader.sees_everything else or_(Skill.is_shared, Skill.owner_id == reader.id)


class Skills(Resource[SkillSpec, Skill]):
    name = "skills"
    noun = "skill"
    spec = SkillSpec
    table = Skill
    standing = SkillStanding
    readers = (Role.DEVELOPER, Role.AUDITOR)
    developers_write = True

    def visible_to(self, reader: Principal) -> ColumnElement[bool]:
        return readable_by(reader)

    async def guarded_fields(self, change: Change, row: Skill) -> Collection[str]:
        return SkillSpec.model_fields.keys() if await _steers_others(change, row) else ()

    async def require_deletable(self, change: Change, row: Skill) -> None:
        if await _steers_others(change, row):
            change.actor.require(to="delete a skill that someone else's agent uses")

    async def saving(self, change: Change, row: Skill, before: SkillSpec | None) -> None:
        if row.spec == before:  # Only a requested change was recorded.
            return
        row.version = row.version + 1 if before else 1
        row.is_shared = row.spec.visibility == "tenant"
        change.tx.add(
            SkillVersion(
                tenant_id=row.tenant_id,
                skill_id=row.id,
                version=row.version,
                spec=row.spec,
                created_by=change.actor.id,
                created_at=row.updated_at,
            )
        )

    def shown(self, row: Skill, reader: Principal) -> JsonObject:
        return row.spec.dump() | {"version": row.version}

    def audited(self, row: Skill) -> JsonObject:
        return {"name": row.key, "visibility": row.spec.visibility, "version": row.version}


async def _steers_others(change: Change, skill: Skill) -> bool:
    its_agent = and_(Agent.tenant_id == skill.tenant_id, Agent.id == SkillAssignment.agent_id)
    uses = (
        select(SkillAssignment.id)
        .filter_by(tenant_id=skill.tenant_id, skill_id=skill.id)
        .join(Agent, its_agent)
        .where(Agent.owner_id != change.actor.id)
    )
    return await change.tx.scalar(uses.limit(1)) is not None
